"""The shortlists of `lexicon` are those that scoring every pair gives."""

import numpy as np
import pyarrow as pa
import pytest
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist
from scipy.sparse import csr_array

from mlptm_spark.applications.lexicon.word_ranking import _shortlists
from mlptm_spark.applications.lexicon.word_scores import WordFeatures
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.vectors.sparse_vectors import SparseVectors
from mlptm_spark.vectors.words import WordFrequencies

TOP = 6
LETTERS = list("aaeeiostnr" * 3 + "bcdfghjklmpquvwxyzабвгдежзклмн")


@pytest.mark.parametrize("lowest_rate", [1, 0.1])
@pytest.mark.parametrize("blocks", [(1, 1), (3, 2)])
def test_shortlists(blocks, lowest_rate):
    random = np.random.default_rng(0)
    runner = LocalRunner()
    sizes = [700, 900]
    sides, datasets = [], []
    for size, count in zip(sizes, blocks, strict=True):
        cells = np.float32(random.random((size, 80)) * (random.random((size, 80)) < 0.05))
        vectors = SparseVectors(pa.array(range(80)), csr_array(cells)).normalized()
        words = ["".join(random.choice(LETTERS, random.integers(1, 12))) for _ in range(size)]
        frequencies = WordFrequencies(pa.array(words), random.integers(1, 500, size), 1e5)
        rates = random.uniform(lowest_rate, 1, size)
        sides.append((vectors.matrix.toarray(), words, np.log(frequencies.counts), rates))
        ids = (np.arange(first, size, count, dtype=np.int32) for first in range(count))
        own = (WordFeatures.of(vectors.take(x), x, frequencies, rates) for x in ids)
        datasets.append(runner.distribute(list(enumerate(own))))

    vectors, words, logs, rates = zip(*sides, strict=True)
    ratios = np.divide.outer(*rates)
    cosines = vectors[0] @ vectors[1].T * np.sqrt(np.maximum(ratios, 1 / ratios).clip(max=4))
    spelling = (cdist(*words, scorer=Indel.normalized_similarity) - 0.3).clip(0)
    scores = cosines + 0.25 * spelling - 0.02 * abs(np.subtract.outer(*logs))
    scores[cosines == 0] = -np.inf
    for found, every in zip(_shortlists(*datasets, sizes, TOP), (scores, scores.T), strict=True):
        best = -np.sort(-every)[:, :TOP]
        ordered, _ = found.top_k(TOP)
        assert ordered.scores == pytest.approx(best[best > -np.inf], abs=1e-5)
        assert ordered.scores == pytest.approx(every[ordered.sources, ordered.targets], abs=1e-5)
