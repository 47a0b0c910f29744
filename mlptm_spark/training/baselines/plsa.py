"""The EM of pLSA, in one partition. PCLSA smooths its topics, and BiTAM starts from it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import CsrArrays, csr_arrays
from mlptm_spark.training.baselines.partitions import Groups, Sums

_FLOOR = 1e-12  # so that no probability falls to 0, or to where floats are slow


class PlsaState(NamedTuple):
    groups: Groups
    words: csr_array  # counts (groups, word indices)
    tokens: np.ndarray  # float32 (groups, topics): expected counts


def random_topics(frequencies: np.ndarray, topic_count: int, seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).exponential(size=(len(frequencies), topic_count))
    return normalized(noise * frequencies[:, None])


def normalized(counts: np.ndarray) -> np.ndarray:
    """P(word | topic), as float32 (word indices, topics)."""
    return np.asarray(counts / np.maximum(counts.sum(axis=0, dtype=float), _FLOOR) + _FLOOR, "f4")


def em_step(topics: np.ndarray, state: Groups | PlsaState) -> tuple[PlsaState, Sums]:
    """Update the mixtures, and return the expected counts (word indices, topics)."""
    if isinstance(state, Groups):
        even = np.ones((len(state.ids), topics.shape[1]), np.float32)
        state = PlsaState(state, state.word_counts(state.group_starts, len(topics)), even)
    mixtures = state.tokens + np.float32(_FLOOR)
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    ratios = state.words.copy()
    _divide_by_probabilities(csr_arrays(ratios), mixtures, topics)
    return state._replace(tokens=mixtures * (ratios @ topics)), (topics * (ratios.T @ mixtures),)


@kernel
def _divide_by_probabilities(counts: CsrArrays, mixtures: np.ndarray, topics: np.ndarray) -> None:
    data, words, starts = counts
    for group in range(len(mixtures)):
        for cell in range(starts[group], starts[group + 1]):
            probability = 0.0
            for k in range(topics.shape[1]):
                probability += mixtures[group, k] * topics[words[cell], k]
            data[cell] /= probability
