"""A quick part of benchmarks/calibration/groups.py."""

from functools import cache

import numpy as np
import pytest

from benchmarks.calibration import groups
from benchmarks.calibration.scenarios import SCENARIOS

SHAPES = ["5 subjects, 300 rows", "8 of 40 rows, 24 of 200", "heavy tails", "band-passed, unrelated"]


@pytest.mark.parametrize("name", SHAPES)
def test_few_common_edges_are_false(name):
    found = groups.group_errors(groups.STUDIES[name], 6, 0)
    assert max(found["False Granger"].mean(), found["False contemporaneous"].mean()) <= 0.06


def test_like_sides_seldom_differ():
    rates = [groups.like_groups(groups.STUDIES[name], 10, 0) for name in SHAPES]
    rates += [groups.like_conditions(10, 0), groups.unchanged_records(SCENARIOS["multivariate-t"], 10, 0)]
    for test in rates[0]:
        assert np.sum([rate[test].hits for rate in rates]) <= 7, test  # of 60: at 5%, more has a chance of 1%


@pytest.mark.parametrize(
    ("name", "test", "runs", "most"),  # at 5%, more have a chance of under 5%
    [
        ("slow-volatility", "Scale", 20, 3),
        ("persistent", "Level", 60, 6),
        ("persistent", "A Granger edge listed", 60, 6),
        ("own-garch", "A contemporaneous one", 60, 6),
    ],
)
def test_a_record_with_a_long_memory_seldom_differs_at_a_date(name, test, runs, most):
    assert np.sum(unchanged(name, runs)[test].hits) <= most


@cache
def unchanged(name, runs):
    return groups.unchanged_records(SCENARIOS[name], runs, 0)
