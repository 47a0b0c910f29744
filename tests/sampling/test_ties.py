import numpy as np
import pytest
from scipy.sparse import csr_array

from mlptm_spark.sampling.ties import carried_counts


def test_carried_counts_are_the_prior_rounded_without_bias():
    random = np.random.default_rng(0)
    counts = random.poisson(0.7, (1500, 5)).astype(np.int32)
    ties = (random.random((1500, 1500)) < 0.002) * random.exponential(3, (1500, 1500))
    prior = ties @ (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    both = (csr_array(ties, dtype=np.float32), csr_array(counts))
    draws = np.array([carried_counts(*both, seed).toarray() for seed in range(300)])
    assert np.abs(draws - prior).max() < 1.001
    assert draws.mean(axis=0) == pytest.approx(prior, abs=0.15)
    assert (carried_counts(*both, 7, threads=2).toarray() == draws[7]).all()
