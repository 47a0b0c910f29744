"""Approximate distributed Gibbs sampling of topics over dictionary entries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.weighted_model import write_weighted_model
from mlptm_spark.sampling import priors
from mlptm_spark.sampling.counting import count_topics
from mlptm_spark.sampling.entry_sweeps import NO_ENTRY, sweep_entries
from mlptm_spark.sampling.state import TOPIC_TYPE, csr_arrays
from mlptm_spark.settings.baselines import EntrySettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.baselines.partitions import Groups, Partitions, Sums
from mlptm_spark.training.baselines.tables import counted_model, mixture_rows
from mlptm_spark.training.planning.schedule import (
    INITIAL_ALPHA,
    INITIAL_BETA,
    default_sweeps_per_round,
)

SWEEPS = 200  # without --sweeps
_FIXED_SWEEPS = 40  # before priors are learned


class _Sample(NamedTuple):
    groups: Groups
    topics: np.ndarray  # (tokens,)
    entries: np.ndarray


class _Parameters(NamedTuple):
    entries_of_words: csr_array  # ones (word indices, entries)
    counts: csr_array | None  # (entries, topics); None if the entries are new
    alpha: np.ndarray
    beta: float
    seed: int
    sweeps: range


class EntryChain:
    counts: csr_array  # (entries, topics)
    word_counts: csr_array  # (word indices, topics): also of the words that have no entry

    def __init__(self, partitions: Partitions, settings: EntrySettings) -> None:
        self.alpha = np.full(settings.topic_count, settings.alpha or INITIAL_ALPHA)
        self.beta = settings.beta or INITIAL_BETA
        self.sweeps = 0
        self._partitions = partitions
        self._settings = settings

    def use_entries(self, entries_of_words: csr_array) -> None:
        """Tokens keep their topics, which are at first random, and get entries at random."""
        self.entries_of_words = entries_of_words.sorted_indices()
        self._advance(None, range(self.sweeps, self.sweeps))

    def sample_until(self, end: int) -> None:
        interval = default_sweeps_per_round(self._partitions.count)
        while self.sweeps < end:
            sweeps = range(self.sweeps, min(self.sweeps + interval, end))
            histogram = self._advance(self.counts, sweeps)
            self.sweeps = sweeps.stop
            if self.sweeps >= _FIXED_SWEEPS:
                self._fit_priors(histogram)

    @property
    def entry_probabilities(self) -> np.ndarray:
        """P(entry | topic), as (entries, topics)."""
        smoothed = self.counts.toarray() + self.beta
        return np.asarray(smoothed / smoothed.sum(axis=0))

    def save(self, weights: np.ndarray, corpus: TrainingCorpus, draft: Draft) -> Manifest:
        """`weights` is (word indices, topics)."""
        has_entry = np.diff(self.entries_of_words.indptr) > 0
        counts = self.word_counts.toarray() * has_entry[:, None]
        model = counted_model(corpus, self._settings, counts, self.alpha, self.beta)
        mixing = (model, self._settings.mixture_mass)
        self._partitions.write(draft.folder / "doc_topics", _mixtures, mixing, schemas.GROUP_TOPICS)
        return write_weighted_model(model, weights, draft) | {"training": {"end": self.sweeps}}

    def _advance(self, counts: csr_array | None, sweeps: range) -> csr_array:
        current = (self.alpha, self.beta, self._settings.seed, sweeps)
        sums = self._partitions.advance(_step, _Parameters(self.entries_of_words, counts, *current))
        self.counts, self.word_counts, histogram = sums
        return histogram

    def _fit_priors(self, histogram: csr_array) -> None:
        if self._settings.alpha is None:
            self.alpha = priors.fit_equal_alpha(self.alpha, *priors.unpack_histograms(histogram))
        if self._settings.beta is None:
            cells, sums = map(
                priors.histogram_of_values, (self.counts.data, self.counts.sum(axis=0))
            )
            self.beta = priors.fit_beta(self.beta, self.counts.shape[0], cells, sums)


def _step(parameters: _Parameters, state: Groups | _Sample) -> tuple[_Sample, Sums]:
    groups = state if isinstance(state, Groups) else state.groups
    words = groups.words
    topic_count = len(parameters.alpha)
    choices = parameters.entries_of_words
    sweeps = parameters.sweeps
    random = np.random.default_rng([parameters.seed, groups.number, sweeps.start, sweeps.stop])
    if isinstance(state, Groups):
        topics = random.integers(topic_count, size=len(words), dtype=TOPIC_TYPE)
    else:
        topics = state.topics.copy()
    if parameters.counts is None or isinstance(state, Groups):
        sizes = np.diff(choices.indptr)[words]
        places = choices.indptr[words] + random.integers(np.maximum(sizes, 1))
        entries = np.r_[choices.indices, NO_ENTRY].astype(np.int32)[np.where(sizes, places, -1)]
    else:
        entries = state.entries.copy()
        counts = parameters.counts.toarray()
        tokens = (words, groups.group_starts, csr_arrays(choices), (topics, entries))
        for _ in sweeps:
            draws = random.random((len(words), 2), np.float32)
            sweep_entries(*tokens, counts, (parameters.alpha, parameters.beta), draws)
    sample = _Sample(groups, topics, entries)
    has_entry = entries != NO_ENTRY
    return sample, (
        count_topics(entries[has_entry], topics[has_entry], (choices.shape[1], topic_count)),
        count_topics(words, topics, (choices.shape[0], topic_count)),
        priors.column_histograms(_group_counts(sample, topic_count)),
    )


def _group_counts(sample: _Sample, topic_count: int) -> csr_array:
    group_count = len(sample.groups.ids)
    rows = np.repeat(np.arange(group_count, dtype=np.int32), np.diff(sample.groups.group_starts))
    has_entry = sample.entries != NO_ENTRY
    return count_topics(rows[has_entry], sample.topics[has_entry], (group_count, topic_count))


def _mixtures(mixing: tuple[TopicModel, float], sample: _Sample) -> Iterator[pa.Table]:
    return mixture_rows(sample.groups.ids, _group_counts(sample, len(mixing[0].alpha)), *mixing)
