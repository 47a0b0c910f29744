"""Each word's best-scoring words of another language, as `lexicon --method auto` scores them.

A pair's score is its cosine, raised by similar spelling and lowered by different frequency. Words
that never occur together have none. The score is the same in both directions, so one pass over two
blocks of words serves both. Spellings are compared only if the letters that the words have leave
the pair a chance, so the result is that of scoring all pairs.
"""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import float32, uint32, uint64

from mlptm_spark.applications.lexicon.context_sampling import correction
from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import bit_count, load_bytes, lowest_bit
from mlptm_spark.vectors.largest_cells import Arrays
from mlptm_spark.vectors.ranking import Ranking, best_first, replace_worst
from mlptm_spark.vectors.sparse_vectors import SparseVectors, add_product
from mlptm_spark.vectors.words import WordFrequencies, strip_accents

_SPELLING_WEIGHT = float32(0.25)  # of the spelling similarity that exceeds the threshold
_SPELLING_THRESHOLD = float32(0.3)  # unrelated words share some letters too
_FREQUENCY_PENALTY = float32(0.02)  # times the difference of the two words' log frequencies
_ROUNDING = float32(1e-4)
_LETTERS = 64  # of a word, that are compared; each has a bit
_MARKED_LETTERS = 31  # that have a bit of their own in a word's set of letters
_STRIDE = 256  # words, after which a row's worst score is looked up again


class WordFeatures(NamedTuple):
    """A block of one language's words, with all that they are compared by."""

    ids: np.ndarray
    vectors: SparseVectors  # (words, contexts or topics), of length 1
    spellings: pa.Array  # without accents
    log_frequencies: np.ndarray  # of each word's share of the language's tokens
    rates: np.ndarray  # the share of each word's groups that its vector has

    @classmethod
    def of(
        cls,
        vectors: SparseVectors,
        ids: np.ndarray,
        frequencies: WordFrequencies,
        rates: np.ndarray,
    ) -> Self:
        """`ids` names each vector's word. `frequencies` and `rates` are by word id."""
        logs = np.log(frequencies.counts[ids] / frequencies.total, dtype=float32)
        spellings = pc.utf8_slice_codeunits(strip_accents(frequencies.words.take(ids)), 0, _LETTERS)
        return cls(ids, vectors, spellings, logs, rates[ids])


def best_of_both(
    left: WordFeatures, right: WordFeatures, floors: tuple[np.ndarray, np.ndarray], top: int
) -> tuple[Ranking, Ranking]:
    """Left's best among right, and right's among left, as far as they beat each word's floor."""
    sides = (left, right)
    letters = _letter_numbers([each.spellings for each in sides])
    words = [_traits(each, own) for each, own in zip(sides, letters, strict=True)]
    scores = [np.repeat(own[:, None], top, axis=1).astype(float32) for own in floors]
    heaps = [(own, np.full(own.shape, -1, np.int32)) for own in scores]
    rows = left.vectors.reindexed(right.vectors.columns)
    postings = right.vectors.matrix.T.tocsr()
    cells = [(x.data, x.indices, x.indptr) for x in (rows, postings)]
    alphabet = 1 + max(own.max(initial=0) for own in letters)
    _compare(cells[0], cells[1], words[0], words[1], alphabet, heaps[0], heaps[1])
    rankings = []
    for heap, other in zip(heaps, (right, left), strict=True):
        best, places = best_first(*heap)
        best[places < 0] = -np.inf
        rankings.append(Ranking(best, pa.array(other.ids[places].ravel())))
    return rankings[0], rankings[1]


def _letter_numbers(spellings: list[pa.Array]) -> list[np.ndarray]:
    """Each side's letters end to end. The commoner one is on both sides, the lower its number."""
    texts = ("".join(own.to_pylist()).encode("utf-32-le") for own in spellings)
    points = [np.frombuffer(text, np.int32) for text in texts]
    size = 1 + max(own.max(initial=0) for own in points)
    counts = np.array([np.bincount(own, minlength=size) for own in points])
    numbers = np.argsort(np.lexsort((-counts.max(axis=0), -counts.min(axis=0)))).astype(np.int32)
    return [numbers[own] for own in points]


def _traits(words: WordFeatures, letters: np.ndarray) -> Arrays:
    lengths = np.asarray(pc.utf8_length(words.spellings))
    sets = np.zeros(len(lengths), uint32)
    bits = uint32(1) << np.minimum(letters, _MARKED_LETTERS).astype(uint32)
    np.bitwise_or.at(sets, np.repeat(np.arange(len(lengths)), lengths), bits)
    roots = np.sqrt(words.rates, dtype=float32)
    starts = np.r_[0, np.cumsum(lengths)]
    return words.log_frequencies, roots, lengths.astype(float32), sets, letters, starts


