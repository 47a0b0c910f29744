"""Finding the passages that are in another language than their document.

Function words pick the suspects quickly, and the language detector judges only those. For a
language of another script, it is enough that a passage has only Latin letters. Names stay.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.strings.tokens import Tokens
from mlptm_spark.text.languages.codes import written_language
from mlptm_spark.text.languages.detection import probabilities_of_language
from mlptm_spark.text.languages.stopwords import listed_languages
from mlptm_spark.text.words.analysers import LEFT_OUT
from mlptm_spark.text.words.folding import WORD

# One of the document's own function words outweighs so many of another language, which a title
# such as The Lord of the Rings brings along.
_OWN_WEIGHT = 4
_MOST_OWN_PROBABILITY = 0.02
# If the detector does not know the document's language, function words must decide alone.
_SURE_COUNT = 3
_SURE_SHARE = 0.3
_LEAST_LATIN_WORDS = 3  # fewer may be a name, such as Canis lupus


def foreign_mask(
    passages: pa.Array,
    split: Tokens,
    lang: str,
    function_words: Mapping[str, frozenset[str]],
    expected: frozenset[str],
) -> np.ndarray:
    """bool (passages,). `split` has their words, and `function_words` is by written language.

    One function word of an `expected` language makes a suspect. It takes two of any other.
    """
    language = written_language(lang)
    lists = _lists(language, tuple(function_words.items()), expected)
    places = np.array(pc.index_in(split.words, lists.words).fill_null(-1))
    listed = split.renumbered(places, lists.words)
    own, most = _counts(listed.codes, listed.starts, lists.has_word, lists.handicaps)
    is_foreign = most > _OWN_WEIGHT * own
    lengths = split.lengths
    is_latin = np.zeros_like(is_foreign)
    if lists.has_other_script:
        is_latin = split.where(~np.asarray(pc.string_is_ascii(split.words))).lengths == 0
        is_latin &= is_foreign | (lengths >= _LEAST_LATIN_WORDS)
    is_foreign |= is_latin
    suspects = np.flatnonzero(is_foreign)
    texts = passages.take(suspects).to_pylist()
    is_name = np.array([_is_name(text, lists.every) for text in texts], bool)
    is_foreign[suspects[is_name]] = False
    is_open = ~is_name & ~is_latin[suspects]
    rows = suspects[is_open]
    if len(rows):
        probabilities = probabilities_of_language([*compress(texts, is_open)], lang)
        if probabilities is None:
            is_foreign[rows] = most[rows] >= np.maximum(_SURE_COUNT, _SURE_SHARE * lengths[rows])
        else:
            is_foreign[rows] = probabilities < _MOST_OWN_PROBABILITY
    return np.asarray(is_foreign)


class _Lists(NamedTuple):
    """The function words as one language sees them. The first list is its own."""

    words: pa.Array
    has_word: np.ndarray  # int32 (words, lists)
    handicaps: np.ndarray  # int32 (lists,): tokens that do not count
    every: frozenset[str]
    has_other_script: bool  # than Latin


@lru_cache(64)
def _lists(
    language: str, entries: tuple[tuple[str, frozenset[str]], ...], expected: frozenset[str]
) -> _Lists:
    function_words = dict(entries)
    own = function_words.get(language, frozenset()) | {LEFT_OUT}
    others = {x: words - own for x, words in function_words.items() if x != language}
    shared = (function_words.get(x, ()) for x in expected - {language})
    lists = [own.difference(*shared), *others.values()]
    places = {word: place for place, word in enumerate(frozenset().union(*lists))}
    has_word = np.zeros((len(places), len(lists)), np.int32)
    for number, words in enumerate(lists):
        has_word[[places[word] for word in words], number] = 1
    return _Lists(
        pa.array(list(places), pa.string()),
        has_word,
        np.array([0, *(x not in expected for x in others)], np.int32),
        frozenset().union(*function_words.values()),
        language in listed_languages() and not any(map(str.isascii, own)),
    )


@kernel
def _counts(
    codes: np.ndarray, starts: np.ndarray, has_word: np.ndarray, handicaps: np.ndarray
) -> np.ndarray:
    """(2, texts): the tokens that the first list has, and the most that another has."""
    counts = np.zeros((2, len(starts) - 1), np.int32)
    sums = np.empty_like(handicaps)
    for text in range(len(starts) - 1):
        for number in range(len(sums)):
            sums[number] = -handicaps[number]
        for code in codes[starts[text] : starts[text + 1]]:
            for number in range(len(sums)):
                sums[number] += has_word[np.uint32(code), number]
        most = 0
        for number in range(1, len(sums)):
            most = max(most, sums[number])
        counts[0, text] = sums[0]
        counts[1, text] = most
    return counts


def _is_name(text: str, function_words: frozenset[str]) -> bool:
    """Whether every word but the function words has a capital, or starts with a digit."""
    return all(
        word != word.lower() or word[0].isdigit() or len(word) == 1 or word in function_words
        for word in WORD.findall(text)
    )
