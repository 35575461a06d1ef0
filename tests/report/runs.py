"""The tables and options of the runs whose reports are tested."""

import numpy as np
import pandas as pd
from sklearn import datasets

MARKUP = [
    "<script>document.title='x'</script>",
    '"><img src=x onerror=alert(1)>',
    "</svg><b id=stray> $\\x^$ {{ 7*7 }} 列",
    "_hidden",
]


def make_markup_frame(row_count=300):
    """The first input decides the class, the second helps, and the others are noise."""
    rng = np.random.default_rng(0)
    number = rng.normal(size=row_count)
    level = rng.integers(4, size=row_count)
    return pd.DataFrame(
        {
            MARKUP[0]: number,
            MARKUP[1]: np.array(MARKUP)[level],
            MARKUP[2]: np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=row_count), "D"),
            "<i>y": np.where(2 * number + (level == 1) + 0.5 * rng.normal(size=row_count) > 0.8, *MARKUP[2:]),
        }
    )


def make_numeric_frame(row_count, column_count):
    x = np.random.default_rng(1).normal(size=(row_count, column_count))
    return pd.DataFrame(x).add_prefix("c").assign(y=3 * x[:, 0] + x[:, 1], z=1e6 * x[:, 2] + x[:, 3])


def make_claims_frame(row_count=1200):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "years": rng.uniform(0.1, 1, row_count),
            "is_young": rng.integers(2, size=row_count),
            "value": rng.uniform(1e6, 9e6, row_count),
            "agent_id": rng.integers(40, size=row_count),
            "remark": rng.choice(["a sporty car", "a family car", "an old family van"], row_count),
        }
    )
    rate = np.exp(
        frame.is_young + frame.value / 4e6 + frame.remark.str.contains("sporty") + frame.agent_id % 2
    )
    return frame.assign(claims=rng.poisson(rate * frame.years))


def load_digits_frame():
    return datasets.load_digits(as_frame=True).frame[:200].iloc[:, 40:]


SMALL_SEARCH = {"trials": 4, "nets": "linear,rbf", "keep_networks": 2}
RUN_SPECS = {
    "binary": (
        "search",
        make_markup_frame,
        {
            "target": "<i>y",
            "trials": 8,
            "population": 4,
            "accept": 0.8,
            "nets": "linear,mlp",
            "cost": f"{MARKUP[2]}:{MARKUP[3]}=4",
        },
    ),
    "ten classes": ("search", load_digits_frame, {"target": "target", **SMALL_SEARCH}),
    "two targets": ("search", lambda: make_numeric_frame(200, 5), {"target": ["y", "z"], **SMALL_SEARCH}),
    "wide": (
        "search",
        lambda: make_numeric_frame(150, 500),
        {"target": "y", "ignore": "z", **SMALL_SEARCH, "nets": "linear"},
    ),
    "tiny": ("search", lambda: make_numeric_frame(8, 4)[["c0", "y"]], {"target": "y", **SMALL_SEARCH}),
    "noise": (
        "search",
        lambda: make_numeric_frame(400, 6),
        {"target": "c5", "ignore": ["y", "z"], **SMALL_SEARCH},
    ),
    "claims": (
        "search",
        make_claims_frame,
        {
            "target": "claims",
            "metric": "poisson",
            "exposure_column": "years",
            "text": "remark",
            "trials": 3,
            "nets": "linear",
        },
    ),
    "select": ("select", make_markup_frame, {"target": "<i>y", "trials": 6}),
    "train": ("train", make_markup_frame, {"target": "<i>y", "net": "mlp", "epochs": 10}),
    "map": ("map", make_markup_frame, {"label": "<i>y"}),
    "plain map": ("map", lambda: make_numeric_frame(200, 5), {}),
}