@inlined
def _score(without_spelling: float32, common: float32, lengths: float32) -> float32:
    """`common` is how many letters the words have in the same order, and `lengths` their sum."""
    similarity = (common + common) / max(lengths, float32(1))
    return without_spelling + _SPELLING_WEIGHT * max(similarity - _SPELLING_THRESHOLD, float32(0))


@inlined
def _count(bits: uint32) -> float32:
    return float32(np.int32(bit_count(uint32(bits))))


@inlined
def _common_letters(places_of_letter: np.ndarray, letters: np.ndarray) -> float32:
    """The longest common subsequence, by bits (Hyyrö 2004). One word is given as its letters'."""
    unmatched = ~uint64(0)
    for place in range(len(letters)):
        matches = unmatched & places_of_letter[uint32(letters[place])]
        unmatched = (unmatched + matches) | (unmatched - matches)
    return float32(np.int32(bit_count(~unmatched)))


@inlined
def _mark_chances(
    scores: np.ndarray, own: tuple[float32, ...], own_set: uint32, others: Arrays, marks: np.ndarray
) -> None:
    """Turn cosines into scores without spelling, and mark those that it could lift enough."""
    log, length, repeats, worst = own
    logs, lengths, all_repeats, sets, worsts = others
    for at in range(len(scores)):
        cosine = scores[at]
        score = cosine - _FREQUENCY_PENALTY * abs(log - logs[at])
        shared = _count(own_set & sets[at])
        most = shared + (repeats if repeats < all_repeats[at] else all_repeats[at])
        gap = (worst if worst < worsts[at] else worsts[at]) - score
        # As `_score` has it, but without its slow division.
        needed = (gap + _SPELLING_WEIGHT * _SPELLING_THRESHOLD) * (length + lengths[at])
        marks[at] = (cosine > 0) & (
            (gap < 0) | (needed < _SPELLING_WEIGHT * (most + most) + _ROUNDING)
        )
        scores[at] = score


@kernel
def _compare(
    rows: Arrays,
    postings: Arrays,
    left: Arrays,
    right: Arrays,
    alphabet: int,
    left_heaps: Arrays,
    right_heaps: Arrays,
) -> None:
    logs, roots, lengths, sets, letters, starts = right
    heaps, places = right_heaps
    worsts = heaps[:, 0].copy()
    repeats = lengths - np.array(
        [_count(own) for own in sets]
    )  # letters without a bit of their own
    is_sampled = min(left[1].min(), roots.min()) < 1
    scores = np.zeros(len(logs), float32)
    marks = np.zeros(_STRIDE, np.uint8)
    places_of_letter = np.zeros(alphabet, uint64)
    for row in range(len(left[0])):
        heap = left_heaps[0][row]
        own_places = left_heaps[1][row]
        own_letters = left[4][left[5][row] : left[5][row + 1]]
        length = left[2][row]
        for place, letter in enumerate(own_letters):
            places_of_letter[letter] |= uint64(1) << uint64(place)
        scores[:] = 0
        add_product(scores, rows, row, postings)
        for at in range(len(scores) if is_sampled else 0):
            scores[at] *= correction(left[1][row], roots[at])
        for first in range(0, len(scores), _STRIDE):
            span = slice(first, first + _STRIDE)
            own = (left[0][row], length, length - _count(left[3][row]), heap[0])
            others = (logs[span], lengths[span], repeats[span], sets[span], worsts[span])
            marks[len(scores) - first :] = 0
            _mark_chances(scores[span], own, left[3][row], others, marks)
            for eight in range(0, _STRIDE, 8):
                bits = load_bytes(marks, eight)
                while bits:
                    at = first + eight + (lowest_bit(bits) >> 3)
                    bits &= bits - uint64(1)
                    common = _common_letters(places_of_letter, letters[starts[at] : starts[at + 1]])
                    score = _score(scores[at], common, length + lengths[at])
                    if score > heap[0]:
                        replace_worst(heap, own_places, score, np.int32(at))
                    if score > worsts[at]:
                        replace_worst(heaps[at], places[at], score, np.int32(row))
                        worsts[at] = heaps[at, 0]
        for letter in own_letters:
            places_of_letter[letter] = 0
