import numpy as np
import pytest
from scipy.sparse import csr_array

from mlptm_spark.jit.simd import padded
from mlptm_spark.sampling import reference
from mlptm_spark.sampling.fold_in import MAX_STEPS, fold_in, fold_in_all, word_probabilities
from mlptm_spark.sampling.state import csr_arrays


@pytest.mark.parametrize("topics", [1, 5, 16, 70, 600])
def test_the_kernel_agrees_with_its_reference(topics):
    random = np.random.default_rng(topics)
    counts = random.poisson(0.2, (300, topics)) * random.uniform(1, 50, (300, topics))
    phi = (counts + 0.01) / (counts + 0.01).sum(axis=0)
    words, frequencies = np.unique(
        random.choice(300, 200, p=phi[:, :3].mean(axis=1)), return_counts=True
    )
    alpha, sparse = random.uniform(0.05, 0.5, topics) * min(1, 70 / topics) ** 2, csr_array(counts)
    scales = np.zeros(padded(topics), np.float32)
    scales[:topics] = 1 / (counts + 0.01).sum(axis=0)

    rows = word_probabilities(csr_arrays(sparse), words, 0.01, scales)
    assert rows[:, :topics] == pytest.approx(phi[words], rel=1e-5)
    expected = reference.fold_in(phi[words], frequencies, alpha, MAX_STEPS)
    assert fold_in(rows, frequencies, alpha) == pytest.approx(expected, abs=0.003)
    document = (frequencies, words, np.array([0, len(words)]))
    (mixture,) = fold_in_all(document, csr_arrays(sparse), 0.01, scales, alpha, MAX_STEPS)
    assert mixture == pytest.approx(expected, abs=0.003)
