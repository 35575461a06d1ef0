"""Option values are converted and range-checked in one way for every interface."""

import numpy as np
import pytest

from evonet.config.options import build_options, flatten_options
from evonet.config.settings import SearchSettings
from evonet.errors import InputError


@pytest.mark.parametrize("value", [".8", "0.8", " 8e-1 ", 0.8, np.float64(0.8)])
def test_number_is_accepted_as_typed(value):
    assert build_options(SearchSettings, {"accept": value}).decision.accept == 0.8


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("accept", "1.5", "--accept must be a number from 0 to 1"),
        ("trials", "0", "--trials must be an integer of at least 1"),
        ("trials", "many", "--trials must be an integer"),
        ("time_limit", float("inf"), "--time-limit must be a finite number"),
        ("penalty", float("nan"), "--penalty must be"),
        ("searcher", "grid", "Choose from ga, random, tpe"),
        ("trails", 3, "Did you mean 'trials'"),
    ],
)
def test_invalid_value_names_the_option_and_its_range(name, value, message):
    with pytest.raises(InputError, match=message):
        build_options(SearchSettings, {name: value})


def test_flattening_inverts_building():
    settings = build_options(SearchSettings, {"target": "y", "nets": "MLP, linear", "time-limit": 3})
    assert settings.search.nets == ("mlp", "linear")
    assert build_options(SearchSettings, flatten_options(settings)) == settings
