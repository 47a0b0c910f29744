"""How seeds steer their topics.

A group is *rich* in a topic's seeds if it has them more often than is usual. Such groups start in
that topic. The seeds get pseudo-counts in it for the whole run, and so do their *companions*: the
words, of all languages, that mark the rich groups best. The model never has the pseudo-counts.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Runner
from mlptm_spark.sampling.state import Layout
from mlptm_spark.training.corpus_sample import examine_sample, word_counts
from mlptm_spark.training.guidance.seed_words import SeedWords

_WEIGHT = 3.0  # pseudo-counts for each token of a seed
_COMPANION_WEIGHT = 1.0  # for each token that the rich groups have beyond their share
_COMPANIONS = 100  # of a topic, in each language
_MIN_LIFT = 2.0  # a rich group has the seeds so many times as often as the corpus
_SAMPLED_TOKENS = 20_000_000  # in which companions are sought


class SeedPrior(NamedTuple):
    """Matrices are (word indices, seeded topics)."""

    topic_ids: list[int]
    seeds: csr_array  # ones
    pseudo_counts: csr_array  # if all tokens are sampled

    @classmethod
    def of(
        cls, typed: SeedWords, topic_ids: Mapping[str, int], corpus: TrainingCorpus, runner: Runner
    ) -> Self:
        vocabulary = corpus.vocabulary
        words = np.concatenate(list(typed.words.values()))
        columns = np.repeat(np.arange(len(typed.words)), [*map(len, typed.words.values())])
        shape = (len(vocabulary), len(typed.words))
        seeds = csr_array((np.ones(len(words)), (words, columns)), shape=shape)
        rates = dict.fromkeys(vocabulary.languages, _SAMPLED_TOKENS / corpus.token_total)
        find = partial(_companions, vocabulary.languages, vocabulary.starts, seeds)
        companions = examine_sample(corpus, runner, rates, find)
        shares = (_WEIGHT * seeds).maximum(_COMPANION_WEIGHT * companions)
        pseudo_counts = csr_array(diags_array(corpus.frequencies.astype(float)) @ shares)
        return cls([topic_ids[name] for name in typed.words], seeds, pseudo_counts)

    def counts(self, ids: Sequence[int], topic_count: int, share: float) -> csr_array:
        """(word indices, topics with these `ids`), while that share of the tokens is sampled."""
        counts = self.pseudo_counts @ self._to_columns(ids, topic_count)
        return csr_array((counts * share).ceil(), dtype=np.int32)

    def start_rich_groups(
        self, layout: Layout, word_indices: np.ndarray, topics: np.ndarray, ids: Sequence[int]
    ) -> None:
        """Set their tokens' `topics`. `word_indices` has the word of each of the layout's rows."""
        seeds = self.seeds[word_indices] @ self._to_columns(ids, len(ids))
        starts = layout.side_starts[layout.group_starts]
        places = np.flatnonzero((np.diff(seeds.indptr) > 0)[layout.token_rows])
        cells = (np.searchsorted(starts, places, side="right") - 1, layout.token_rows[places])
        tokens = csr_array((np.ones(len(places)), cells), shape=(layout.groups, len(word_indices)))
        for group, topic in zip(*_rich_groups(tokens @ seeds, np.diff(starts)), strict=True):
            topics[starts[group] : starts[group + 1]] = topic

    def _to_columns(self, ids: Sequence[int], topic_count: int) -> csr_array:
        """Ones (seeded topics, topics). A topic that has gone gets no column."""
        places = np.nonzero(np.array(self.topic_ids)[:, None] == np.array(ids, int))
        narrow = tuple(each.astype(np.int32) for each in places)
        return csr_array(
            (np.ones(len(places[0])), narrow), shape=(len(self.topic_ids), topic_count)
        )


def _rich_groups(seed_tokens: csr_array, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (groups, topics), the rich groups and the topic in whose seeds each is richest."""
    cells = seed_tokens.tocoo()
    usual = seed_tokens.sum(axis=0) / max(1, lengths.sum())
    lifts = cells.data / (lengths[cells.row] * usual[cells.col])
    order = np.lexsort((cells.col, -lifts, cells.row))
    best = order[np.diff(cells.row[order], prepend=-1) > 0]
    best = best[lifts[best] >= _MIN_LIFT]
    return cells.row[best], cells.col[best]


def _companions(
    languages: tuple[str, ...], language_starts: np.ndarray, seeds: csr_array, documents: pa.Table
) -> csr_array:
    """The share of each companion's tokens that the rich groups have beyond their due."""
    groups = documents["group_id"].combine_chunks().dictionary_encode()
    places = (np.asarray(groups.indices), np.arange(len(groups)))
    sides = csr_array((np.ones(len(groups)), places), shape=(len(groups.dictionary), len(groups)))
    counts = sides @ word_counts(documents, languages, language_starts)
    rich, topics = _rich_groups(counts @ seeds, counts.sum(axis=1))
    frequencies = np.maximum(counts.sum(axis=0), 1)
    found = []
    for topic in range(seeds.shape[1]):
        in_rich = counts[rich[topics == topic]].sum(axis=0)
        for first, end in pairwise(language_starts):
            own = in_rich[first:end]
            due = frequencies[first:end] * (own.sum() / frequencies[first:end].sum())
            surprise = (own - due) / np.sqrt(due + 1)
            best = np.argsort(-surprise, kind="stable")[:_COMPANIONS]
            best = best[own[best] > _MIN_LIFT * due[best]]
            shares = (own - due)[best] / frequencies[first + best]
            found.append((shares, first + best, np.full(len(best), topic)))
    shares, words, columns = map(np.concatenate, zip(*found, strict=True))
    return csr_array((shares, (words, columns)), shape=seeds.shape)
