"""Each topic's characteristic phrases, and a label made of its phrases and words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array

from mlptm_spark.vectors.largest_cells import best_by_row

_PHRASES = 8  # of a topic, in each language
_CANDIDATE_WORDS = 12
_RELEVANCE = 0.6  # Sievert and Shirley's lambda
# Words that share no topic would give one of theirs all of a phrase. This keeps some of it back.
_UNEXPLAINED = 0.5
_LEAST_WORD_SHARE = 0.01  # of a word in a topic; leaving out less keeps the matrices small
_LEAST_POSTERIOR = 0.2
_LEAST_LABEL_SHARE = 0.15  # of the tokens of the topic's best word, for a phrase to name the topic
_LABEL_TERMS = 3
_LABEL_CHARACTERS = 48
_SAME_START = 5  # letters, by which two words count as forms of one


class Term(NamedTuple):
    """A word or a phrase of a topic."""

    text: str
    word_ids: tuple[int, ...]
    tokens: float  # in the topic


def topic_phrases(counts: csr_array, phrases: pa.Table) -> list[list[Term]]:
    """By topic, the best first. `counts` is one language's (word ids, topics).

    A phrase is shared among the topics as if one topic had written all its words.
    """
    word_ids = phrases["word_ids"].combine_chunks()
    starts = np.asarray(word_ids.offsets)[:-1] - word_ids.offsets[0].as_py()
    lengths = np.asarray(word_ids.value_lengths())
    flat = np.asarray(word_ids.flatten())
    prior = np.maximum(counts.sum(axis=0) / counts.sum(), 1e-12)
    by_word = diags_array(1 / np.maximum(counts.sum(axis=1), 1e-12)) @ counts
    by_word.data[by_word.data < _LEAST_WORD_SHARE] = 0
    by_word.eliminate_zeros()

    def lift(place: np.ndarray) -> csr_array:
        return csr_array(by_word[flat[starts + place]] @ diags_array(1 / prior))

    # Of three words, the middle one stands beside both others, and is left out.
    joint = lift(0 * lengths).multiply(lift(lengths - 1)) @ diags_array(prior)
    posteriors = (diags_array(1 / (joint.sum(axis=1) + _UNEXPLAINED)) @ joint).tocsc()
    totals = phrases["count"].to_numpy()
    by_topic = []
    for topic in range(counts.shape[1]):
        cells = slice(*posteriors.indptr[topic : topic + 2])
        is_typical = posteriors.data[cells] >= _LEAST_POSTERIOR
        rows = posteriors.indices[cells][is_typical]
        shares = posteriors.data[cells][is_typical]
        terms: list[Term] = []
        for place in np.lexsort((rows, -totals[rows] * shares**2))[: 3 * _PHRASES]:
            row = rows[place]
            ids = tuple(flat[starts[row] : starts[row] + lengths[row]].tolist())
            if all(len({*ids} & {*term.word_ids}) < 2 for term in terms):
                terms.append(Term(phrases["phrase"][row].as_py(), ids, totals[row] * shares[place]))
        by_topic.append(terms[:_PHRASES])
    return by_topic


def relevant_words(counts: csr_array, spellings: pa.Array) -> list[list[Term]]:
    """By topic, the best first: frequent in it, and not in all."""
    frequencies = counts.sum(axis=1)
    by_topic = counts.tocsc()
    ids, tokens = by_topic.indices, by_topic.data
    relevance = tokens / (frequencies ** (1 - _RELEVANCE))[ids]
    return [
        [Term(spellings[ids[x]].as_py(), (int(ids[x]),), tokens[x]) for x in best]
        for best in best_by_row(relevance, by_topic.indptr, _CANDIDATE_WORDS)
    ]


def label(
    words: Sequence[Term], phrases: Sequence[Term], folded: pa.Array, most: int = _LABEL_TERMS
) -> str:
    """A few terms that repeat no word. `folded` has the language's words, by id."""
    least = _LEAST_LABEL_SHARE * words[0].tokens if words else 0
    leading = [phrase for phrase in phrases[:2] if phrase.tokens >= least]
    chosen: list[str] = []
    used: set[str] = set()
    for term in (*leading[:1], *words[:1], *leading[1:], *words[1:]):
        starts = {folded[word].as_py()[:_SAME_START] for word in term.word_ids}
        is_new = not any(x.startswith(y) or y.startswith(x) for x in starts for y in used)
        fits = not chosen or len(", ".join([*chosen, term.text])) <= _LABEL_CHARACTERS
        if is_new and fits and len(chosen) < most:
            chosen.append(term.text)
            used |= starts
    return ", ".join(chosen)
