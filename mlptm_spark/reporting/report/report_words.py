"""The word counts that the report's page needs for its relevance slider and its search."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.report.query_reading import query_rules
from mlptm_spark.text.masking import MASK
from mlptm_spark.vectors.largest_cells import best_by_row, best_of_rows

# The slider's steps. The first is not quite 0, so that a tie goes to the larger count.
_LAMBDAS = np.linspace(0, 1, 21).clip(1e-9)
_SEARCHABLE = 120_000  # words of all languages, beside those in the topics' lists
_TOPICS_PER_WORD = 5
_MIN_SHARE_OF_MAIN_TOPIC = 0.08  # a word's other topics are listed from this share of it


def report_words(
    model: TopicModel, presentation: Presentation, top: int, too_common: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """Each language's data for the page. To keep it small, lists of pairs are flattened.

    - `words` and `counts`: the words that the page knows, in their usual spelling, and their
      counts in the corpus.
    - `lists`: for each topic, pairs of an index into `words` and the word's count in the topic. A
      topic lists every word that is among its `top` at some step of the slider.
    - `search`: the `query_rules`; the `folded` words, or 0 for the spelling in lower case; and as
      `main_topics`, for each word, pairs of a main topic and that topic's percentage of the word.
    """
    vocabulary = model.vocabulary
    by_language = {}
    for lang in vocabulary.languages:
        counts = model.counts[vocabulary.span(lang)]
        frequencies = np.maximum(1, counts.sum(axis=1).round())
        counts = counts[:, np.flatnonzero(presentation.is_shown)]
        lists = _relevant_words(counts, frequencies, top)
        common = np.arange(counts.shape[0])[: _SEARCHABLE // len(vocabulary.languages)]
        kept = np.union1d(common, np.concatenate([ids for ids, _ in lists]))
        spellings = presentation.spellings(lang).take(kept).to_pylist()
        pairs = zip(vocabulary.words_of(lang).take(kept).to_pylist(), spellings, strict=True)
        search = {
            "folded": [0 if word == x.lower() or MASK in x else word for word, x in pairs],
            "main_topics": _main_topics(counts[kept]),
        }
        dropped = [word for word in too_common.get(lang, "").split() if MASK not in word]
        by_language[lang] = {
            "words": spellings,
            "counts": frequencies[kept].astype(int).tolist(),
            "lists": [_interleaved(np.searchsorted(kept, ids), own) for ids, own in lists],
            "search": search | query_rules(presentation, lang, kept, dropped),
        }
    return by_language


def _relevant_words(
    counts: csr_array, frequencies: np.ndarray, top: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each topic, the ids and counts of the words that are among its `top` at any lambda.

    `counts` is (words, topics). Relevance (Sievert and Shirley, 2014) ranks a topic's words by log
    count - (1 - lambda) log frequency.
    """
    by_topic = counts.tocsc()
    by_topic.data = by_topic.data.round(1)
    by_topic.eliminate_zeros()
    starts = by_topic.indptr
    log_frequencies = np.log(frequencies, dtype=float)[by_topic.indices]
    log_shares = np.log(by_topic.data / frequencies[by_topic.indices], dtype=float)
    is_listed = np.zeros(by_topic.nnz, bool)
    for weight in _LAMBDAS:
        is_listed[best_of_rows(log_shares + weight * log_frequencies, starts, top)[0]] = True
    listed = np.flatnonzero(is_listed)
    ordered = best_by_row(by_topic.data[listed], np.searchsorted(listed, starts), len(listed))
    return [(by_topic.indices[listed[x]], by_topic.data[listed[x]]) for x in ordered]


def _main_topics(counts: csr_array) -> list[list[int]]:
    """For each row of (words, topics), its largest topics' columns and percentages, interleaved."""
    best, starts = best_of_rows(counts.data, counts.indptr, _TOPICS_PER_WORD)
    words = np.repeat(np.arange(counts.shape[0]), np.diff(starts))
    shares = counts.data[best] / counts.sum(axis=1)[words]
    kept = shares >= _MIN_SHARE_OF_MAIN_TOPIC * shares[starts[words]]
    percentages = np.maximum(1, (100 * shares[kept]).round()).astype(int)
    pairs = np.c_[counts.indices[best[kept]], percentages].ravel().tolist()
    ends = 2 * np.searchsorted(words[kept], np.arange(counts.shape[0] + 1))
    return [pairs[start:end] for start, end in pairwise(ends.tolist())]


def _interleaved(numbers: np.ndarray, counts: np.ndarray) -> list[float]:
    """[number, count, number, count, ...]. Whole values become ints, so that JSON has no `.0`."""
    return [int(x) if x.is_integer() else x for x in np.c_[numbers, counts].ravel().tolist()]
