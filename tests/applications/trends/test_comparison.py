"""The standardised difference, beside plain twins that take the documents one by one."""

import numpy as np
import pandas as pd
import pytest

from mlptm_spark.applications.trends.comparison import Side, compared
from mlptm_spark.applications.trends.plan import NO_BLOCK
from mlptm_spark.applications.trends.shares import Sums


def side_of(weights, strata, blocks=NO_BLOCK, versions=1):
    """A unit for each document, and one topic."""
    ones = np.ones(len(weights))
    sums = Sums(ones, weights[:, None], weights[:, None] ** 2)
    return Side(sums, versions * ones, np.broadcast_to(blocks, len(ones)), strata)


@pytest.fixture
def documents():
    """The later side has more of the strata with large numbers, which have more of the topic."""
    random = np.random.default_rng(0)
    late = np.arange(600) >= 300
    strata = random.binomial(7, 0.4 + 0.2 * late)
    return random.beta(0.5 + strata / 3, 8), strata, late


def both_sides(weights, strata, late, **others):
    return [side_of(weights[own], strata[own], **others) for own in (~late, late)]


def test_the_difference_is_that_of_a_regression_on_side_and_strata(documents):
    weights, strata, late = documents
    design = np.c_[late, np.eye(8)[strata]]
    coefficient = np.linalg.lstsq(design, weights)[0][0]
    assert np.diff(compared(*both_sides(*documents)).shares[:, 0]) == pytest.approx(coefficient)


def test_the_shares_are_the_strata_s_means_in_one_mix(documents):
    table = pd.DataFrame(dict(zip(("weight", "stratum", "late"), documents, strict=True)))
    means, sizes = (
        table.pivot_table("weight", "stratum", "late", x).dropna() for x in ("mean", "count")
    )
    expected = np.average(means, axis=0, weights=1 / (1 / sizes).sum(axis=1))
    assert compared(*both_sides(*documents)).shares[:, 0] == pytest.approx(expected)


def test_the_error_is_the_spread_when_sides_are_shuffled_within_strata(documents):
    weights, strata, late = documents
    random = np.random.default_rng(1)
    differences = []
    for _ in range(600):
        shuffled = weights.copy()
        for stratum in range(8):
            shuffled[strata == stratum] = random.permutation(weights[strata == stratum])
        differences.append(np.diff(compared(*both_sides(shuffled, strata, late)).shares[:, 0]))
    assert compared(*both_sides(*documents)).error == pytest.approx(np.std(differences), rel=0.1)


def test_six_versions_of_each_text_are_no_surer_than_one(documents):
    repeated = both_sides(*(np.repeat(x, 6) for x in documents), versions=6)
    assert compared(*repeated).error == pytest.approx(
        compared(*both_sides(*documents)).error, rel=0.02
    )


def score(*sides):
    comparison = compared(*sides)
    return float(np.diff(comparison.shares[:, 0])[0] / comparison.error[0])


def test_a_burst_is_one_event_even_if_it_is_most_of_its_stratum():
    random = np.random.default_rng(0)
    early, late = random.beta(0.2, 8, (2, 1000))
    blocks = np.arange(1000) // 50
    early_strata = np.arange(1000) % 2
    late_strata = ((blocks == 9) | (np.arange(1000) % 100 == 0)).astype(int)
    late[blocks == 9] = 0.8
    assert score(side_of(early, early_strata), side_of(late, late_strata)) > 6
    assert score(side_of(early, early_strata, blocks), side_of(late, late_strata, blocks)) < 2


def test_one_document_of_a_small_side_is_no_difference():
    many = side_of(np.full(500, 0.001), np.zeros(500, int))
    assert score(many, side_of(np.array([0.9, 0, 0, 0]), np.zeros(4, int))) < 2


def test_sides_with_next_to_nothing_in_common_are_not_compared():
    weights = np.linspace(0, 1, 500)
    first = side_of(weights, (np.arange(500) < 2).astype(int))
    assert compared(first, side_of(weights, (np.arange(500) >= 2).astype(int))) is None
