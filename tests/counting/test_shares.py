from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from mlptm_spark.counting.dates import DateStyle, first_day, period_of
from mlptm_spark.counting.shares import Sums, intervals, typical_weights


def sums_of(weights):
    """From (cells, documents, topics)."""
    return Sums(np.full(len(weights), weights.shape[1]), weights.sum(1), (weights**2).sum(1))


def test_weights_of_0_or_1_give_jeffreys_interval():
    sums = sums_of((np.arange(40) < 3).astype(float)[None, :, None])
    assert np.ravel(intervals(sums, np.ones(1), 0.95)) == pytest.approx(
        beta.ppf([0.025, 0.975], 3.5, 37.5)
    )


@pytest.mark.parametrize("documents", [30, 300])
def test_intervals_cover_the_true_share_as_often_as_they_say(documents):
    alpha = np.geomspace(0.01, 0.3, 12)
    samples = np.random.default_rng(0).dirichlet(alpha, (400, documents))
    covered = []
    for sample in samples:
        sums = sums_of(sample[None])
        low, high = intervals(sums, typical_weights(sums), 0.95)
        covered.append((low <= alpha / alpha.sum()) & (alpha / alpha.sum() <= high))
    assert (0.88 if documents == 30 else 0.93) < np.mean(covered) < 0.97


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-15", "2024/3/15", "20240315", "2024-03-15T23:30:00-05:00", "2024年3月15日"),
        *("3/15/2024", "15.03.24", "Fri, 15 Mar 2024 10:00:00 GMT", "March 15, 2024"),
        *("1710500000", "1710500000000"),
    ],
)
def test_a_date_is_read_however_it_is_written(text):
    periods = [period_of(text, DateStyle(x)) for x in ("day", "week", "month", "year")]
    assert periods == ["2024-03-15", "2024-W11", "2024-03", "2024"]


@pytest.mark.parametrize("text", ["2024", "March", "15 March", "2024-13-01", "45366", "soon"])
def test_no_part_of_a_date_is_made_up(text):
    assert period_of(text, DateStyle("month")) is None


@given(st.dates(date(1000, 1, 9)), st.sampled_from(["day", "week", "month", "year"]))
def test_a_period_starts_in_itself_and_not_after_its_date(day, period):
    name = period_of(day.isoformat(), DateStyle(period))
    assert first_day(name) <= day
    assert period_of(first_day(name).isoformat(), DateStyle(period)) == name
