"""The counts that the page needs: for its relevance slider, and for its search."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.topic_model import TopicModel

_LAMBDAS = np.linspace(0, 1, 21)[:, None]  # the slider's steps
_SEARCHABLE = 120_000  # words of all languages, beside those in the topics' lists
_TOPICS_A_WORD = 5
_LEAST_SHARE = 0.08


def word_lists(model: TopicModel, top: int) -> dict[str, dict[str, Any]]:
    """By language. `lists` and `homes` are flat: a number of a word or topic, a count, and so on.

    A topic's list has every word that is among its `top` at some step of the slider. A word's
    homes are the topics that hold most of it, with their percentages.
    """
    vocabulary = model.vocabulary
    found = {}
    for lang in vocabulary.languages:
        counts = model.counts[vocabulary.span(lang)]
        frequencies = np.maximum(1, counts.sum(axis=1).round())
        lists = _candidates(counts, frequencies, top)
        common = np.arange(counts.shape[0])[: _SEARCHABLE // len(vocabulary.languages)]
        kept = np.union1d(common, np.concatenate([ids for ids, _ in lists]))
        found[lang] = {
            "words": vocabulary.of(lang).take(kept).to_pylist(),
            "counts": frequencies[kept].astype(int).tolist(),
            "lists": [_flat(np.searchsorted(kept, ids), own) for ids, own in lists],
            "homes": _homes(counts[kept]),
        }
    return found


def _candidates(
    counts: csr_array, frequencies: np.ndarray, top: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Relevance (Sievert and Shirley, 2014) ranks as log count - (1 - lambda) log frequency."""
    by_topic = counts.tocsc()
    lists = []
    for topic in range(counts.shape[1]):
        cells = slice(*by_topic.indptr[topic : topic + 2])
        ids = by_topic.indices[cells]
        own = by_topic.data[cells].round(1)
        order = np.lexsort((ids, -own))[: np.count_nonzero(own)]  # ties go to the larger count
        ids = ids[order]
        own = own[order]
        relevance = np.log(own / frequencies[ids]) + _LAMBDAS * np.log(frequencies[ids])
        best = np.unique(np.argsort(-relevance, axis=1, kind="stable")[:, :top])
        lists.append((ids[best], own[best]))
    return lists


def _homes(counts: csr_array) -> list[list[float]]:
    homes = []
    for word in range(counts.shape[0]):
        cells = slice(*counts.indptr[word : word + 2])
        shares = counts.data[cells] / counts.data[cells].sum()
        best = np.argsort(-shares, kind="stable")[:_TOPICS_A_WORD]
        best = best[shares[best] >= _LEAST_SHARE * shares.max(initial=0)]
        homes.append(
            _flat(counts.indices[cells][best], np.maximum(1, (100 * shares[best]).round()))
        )
    return homes


def _flat(numbers: np.ndarray, counts: np.ndarray) -> list[float]:
    """Whole numbers are written without `.0`."""
    return [int(x) if x.is_integer() else x for x in np.c_[numbers, counts].ravel().tolist()]
