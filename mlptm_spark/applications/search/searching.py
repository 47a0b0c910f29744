"""`search --method auto`: query likelihood, with scores that compare between languages.

A document's score is the sum, over the query's words, of log(P(word | document) / P(word |
collection)), less a handicap. P(word | document) mixes two estimates:

- by its words: (count + mu P(word | collection)) / (length + mu), where the count adds up the
  word's weighted variants in the document's language;
- by its topics: P(word | the document's mixture).

P(word | collection) is the same for documents of all languages. The words alone first pick a
segment's candidates, and only those get the topics' estimate. The weights were chosen on held-out
training articles; see docs/accuracy.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlptm_spark.applications.search.query_expansion import QueryExpander, Variant
from mlptm_spark.applications.search.segments import Segment, word_keys
from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.words import without_accents

TOPIC_WEIGHT = 0.4
_MU = 2.0  # times the mean length of a document
_OWN_LANGUAGE_MU = 0.5  # a document that lacks a word of its own language is less to be excused
_PSEUDO_COUNT = 1.5  # added to a word's count in the collection
# Taken off for each query word. In the query's language or script, more words match by chance.
_OWN_LANGUAGE_HANDICAP = 0.3
_OWN_SCRIPT_HANDICAP = 0.4
_EXTRA_CANDIDATES = 50  # in a segment, beyond twice the hits that are asked for
_FEW_DOCUMENTS = 2000  # in a segment of no more, all are candidates
_PHRASE_BONUS = 100.0  # for each quoted phrase that a document has: more than words can make up
_POSTINGS_PER_BISECTION = 100  # reading so many in order costs as much as one binary search


class Expansion(NamedTuple):
    """A query's variants in one language, word after word."""

    variants: list[Variant]
    keys: np.ndarray  # (variants,)
    weights: np.ndarray  # float32 (variants,)
    starts: np.ndarray  # (words + 1,): each query word's first variant


class Query(NamedTuple):
    """Only the words that the model or the collection knows. There may be none."""

    lang: str
    words: list[str]
    counts: np.ndarray  # float32 (words,)
    word_ids: np.ndarray  # (words,): in the model, or -1
    background: np.ndarray  # float32 (words,): P(word | collection)
    expansions: dict[str, Expansion]  # by the documents' language
    phrases: Sequence[list[str]] = ()  # the words that stood in quotation marks
    doubt: float = 0.0  # is taken off each score, if the query is more likely in another language


