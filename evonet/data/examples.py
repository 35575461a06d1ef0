"""Example tables. Wine and diabetes are the copies that scikit-learn bundles."""

import numpy as np
import pandas as pd
from sklearn import datasets


def load_wine() -> pd.DataFrame:
    bunch = datasets.load_wine(as_frame=True)
    return pd.DataFrame(bunch.data).assign(cultivar=bunch.target_names[bunch.target])


def load_diabetes() -> pd.DataFrame:
    bunch = datasets.load_diabetes(as_frame=True, scaled=False)
    return pd.DataFrame(bunch.data).assign(progression=bunch.target)


def generate_loans() -> pd.DataFrame:
    """Generate loans with an ID, categories, missing values and two noise columns."""
    rng = np.random.default_rng(0)
    row_count = 3000
    table = pd.DataFrame(
        {
            "loan_id": [f"L{number:04}" for number in range(1, row_count + 1)],
            "age": rng.integers(19, 70, row_count),
            "income": rng.lognormal(10.6, 0.45, row_count).round(-2),
            "amount": rng.lognormal(9.3, 0.7, row_count).round(-2),
            "months": rng.choice([12, 24, 36, 60], row_count),
            "late_payments": rng.poisson(0.5, row_count),
            "purpose": rng.choice(["business", "car", "education", "home"], row_count),
            "branch": rng.choice(["east", "north", "south", "west"], row_count),
            "desk": rng.integers(1, 40, row_count),
        }
    )
    log_debt_ratio = np.log(12 * table.amount / table.months / table.income)
    risk = (
        2.5 * np.maximum(log_debt_ratio + 2, 0)
        + 0.9 * table.late_payments
        + ((table.age - 47) / 17) ** 2
        - 4.6
    )
    risk += 2.5 * ((table.purpose == "business") & (table.months > 24))
    table.loc[rng.random(row_count) < 0.04, "income"] = np.nan
    return table.assign(outcome=np.where(rng.logistic(risk) > 0, "bad", "good"))


def generate_sales() -> pd.DataFrame:
    """Generate 12 years of seasonal monthly sales with promotions, and a year of planned promotions."""
    rng = np.random.default_rng(0)
    months = np.arange(156)
    promotion = (rng.random(len(months)) < 0.2).astype(int)
    season = 0.15 * np.sin(2 * np.pi * months / 12) + 0.3 * (months % 12 == 11)
    sales = 500 * np.exp(0.005 * months + season + 0.15 * promotion + rng.normal(0, 0.03, len(months)))
    return pd.DataFrame(
        {
            "date": pd.date_range("2014-01-01", periods=len(months), freq="MS"),
            "sales": pd.Series(sales[:-12].round(), dtype="Int64"),
            "promotion": pd.Series(promotion),
        },
        index=months,
    )


# Each example's factory, and the options that a search on it needs.
EXAMPLES = {
    "loans": (generate_loans, "--target outcome"),
    "wine": (load_wine, "--target cultivar"),
    "diabetes": (load_diabetes, "--target progression"),
    "sales": (generate_sales, "--target sales --time-column date --horizon 12 --known promotion"),
}
