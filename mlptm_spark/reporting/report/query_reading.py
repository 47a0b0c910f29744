"""What the page's search needs, to read a query as the model reads text."""

import unicodedata
from collections import Counter, defaultdict
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from rapidfuzz.distance import Prefix

from mlptm_spark.model.presentation import Presentation
from mlptm_spark.text.masking import masked_words
from mlptm_spark.text.words.tokenizer import Tokenizer

_MOST_ENDINGS = 1500
_MOST_FORMS = 60_000
_EXAMINED_WORDS = 20_000  # the commonest, for their endings
_ENOUGH_WORDS = 2000
_TRIED_LETTERS = 40
_TRIED_STEMS = 30
_SHORT_ROOTS = 0.05  # the share of the roots seen with an ending that count as too short for it
_LONG_ROOT = 4  # letters, which are enough before any ending


def query_rules(
    presentation: Presentation, lang: str, word_ids: np.ndarray, too_common: list[str]
) -> dict[str, Any]:
    """For the words that the page knows of a language.

    - `letters`: the characters that the tokenizer folds otherwise than to their lower case.
    - `stopwords`, and whether the language `is_analysed`, `is_stemmed` and `has_compounds`.
    - `too_common`: the words that `prepare` dropped as that. Their places follow the others'.
    - If the language has a stemmer, whether or not the model uses it: each word's stem in `stems`,
      as the number of letters to cut off if that makes it; other `forms` with their words'
      places; and for the forms that the corpus lacks, `endings`: each with what the stem has in
      its place, and the shortest root that it may follow.
    """
    tokenizer = presentation.model.tokenizer
    words = masked_words(presentation.model.vocabulary.words_of(lang).take(word_ids)).to_pylist()
    words += too_common
    rules: dict[str, Any] = {
        "letters": _letters(tokenizer, lang, set("".join(words))),
        "is_analysed": lang in tokenizer.analysed,
        "is_stemmed": lang in tokenizer.stemmed,
        "has_compounds": lang in tokenizer.compounds,
        "stopwords": sorted(tokenizer.stopwords.get(lang, ())),
        "too_common": too_common,
    }
    stemming = Tokenizer.create("whitespace", {lang: ()}, stem=True, rules=tokenizer.rules)
    if not stemming.stemmed:
        return rules
    by_word = presentation.forms(lang) if lang in tokenizer.stemmed else []
    others = [(x, place) for place, n in enumerate(word_ids if by_word else ()) for x in by_word[n]]
    forms = dict(others[:_MOST_FORMS])
    stems = stemming.stems(words, lang)
    seen = words[:_EXAMINED_WORDS] + list(forms)
    # Without stemming, a large vocabulary has the forms of its words, and so shows their endings.
    tries_out = lang in tokenizer.stemmed or len(words) < _ENOUGH_WORDS
    endings = _endings(
        stemming, lang, seen + (_tried(seen, stems) if tries_out else []), set(stems)
    )
    cuts = [len(x) - len(y) if x.startswith(y) else y for x, y in zip(words, stems, strict=True)]
    return rules | {"stems": cuts, "forms": forms, "endings": endings}


def _tried(forms: list[str], stems: list[str]) -> list[str]:
    """Some stems with every short ending, since a small vocabulary lacks many."""
    letters = [x for x, _ in Counter("".join(forms)).most_common(_TRIED_LETTERS)]
    short = ["", *letters, *map("".join, product(letters, repeat=2))]
    alphabetic = [stem for stem in stems if stem.isalpha()]  # a code such as x86 takes no ending
    return [stem + ending for stem in alphabetic[:_TRIED_STEMS] for ending in short]


def _endings(
    tokenizer: Tokenizer, lang: str, forms: list[str], known: set[str]
) -> list[tuple[str, str, int]]:
    """Of the forms whose stems are `known`, the longest first."""
    roots = defaultdict(list)
    for form, stem in zip(forms, tokenizer.stems(forms, lang), strict=True):
        if stem in known:
            same = Prefix.similarity(form, stem)
            roots[form[same:], stem[same:]].append(same)
    commonest = sorted(roots, key=lambda pair: -len(roots[pair]))[:_MOST_ENDINGS]
    longest_first = sorted(commonest, key=lambda pair: -len(pair[0]))
    return [(*pair, _shortest_root(*pair, roots[pair])) for pair in longest_first]


def _shortest_root(ending: str, replacement: str, root_lengths: list[int]) -> int:
    """Few roots are as short as the shortest, and most words so short would keep the ending."""
    if replacement or not ending:  # the word does not shrink to a mere root
        return 1
    return min(int(np.quantile(root_lengths, _SHORT_ROOTS)), _LONG_ROOT)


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
