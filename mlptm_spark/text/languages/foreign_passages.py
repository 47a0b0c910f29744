"""Finding the passages that are in another language than their document.

Function words pick the suspects quickly, and the language detector judges only those. For a
language of another script, it is enough that a passage has only Latin letters. Names stay.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.text.languages.codes import written_language
from mlptm_spark.text.languages.detection import probability_of_language
from mlptm_spark.text.languages.stopwords import listed_languages
from mlptm_spark.text.words.analysers import LEFT_OUT
from mlptm_spark.text.words.folding import WORD
from mlptm_spark.text.words.tokenizer import SplitTexts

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
    split: SplitTexts,
    lang: str,
    function_words: Mapping[str, frozenset[str]],
    expected: frozenset[str],
) -> np.ndarray:
    """bool (passages,). `split` has their words, and `function_words` is by written language.

    One function word of an `expected` language makes a suspect. It takes two of any other.
    """
    language = written_language(lang)
    own = function_words.get(language, frozenset()) | {LEFT_OUT}
    others = {x: words - own for x, words in function_words.items() if x != language}
    shared = (function_words.get(x, ()) for x in expected - {language})
    counts = _counts(split, [own.difference(*shared), *others.values()])
    foreign = counts[:, 1:]
    foreign[:, [x not in expected for x in others]] -= 1
    most = foreign.max(axis=1, initial=0)
    is_foreign = most > _OWN_WEIGHT * counts[:, 0]
    lengths = np.diff(split.starts)
    is_latin = np.zeros_like(is_foreign)
    if language in listed_languages() and not any(map(str.isascii, own)):  # of another script
        is_other = ~np.array([word.isascii() for word in split.words], bool)
        others_before = np.r_[0, np.cumsum(is_other[split.codes])]
        is_latin = np.diff(others_before[split.starts]) == 0
        is_latin &= is_foreign | (lengths >= _LEAST_LATIN_WORDS)
    is_foreign |= is_latin
    suspects = np.flatnonzero(is_foreign)
    every = frozenset().union(*function_words.values())
    for row, text in zip(suspects, passages.take(suspects).to_pylist(), strict=True):
        if _is_name(text, every):
            is_foreign[row] = False
        elif is_latin[row]:
            continue
        elif (probability := probability_of_language(text, lang)) is None:
            is_foreign[row] = most[row] >= max(_SURE_COUNT, _SURE_SHARE * lengths[row])
        else:
            is_foreign[row] = probability < _MOST_OWN_PROBABILITY
    return np.asarray(is_foreign)


def _counts(split: SplitTexts, lists: list[frozenset[str]]) -> np.ndarray:
    """(texts, lists): how many of a text's tokens each list has."""
    code_of_word = dict(zip(split.words, range(len(split.words)), strict=True))
    cells = [
        (code_of_word[word], place)
        for place, words in enumerate(lists)
        for word in words
        if word in code_of_word
    ]
    codes, places = np.array(cells, np.int32).reshape(-1, 2).T
    shape = (len(split.words), len(lists))
    membership = csr_array((np.ones(len(codes), np.int32), (codes, places)), shape=shape)
    tokens = (np.ones(len(split.codes), np.int32), split.codes, split.starts)
    texts = csr_array(tokens, shape=(len(split.starts) - 1, len(split.words)))
    return np.asarray((texts @ membership).toarray())


def _is_name(text: str, function_words: frozenset[str]) -> bool:
    """Whether every word but the function words has a capital, or starts with a digit."""
    return all(
        word != word.lower() or word[0].isdigit() or len(word) == 1 or word in function_words
        for word in WORD.findall(text)
    )
