"""MuTo (Boyd-Graber and Blei 2009): topics over a one-to-one matching of two languages' words.

Unmatched words come from a background for each language. Stochastic EM alternates Gibbs sweeps with
a maximum-weight matching, among the dictionary's pairs.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.model.dictionary_table import dictionary_table
from mlptm_spark.settings.baselines import EntrySettings
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.baselines.entry_chain import SWEEPS, EntryChain
from mlptm_spark.training.baselines.partitions import (
    partitioned,
    require_room,
    require_two_languages,
)
from mlptm_spark.training.guidance.dictionary import Dictionary

_MATCHINGS = 3  # after the first; with more, the matching fits the topics' chance


def train(corpus: TrainingCorpus, settings: EntrySettings, draft: Draft) -> Manifest:
    require_two_languages(settings.kind, corpus)
    dictionary = Dictionary.read(settings.dictionary, corpus)
    pairs, priors = dictionary.pairs()
    frequencies = corpus.frequencies
    require_room(settings.kind, max(len(frequencies), len(pairs)), settings.topic_count)
    matched = pairs[best_matching(pairs, priors * frequencies[pairs].min(axis=1))]
    sweeps = settings.sweeps or SWEEPS
    with partitioned(corpus, settings) as partitions:
        chain = EntryChain(partitions, settings)
        for stage in range(_MATCHINGS + 1):
            cells = (matched.ravel(), np.repeat(np.arange(len(matched)), 2))
            shape = (len(frequencies), len(matched))
            chain.use_entries(csr_array((np.ones(matched.size), cells), shape=shape))
            chain.sample_until(sweeps * (stage + 1) // (_MATCHINGS + 1))
            if stage < _MATCHINGS:
                gains = _gains(chain, pairs, corpus) + np.log(priors)
                matched = pairs[best_matching(pairs, gains)] if gains.max() > 0 else matched
        record = chain.save(_word_weights(chain, corpus), corpus, draft)
    links = csr_array((np.ones(len(matched)), tuple(matched.T)), shape=dictionary.links.shape)
    draft.write_table("dictionary", dictionary_table(corpus.vocabulary, links + links.T))
    return record | {"dictionary": dictionary.record, "counts": {"matched_pairs": len(matched)}}


def best_matching(pairs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The places of the `pairs` (pairs, 2) that gain most together, and share no word."""
    useful = np.flatnonzero(gains > 0)
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in pairs[useful].T)
    ceiling = gains.max() + 1  # it is also the cost of leaving a row unmatched
    costs = csr_array((ceiling - gains[useful], (rows, columns)))
    graph = csr_array(hstack([costs, ceiling * eye_array(costs.shape[0])], format="csr"))
    narrow = (graph.data, graph.indices.astype(np.int32), graph.indptr.astype(np.int32))
    column_of_row = min_weight_full_bipartite_matching(csr_array(narrow, shape=graph.shape))[1]
    return np.asarray(useful[column_of_row[rows] == columns])


def _gains(chain: EntryChain, pairs: np.ndarray, corpus: TrainingCorpus) -> np.ndarray:
    """By pair: its tokens' log-probability from the topics, less that from the backgrounds."""
    together = chain.word_counts[pairs[:, 0]] + chain.word_counts[pairs[:, 1]]
    totals = chain.counts.sum(axis=0) + chain.counts.shape[0] * chain.beta
    terms = together.data * np.log((together.data + chain.beta) / totals[together.indices])
    rows = np.repeat(np.arange(len(pairs)), np.diff(together.indptr))
    frequencies = corpus.frequencies
    is_matched = np.diff(chain.entries_of_words.indptr) > 0
    languages = corpus.vocabulary.language_of_index
    unmatched = np.bincount(languages, frequencies * ~is_matched)[languages]
    in_background = frequencies * np.log(frequencies / (unmatched + frequencies * is_matched))
    return np.asarray(np.bincount(rows, terms, len(pairs)) - in_background[pairs].sum(axis=1))


def _word_weights(chain: EntryChain, corpus: TrainingCorpus) -> np.ndarray:
    """An unmatched word has its share of its language's tokens, whatever the topic."""
    languages = corpus.vocabulary.language_of_index
    shares = corpus.frequencies / np.bincount(languages, corpus.frequencies)[languages]
    is_matched = np.diff(chain.entries_of_words.indptr) > 0
    matched_share = np.bincount(languages, shares * is_matched)[languages]
    of_topics = matched_share[:, None] * (chain.entries_of_words @ chain.entry_probabilities)
    return np.asarray(np.where(is_matched[:, None], of_topics, shares[:, None]))
