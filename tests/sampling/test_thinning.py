import numpy as np
import pytest
from layouts import as_dense, fits, lay_out, priors_of, recount, seeds

from mlptm_spark.sampling.state import TOPIC_TYPE
from mlptm_spark.sampling.thinning import draw_left_out, thin


@pytest.mark.parametrize("lists", [False, True])
def test_thinning_balances_sides_and_extending_draws_the_rest_from_the_conditional(lists):
    layout = lay_out(
        [{0: [0] * 9000, 1: [1] * 80}, {0: [1] * 200, 1: [2] * 4}, *[{1: [0] * 400}] * 30]
    )
    positions, thinned = thin(layout)
    assert np.diff(thinned.side_starts).tolist() == [80, 80, 50, 4, *[300] * 30]
    assert np.all(np.diff(positions) > 0)

    known = np.random.default_rng(0).choice(3, len(positions), p=[0.6, 0.3, 0.1]).astype(TOPIC_TYPE)
    counts, priors = recount(thinned, known, 3), priors_of([5.0, 0.1, 20.0])
    word = (counts.words[0, :3] + 0.3) / (counts.totals[0, :3] + 0.9)
    weights = (np.bincount(known[:160]) + priors.alpha) * word
    counts = recount(thinned, known, 3, lists=lists)
    topics = np.zeros(len(layout.token_rows), TOPIC_TYPE)
    topics[positions] = known
    left_out = ~np.isin(np.arange(len(topics)), positions)
    draw_left_out(layout, topics, left_out, counts, priors, seeds(1)[0])
    assert np.array_equal(topics[positions], known)
    assert fits(np.bincount(np.delete(topics[:9000], positions[:80])), weights / weights.sum())
    for kept, fresh in zip(as_dense(counts), as_dense(recount(thinned, known, 3)), strict=True):
        assert np.array_equal(kept, fresh)
