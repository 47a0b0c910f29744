"""Which language a text is in, from what its row declares or from its letters."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from langcodes import Language

from mlptm_spark.text.html.fragments import without_html
from mlptm_spark.text.languages.codes import known_language, standard_code, written_language
from mlptm_spark.text.languages.detector import detector
from mlptm_spark.text.words.addresses import without_addresses
from mlptm_spark.text.words.mail import own_text

UNDETERMINED = "und"  # ISO 639's code

_SAMPLED_CHARACTERS = 600
# Before its text is seen, each expected language is so many times as likely as any other. A short
# text would otherwise often go to a close relative, as Spanish to Galician.
_PRIOR_ODDS = 4.0
_PRIOR_ODDS_IF_UNSURE = 100.0  # a few words fit many languages
_SURE = 0.9
_MOST_MARKUP = 500_000  # characters
# The detector mistakes the members of a family for each other, as it takes Chinese in traditional
# characters for Cantonese. The first is the usual one.
_FAMILIES = ("zh yue wuu", "en pcm", "ar arz ary", "sr hr bs", "id ms", "no nn")
_FAMILY = {code: family.split() for family in _FAMILIES for code in family.split()}
_DIALECT_WEIGHT = dict.fromkeys(("yue", "wuu", "pcm", "arz", "ary"), 0.1)
_NO_LANGUAGE = (UNDETERMINED, "na", "nan", "nil", "unk", "mul")  # marks shaped like a code
_SCRIPT_AND_REGION = re.compile(r"(-[a-z]{4})?(-[a-z]{2}|-\d{3})?$")
_DETECTOR_CODES = {"nb": "no", "sh": "sr", "cnr": "sr"}


@lru_cache(1024)
def declared_language(cell: str, expected: tuple[str, ...]) -> str | None:
    """The code for a cell such as `FR`, `fr_CA`, `fre` or `French`; None if it declares nothing.

    One of the `expected` languages is spelled as there. Any other loses its script and region.
    """
    if (typed := cell.strip().lower()) in expected:
        return typed
    if typed in _NO_LANGUAGE or not (code := known_language(typed)):
        return None
    same = [lang for lang in expected if standard_code(lang) == code]
    alike = [lang for lang in expected if written_language(lang) == written_language(code)]
    return next(iter(same + alike), _SCRIPT_AND_REGION.sub("", code))


def detected_language(
    text: str, expected: Sequence[str], only_expected: bool = False
) -> tuple[str, bool]:
    """The likeliest language of what a reader sees, and whether that is sure.

    One of the `expected` languages is spelled as there.
    """
    return detected_languages([text], expected, only_expected)[0]


def detected_languages(
    texts: Sequence[str], expected: Sequence[str], only_expected: bool = False
) -> list[tuple[str, bool]]:
    """`detected_language` for many."""
    visible = (without_html(text[:_MOST_MARKUP], ends_unseen=True) for text in texts)
    samples = [without_addresses(_middle(own_text(text))) for text in visible]
    found = zip(samples, detector().probabilities(samples), strict=True)
    return [_likeliest(x, own.tolist(), expected, only_expected) for x, own in found]


def _likeliest(
    sample: str, by_label: list[float], expected: Sequence[str], only_expected: bool
) -> tuple[str, bool]:
    if not any(map(str.isalpha, sample)):
        return expected[0] if only_expected else UNDETERMINED, False
    chances = dict(zip(detector().labels, by_label, strict=True))

    def chance(lang: str) -> tuple[float, float]:
        """That of its family, and then its own."""
        code = _detector_code(lang)
        own = chances.get(code, 0) * _DIALECT_WEIGHT.get(code, 1)
        return sum(chances.get(x, 0) for x in _FAMILY.get(code, [code])), own

    likeliest = max(relatives(max(chances, key=chances.__getitem__)), key=chance)
    is_sure = chance(likeliest)[0] >= _SURE
    if expected:
        # Of a word such as "ok" the detector says only how common each language is.
        in_latin = list(filter(_has_latin_script, expected)) if sample.isascii() else []
        favoured = max(expected if is_sure else in_latin or expected, key=chance)
        odds = _PRIOR_ODDS if is_sure else _PRIOR_ODDS_IF_UNSURE
        if only_expected or odds * chance(favoured)[0] >= chance(likeliest)[0]:
            return favoured, chance(favoured)[0] >= _SURE
    return likeliest, is_sure


def relatives(lang: str) -> list[str]:
    """The languages that the detector cannot well tell from this one, and itself."""
    return _FAMILY.get(code := _detector_code(lang), [code])


def probabilities_of_language(texts: Sequence[str], lang: str) -> np.ndarray | None:
    """That each is in this language or a relative; None if the detector does not know it."""
    labels = detector().labels
    if _detector_code(lang) not in labels:
        return None
    chances = detector().probabilities([text[:_SAMPLED_CHARACTERS] for text in texts])
    return np.asarray(chances[:, list(map(labels.index, relatives(lang)))].sum(axis=1))


def undetectable(languages: Sequence[str]) -> list[str]:
    """Those that the detector does not know, or cannot tell from an earlier one of them."""
    codes = list(map(_detector_code, languages))
    return [
        lang
        for place, (lang, code) in enumerate(zip(languages, codes, strict=True))
        if code not in detector().labels or code in codes[:place]
    ]


@cache
def _has_latin_script(lang: str) -> bool:
    return any(Language.get(code).maximize().script == "Latn" for code in relatives(lang))


def _middle(text: str) -> str:
    """A text often opens with names, and ends with references, in other languages."""
    start = max(0, (len(text) - _SAMPLED_CHARACTERS) // 3)
    return text[start : start + _SAMPLED_CHARACTERS]


@cache
def _detector_code(lang: str) -> str:
    code = written_language(lang)
    return _DETECTOR_CODES.get(code, code)
