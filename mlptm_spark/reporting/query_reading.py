"""What the page's search needs, to read a query as the model reads text."""

import unicodedata
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
from rapidfuzz.distance import Prefix

from mlptm_spark.model.presentation import Presentation
from mlptm_spark.text.tokenizer import Tokenizer

_MOST_ENDINGS = 1500
_MOST_FORMS = 60_000


def query_rules(presentation: Presentation, lang: str, word_ids: np.ndarray) -> dict[str, Any]:
    """For the words that the page knows of a language.

    - `letters`: the characters that the tokenizer folds otherwise than to their lower case.
    - `stopwords`
    - If the language is stemmed: each word's `stems`, other `forms` with their words' places, and
      pairs of `endings` that lead from a form to its stem, for the forms that the corpus lacks.
    """
    tokenizer = presentation.model.tokenizer
    words = presentation.model.vocabulary.words_of(lang).take(word_ids).to_pylist()
    rules: dict[str, Any] = {
        "letters": _letters(tokenizer, lang, set("".join(words))),
        "stopwords": sorted(tokenizer.stopwords.get(lang, ())),
    }
    if lang not in tokenizer.stemmed:
        return rules
    by_word = presentation.forms(lang)
    others = [(x, place) for place, n in enumerate(word_ids if by_word else ()) for x in by_word[n]]
    forms = dict(others[:_MOST_FORMS])
    seen = [*words, *forms]
    endings = Counter[tuple[str, str]]()
    for form, stem in zip(seen, tokenizer.stems(seen, lang), strict=True):
        same = Prefix.similarity(form, stem)
        endings[form[same:], stem[same:]] += 1
    commonest = (pair for pair, _ in endings.most_common(_MOST_ENDINGS))
    longest_first = sorted(commonest, key=lambda pair: -len(pair[0]))
    return rules | {"stems": tokenizer.stems(words, lang), "forms": forms, "endings": longest_first}


def _letters(tokenizer: Tokenizer, lang: str, alphabet: set[str]) -> dict[str, str]:
    if tokenizer.kind == "whitespace":
        return {}
    pairs = zip(_characters(), tokenizer.folded(_characters(), lang), strict=True)
    return {x: folded for x, folded in pairs if folded != x.lower() and alphabet.issuperset(folded)}


@cache
def _characters() -> list[str]:
    """The letters, marks and invisible characters that a query may have after NFKC."""
    return [
        character
        for character in map(chr, range(0x41, 0xFFFF))
        if unicodedata.category(character) in ("Lu", "Ll", "Lo", "Lm", "Mn", "Cf")
        and unicodedata.is_normalized("NFKC", character)
    ]
