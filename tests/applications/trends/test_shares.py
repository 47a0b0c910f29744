import numpy as np
import pytest
from scipy.stats import beta

from mlptm_spark.applications.trends.shares import Sums, intervals, typical_weights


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
