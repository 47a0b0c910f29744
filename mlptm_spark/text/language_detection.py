"""Which language a text is in, from what its row declares or from its letters."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from icu4py.locale import Locale
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mlptm_spark.text.languages import CODES_OF_NAMES, wiki_code, written_language

UNDETERMINED = "und"  # ISO 639's code

_SAMPLED_CHARACTERS = 600
# Before its text is seen, each expected language is so many times as likely as any other. A short
# text would otherwise often go to a close relative, as Spanish to Galician.
_PRIOR_ODDS = 4.0
_NO_LANGUAGE = (UNDETERMINED, "na", "nan", "nil", "unk")  # marks that are shaped like a code
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]+)*|simple")
_REGION = re.compile(r"-([a-z]{2}|\d{3})$")
_DETECTOR_CODES = {"nb": "no"}


@lru_cache(1024)
def declared_language(cell: str, expected: tuple[str, ...]) -> str | None:
    """The code for a cell such as `FR`, `fr_CA`, `fra` or `French`; None if it declares nothing.

    One of the `expected` languages is spelled as there. Any other loses its region.
    """
    typed = cell.strip().lower()
    code = wiki_code(CODES_OF_NAMES.get(typed, typed))
    if typed not in expected and (typed in _NO_LANGUAGE or not _CODE.fullmatch(code)):
        return None
    if len(code) == 3 and code.isascii() and code.isalpha():
        code = wiki_code(Locale(code).language)
    same = [lang for lang in expected if wiki_code(lang) == code]
    alike = [lang for lang in expected if written_language(lang) == written_language(code)]
    return next(iter(same + alike), _REGION.sub("", code))


def detected_language(text: str, expected: Sequence[str], only_expected: bool = False) -> str:
    """The likeliest language. One of the `expected` languages is spelled as there."""
    if not any(map(str.isalpha, sample := _middle(text))):
        return expected[0] if only_expected else UNDETERMINED
    chances = dict(_detector().rank(sample))
    favoured = {x: _PRIOR_ODDS * chances.pop(_detector_code(x), 0) for x in expected}
    candidates = favoured if only_expected else chances | favoured
    return str(max(candidates, key=candidates.__getitem__))


@lru_cache(1 << 14)
def probability_of_language(text: str, lang: str) -> float | None:
    """That the text is in this language; None if the detector does not know it."""
    if _detector_code(lang) not in _detector().labels:
        return None
    return float(dict(_detector().rank(text[:_SAMPLED_CHARACTERS]))[_detector_code(lang)])


def undetectable(languages: Sequence[str]) -> list[str]:
    """Those that the detector does not know, or cannot tell from an earlier one of them."""
    codes = list(map(_detector_code, languages))
    return [
        lang
        for place, (lang, code) in enumerate(zip(languages, codes, strict=True))
        if code not in _detector().labels or code in codes[:place]
    ]


def _middle(text: str) -> str:
    """A text often opens with names, and ends with references, in other languages."""
    start = max(0, (len(text) - _SAMPLED_CHARACTERS) // 3)
    return text[start : start + _SAMPLED_CHARACTERS]


def _detector_code(lang: str) -> str:
    code = written_language(lang)
    return _DETECTOR_CODES.get(code, code)


@cache
def _detector() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
