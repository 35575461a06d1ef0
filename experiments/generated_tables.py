"""Generated business tables, of kinds that the defaults were not tuned on."""

import numpy as np
import pandas as pd
from common import Case


def sample_zipf(rng, level_count, row_count):
    weights = 1 / (np.arange(level_count) + 10)
    return rng.permutation(level_count)[rng.choice(level_count, row_count, p=weights / weights.sum())]


def generate_ratings(row_count, rng):
    """User and item biases, a rank-3 interaction, and unit noise."""
    user_count = max(60, row_count // 60)
    item_count = max(60, row_count // 100)
    users = sample_zipf(rng, user_count, row_count)
    items = sample_zipf(rng, item_count, row_count)
    user_factors = rng.normal(size=(user_count, 4))[users]
    item_factors = rng.normal(size=(item_count, 4))[items]
    interaction = (user_factors[:, 1:] * item_factors[:, 1:]).sum(axis=1)
    rating = 3.5 + 0.4 * user_factors[:, 0] + 0.45 * item_factors[:, 0] + 0.25 * interaction
    return pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in users],
            "item_id": [f"i{item}" for item in items],
            "device": rng.choice(["web", "phone", "tv"], row_count),
            "y": (rating + 0.8 * rng.normal(size=row_count)).round(1),
        }
    )


def generate_transactions(row_count, rng):
    """Returns depend on the product, on the store's day, on round amounts, and on the channel at night."""
    product_count = max(60, row_count // 40)
    products = sample_zipf(rng, product_count, row_count)
    stores = rng.integers(20, size=row_count)
    minutes = rng.integers(120 * 24 * 60, size=row_count)
    amounts = np.where(
        rng.random(row_count) < 0.2,
        rng.choice([10, 25, 50, 99], row_count),
        rng.lognormal(3.4, 0.8, row_count),
    )
    channels = rng.choice(["till", "web", "kiosk"], row_count)
    logits = (
        -2.0
        + 0.8 * rng.normal(size=product_count)[products]
        + 0.7 * rng.normal(size=(20, 120))[stores, minutes // (24 * 60)]
        + 1.2 * np.isin(amounts, [25, 99])
        + 0.3 * np.log(amounts / 30)
        + 1.0 * ((channels == "web") & (minutes // 60 % 24 < 6))
    )
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"),
            "store": [f"s{store}" for store in stores],
            "product": [f"p{product}" for product in products],
            "card": [f"c{card}" for card in rng.integers(max(60, row_count // 8), size=row_count)],
            "channel": channels,
            "amount": amounts.round(2),
            "y": np.where(rng.logistic(size=row_count) < logits, "returned", "kept"),
        }
    )


GENERATORS = {
    "ratings": ("regression", generate_ratings),
    "transactions": ("classification", generate_transactions),
}


def write_generated_cases(directory, row_count):
    cases = []
    for name, (task, generate) in GENERATORS.items():
        frame = generate(row_count * 10 // 7, np.random.default_rng(0))
        case = Case(name, task, "y", directory / f"{name}-train.csv", directory / f"{name}-test.csv")
        frame[:row_count].to_csv(case.train, index=False)
        frame[row_count:].to_csv(case.test, index=False)
        cases.append(case)
    return cases
