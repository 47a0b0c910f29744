import numpy as np

from mlptm_spark.model.mixtures import heaviest_first, main_topics


def test_a_topic_that_has_only_its_prior_is_not_stored():
    tokens = np.array([[0.01, 6, 3.9, 0.09], [0, 0, 0, 0]], np.float32)
    mixtures = (tokens + np.array([20, 0.1, 5, 1])) / 36.1 * [[1], [0]]
    starts, topics, weights = heaviest_first(mixtures, main_topics(mixtures, tokens, 0.98))
    assert (starts.tolist(), topics.tolist()) == ([0, 2, 2], [2, 1])
    assert np.allclose(weights, mixtures[0, topics])
    assert main_topics(mixtures, tokens, 1).sum(axis=1).tolist() == [4, 0]
