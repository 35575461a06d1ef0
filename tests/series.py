"""Generated series, and in-process searches on them."""

import itertools

import numpy as np
import pandas as pd

from evonet.config.forecast import ForecastSettings
from evonet.config.options import build_options
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.workflows.runner import start_run


def make_monthly_frame(length=132, seed=0):
    """Return monthly sales with exponential growth and a multiplicative season."""
    months = np.arange(length)
    noise = np.random.default_rng(seed).normal(0, 0.02, length)
    sales = 100 * np.exp(0.008 * months + 0.2 * np.sin(months * np.pi / 6) + noise)
    return pd.DataFrame({"date": pd.date_range("2001-01-31", periods=length, freq="ME"), "sales": sales})


def make_shop_frame(length=400, seed=0):
    """Return daily sales that depend on the weekday, the price, the offer, and the visits at lag 2."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2020-01-01", periods=length)
    price = rng.uniform(5, 10, length)
    visits = rng.normal(50, 5, length)
    offer = rng.choice(["none", "flyer", "radio"], length)
    sales = 80 + 6 * (dates.day_of_week > 4) - 5 * price + 8 * (offer == "radio") + 0.5 * np.roll(visits, 2)
    columns = {"price": price, "offer": offer, "visits": visits, "sales": sales + rng.normal(0, 1, length)}
    return pd.DataFrame({"date": dates, **columns})


def make_panel_frame(store_count=10, length=72, seed=0):
    """Return monthly sales of 3 products a store. The series differ in scale, growth, season and start."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2015-01-01", periods=length, freq="MS")
    months = np.arange(length)
    frames = []
    for store, product in itertools.product(range(1, store_count + 1), ("tea", "jam", "oil")):
        season = rng.uniform(0.1, 0.3) * np.sin(months * np.pi / 6 + rng.uniform(0, 6))
        log_sales = rng.uniform(1, 12) + rng.normal(0, 0.004) * months + season + rng.normal(0, 0.03, length)
        frame = pd.DataFrame({"store": store, "product": product, "date": dates, "sales": np.exp(log_sales)})
        frames.append(frame[rng.integers(length // 5) :])
    return pd.concat(frames, ignore_index=True)


def make_class_frame(length=300, seed=0):
    """Return a cycle of rising, flat and falling, in which one label in ten is random."""
    rng = np.random.default_rng(seed)
    cycle = np.array(["rising", "rising", "flat", "falling", "falling"])
    labels = np.where(rng.random(length) < 0.1, rng.choice(cycle, length), cycle[np.arange(length) % 5])
    return pd.DataFrame({"date": pd.date_range("2020-01-01", periods=length), "move": labels})


def build_forecast_settings(target, horizon, **options):
    return build_options(ForecastSettings, {"target": target, "horizon": horizon, "trials": 12} | options)


def search_forecaster(frame, target, horizon, run_directory=None, **options):
    settings = build_forecast_settings(target, horizon, **options)
    return start_run("forecast", Table.from_frame(frame), settings, run_directory, RunCallback())
