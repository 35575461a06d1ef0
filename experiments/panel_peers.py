"""One peer's forecast of a panel, for `panels.py`, which runs it in the peers' own environment.

    python experiments/panel_peers.py PEER TRAIN.csv OUTPUT.csv FREQUENCY SEASON HORIZON [FUTURE.csv]

PEER is ets, theta or lightgbm. The tables have the columns series_id, date, value and any covariates. It
prints the seconds that fitting and forecasting took.
"""

import os
import sys
import time

import pandas as pd

COLUMNS = {"id_col": "series_id", "time_col": "date", "target_col": "value"}
MAX_ETS_SEASON = 24


def forecast_statistically(peer, train, frequency, season, horizon):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS, AutoTheta, Naive

    model = AutoETS(season if season <= MAX_ETS_SEASON else 1) if peer == "ets" else AutoTheta(season)
    forecaster = StatsForecast([model], frequency, len(os.sched_getaffinity(0)), fallback_model=Naive())
    forecaster.forecast(horizon, train[train.series_id == train.series_id.iloc[0]], **COLUMNS)  # warms up
    start_time = time.perf_counter()
    return forecaster.forecast(horizon, train, **COLUMNS), start_time


def forecast_with_lightgbm(train, future, frequency, horizon):
    import numpy as np
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    start_time = time.perf_counter()
    model = LGBMRegressor(objective="l1", n_estimators=500, learning_rate=0.05, verbose=-1)
    rolling_means = {1: [RollingMean(span, min_samples=1) for span in (4, 13, 26)]}
    forecaster = MLForecast([model], frequency, lags=range(1, 9), lag_transforms=rolling_means)
    forecaster.fit(train.assign(value=np.log1p(train.value)), static_features=[], **COLUMNS)
    forecast = forecaster.predict(horizon, X_df=future)
    return forecast.assign(LGBMRegressor=np.expm1(forecast.LGBMRegressor)), start_time


def main():
    peer, train_path, output_path, frequency, season, horizon, *future_paths = sys.argv[1:]
    train = pd.read_csv(train_path, parse_dates=["date"])
    if peer == "lightgbm":
        future = pd.read_csv(future_paths[0], parse_dates=["date"])
        forecast, start_time = forecast_with_lightgbm(train, future, frequency, int(horizon))
    else:
        forecast, start_time = forecast_statistically(peer, train, frequency, int(season), int(horizon))
    print(time.perf_counter() - start_time)
    forecast.set_axis(["series_id", "date", "prediction"], axis=1).to_csv(output_path, index=False)


if __name__ == "__main__":
    main()
