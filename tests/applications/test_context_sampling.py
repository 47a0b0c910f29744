import numpy as np
import pytest

from mlptm_spark.applications.lexicon import context_sampling
from mlptm_spark.applications.lexicon.context_sampling import correction, sampling_rates

ZIPF = 1e7 / np.arange(1, 50_001)


def test_a_corpus_that_fits_is_not_sampled():
    assert (sampling_rates(ZIPF / 3) == 1).all()


def test_the_common_words_keep_equally_many_groups_and_the_rare_ones_all():
    kept = ZIPF * sampling_rates(ZIPF)
    assert kept.sum() == pytest.approx(context_sampling.MAX_CELLS, rel=0.001)
    assert kept == pytest.approx(np.minimum(ZIPF, kept[0]))


def test_a_large_vocabulary_does_not_starve_its_words():
    assert sampling_rates(np.full(1_000_000, 600)) == pytest.approx(0.5)


def test_corrected_cosines_of_samples_are_near_those_of_all_groups():
    random = np.random.default_rng(0)
    subject = random.random(200_000) < 0.2
    words = np.array([subject * (random.random(200_000) < p) for p in (0.9, 0.5, 0.7, 0.3)], float)
    rates = np.array([0.1, 0.3, 0.2, 0.35])

    def cosines(vectors):
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.float32(units[:2] @ units[2:].T)

    of_samples = cosines(words * (random.random(200_000) < rates[:, None]))
    roots = np.sqrt(rates, dtype=np.float32)
    factors = [[correction(a, b) for b in roots[2:]] for a in roots[:2]]
    assert of_samples * factors == pytest.approx(cosines(words), abs=0.02)