@dataclass(frozen=True)
class Searcher:
    model: MixtureEncoder
    expander: QueryExpander
    mean_length: float  # of a document, in tokens
    topic_weight: float = TOPIC_WEIGHT

    def parse(self, lang: str, counts: Mapping[str, float]) -> Query:
        """From the counts of a query's words."""
        languages = self.expander.collection
        ids = self.model.vocabulary.ids_of(lang)
        found = {
            word: {
                x: self.expander.variants(without_accents(word), word, lang, x) for x in languages
            }
            for word in counts
        }
        words = [word for word, own in found.items() if word in ids or any(own.values())]
        tokens = [
            sum(x.weight * x.tokens for own in found[word].values() for x in own) for word in words
        ]
        return Query(
            lang,
            words,
            np.array([counts[word] for word in words], np.float32),
            np.array([ids.get(word, -1) for word in words], np.int64),
            ((np.array(tokens) + _PSEUDO_COUNT) / self._tokens).astype(np.float32),
            {x: _expansion([found[word][x] for word in words]) for x in languages},
        )

    def word_probabilities(self, query: Query) -> np.ndarray:
        """(words, topics): P(word | topic). If the model lacks a word, no topic favours it."""
        by_topic = np.repeat(query.background[:, None], len(self.model.topic_ids), axis=1)
        known = query.word_ids >= 0
        by_topic[known] = self.model.word_probabilities(query.lang, query.word_ids[known])
        return by_topic

    def candidates(
        self, query: Query, by_topic: np.ndarray, segment: Segment, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a segment that may hold the `top` hits, and their scores."""
        if not query.words or segment.lang not in query.expansions:
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        expansion = query.expansions[segment.lang]
        variants = (segment.spans(expansion.keys), expansion.weights, expansion.starts)
        is_own = segment.lang == query.lang
        mu = np.float32(self.mean_length * (_OWN_LANGUAGE_MU if is_own else _MU))
        topic_weight = np.float32(self.topic_weight)
        rows = np.zeros(0, np.int64)
        if len(segment) > _FEW_DOCUMENTS:
            documents = (segment.lengths, segment.is_searchable)
            words = (query.counts, query.background)
            rough = _rough_scores(variants, segment.postings, documents, words, mu, topic_weight)
            best, columns = top_k(rough[None], 2 * top + _EXTRA_CANDIDATES)
            rows = np.sort(columns[best > -np.inf]).astype(np.int64)
        if len(rows) < top:  # then topics alone must find the others
            rows = np.flatnonzero(segment.is_searchable)
        quoting = [segment.rows_with(phrase) for phrase in query.phrases]
        rows = np.unique(np.concatenate([rows, *quoting])) if quoting else rows

        counts = _counts_in(variants, segment.postings, rows, len(segment))
        background = query.background[:, None]
        by_words = (counts + mu * background) / (segment.lengths[rows] + mu)
        by_topics = self._by_topics(by_topic, segment, rows)
        ratios = ((1 - topic_weight) * by_words + topic_weight * by_topics) / background
        scripts = self.expander.scripts
        handicap = _OWN_LANGUAGE_HANDICAP * is_own
        handicap += _OWN_SCRIPT_HANDICAP * (scripts[segment.lang] == scripts[query.lang])
        scores = query.counts @ (np.log(ratios) - np.float32(handicap)) - np.float32(query.doubt)
        for own in quoting:
            scores[np.searchsorted(rows, own)] += _PHRASE_BONUS
        return rows, scores

    def matches(self, query: Query, segment: Segment, row: int) -> list[tuple[str, Variant]]:
        """Each query word that a document has a variant of, with the weightiest one."""
        expansion = query.expansions[segment.lang]
        each_apart = np.arange(len(expansion.keys) + 1)
        variants = (segment.spans(expansion.keys), expansion.weights, each_apart)
        counts = _counts_in(variants, segment.postings, np.array([row]), len(segment))[:, 0]
        starts = expansion.starts.tolist()
        return [
            (word, expansion.variants[first + counts[first:end].argmax()])
            for word, first, end in zip(query.words, starts, starts[1:], strict=False)
            if counts[first:end].any()
        ]

    def _by_topics(self, by_topic: np.ndarray, segment: Segment, rows: np.ndarray) -> np.ndarray:
        """(words, rows): P(word | the document's mixture)."""
        by_prior = by_topic @ np.float32(self.model.prior_mixture)
        return _mixed(np.ascontiguousarray(by_topic.T), by_prior, segment.mixtures, rows).T

    @cached_property
    def _tokens(self) -> int:
        return max(1, sum(int(words.counts.sum()) for words in self.expander.collection.values()))


def _expansion(by_word: list[list[Variant]]) -> Expansion:
    variants = [variant for own in by_word for variant in own]
    keys = word_keys([variant.word for variant in variants])
    weights = np.array([variant.weight for variant in variants], np.float32)
    return Expansion(variants, keys, weights, np.cumsum([0, *map(len, by_word)]))


Arrays = tuple[np.ndarray, ...]


@kernel
def _rough_scores(
    variants: Arrays,
    postings: Arrays,
    documents: Arrays,
    words: Arrays,
    mu: np.float32,
    share: np.float32,
) -> np.ndarray:
    """(documents,): the scores if topics, of weight `share`, favoured no word. No match: -inf."""
    spans, weights, starts = variants
    rows, counts = postings
    lengths, is_searchable = documents
    query_counts, background = words
    scores = np.zeros(len(lengths), np.float32)
    summed = np.zeros(len(lengths), np.float32)
    smoothed = mu + share * lengths
    inverses = np.float32(1) / smoothed
    rest = np.float32(1) - share
    for word in range(len(query_counts)):
        for variant in range(starts[word], starts[word + 1]):
            weight = weights[variant]
            for at in range(np.uint64(spans[variant, 0]), np.uint64(spans[variant, 1])):
                summed[rows[at]] += weight * counts[at]
        scale = rest / background[word]
        count = query_counts[word]
        for row in range(len(scores)):
            scores[row] += count * _rough_log(np.float32(1) + scale * summed[row] * inverses[row])
            summed[row] = 0
    total = query_counts.sum()
    for row in range(len(scores)):
        score = scores[row] + total * _rough_log(rest * mu / (lengths[row] + mu) + share)
        scores[row] = score if (scores[row] > 0) & is_searchable[row] else np.float32(-np.inf)
    return scores


@inlined
def _rough_log(value: np.float32) -> np.float32:
    """To base 2, within 0.008, and 0 at 1. Unlike `log`, a loop over it becomes vector code."""
    bits = np.float32(value).view(np.int32)
    fraction = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
    whole = np.float32(np.int32((bits >> 23) - 127))
    return np.float32(whole + fraction * (np.float32(1.3466) - np.float32(0.3466) * fraction))


@kernel
def _counts_in(variants: Arrays, postings: Arrays, wanted: np.ndarray, size: int) -> np.ndarray:
    """(words, wanted): the weighted count of each word's variants, in some of `size` rows."""
    spans, weights, starts = variants
    rows, counts = postings
    found = np.zeros((len(starts) - 1, len(wanted)), np.float32)
    places = np.full(size, -1, np.int32)
    places[wanted] = np.arange(len(wanted))
    for word in range(len(found)):
        for variant in range(starts[word], starts[word + 1]):
            first, end = spans[variant]
            if end - first > _POSTINGS_PER_BISECTION * len(wanted):
                for place, row in enumerate(wanted):
                    cell = first + np.searchsorted(rows[first:end], row)
                    if cell < end and rows[cell] == row:
                        found[word, place] += weights[variant] * counts[cell]
                continue
            for at in range(np.uint64(first), np.uint64(end)):
                place = places[rows[at]]
                if place >= 0:
                    found[word, place] += weights[variant] * counts[at]
    return found


@kernel
def _mixed(
    by_topic: np.ndarray, by_prior: np.ndarray, mixtures: Arrays, rows: np.ndarray
) -> np.ndarray:
    """(rows, words), from (topics, words). What a mixture lacks of 1 follows the prior."""
    starts, topics, weights = mixtures
    mixed = np.zeros((len(rows), len(by_prior)), np.float32)
    for place, row in enumerate(rows):
        rest = np.float32(1)
        for cell in range(starts[row], starts[row + 1]):
            rest -= weights[cell]
            for word in range(len(by_prior)):
                mixed[place, word] += weights[cell] * by_topic[topics[cell], word]
        for word in range(len(by_prior)):
            mixed[place, word] += max(rest, np.float32(0)) * by_prior[word]
    return mixed
