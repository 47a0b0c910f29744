"""Finding words by rules 2."""

import unicodedata

from mlptm_spark.text.languages.codes import named_language
from mlptm_spark.text.patterns import Pattern
from mlptm_spark.text.words.segmenting import segment

_DOTLESS_I_LANGUAGES = frozenset(("tr", "az", "crh", "gag"))
_ADDRESS = Pattern(r"https?://\S+")
# Joiners belong inside Persian and Indic words. A line break divides the texts of a batch.
WORD = Pattern(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+(?:[\u200c\u200d][\p{L}\p{M}\p{N}]++)*+|\n")
# Normalization sorts a run of marks in quadratic time. No language piles up 31.
_PILED_MARKS = Pattern(r"[\p{M}\uff9e\uff9f]{31,}")
# Stress on a Cyrillic vowel, and the stroke that stretches an Arabic word.
_ORNAMENTS = Pattern(r"\u0301(?<=\p{Cyrillic}.)|\u0640")
_APOSTROPHE = "\N{MODIFIER LETTER APOSTROPHE}"  # which counts as a letter
_RESPELLINGS = {
    lang: (Pattern(pattern), replacement)
    for languages, pattern, replacement in (
        ("fr it", _APOSTROPHE, "'"),
        ("uk be", r"(?<=\p{L})['’](?=\p{L})", _APOSTROPHE),
        ("tr az", r"(?<=[\p{L}\p{N}])['’]\p{L}+", ""),  # the ending of a name
        ("ca", "(?<=l)·(?=l)", ""),
    )
    for lang in languages.split()
}


def spaced(text: str, lang: str) -> str:
    return segment(_ADDRESS.sub(" ", fold(text, lang)), named_language(lang))


def fold(text: str, lang: str) -> str:
    if not unicodedata.is_normalized("NFKC", text):
        text = unicodedata.normalize("NFKC", _PILED_MARKS.sub("", text))
    text = text.replace("\N{SOFT HYPHEN}", "").replace("İ", "i")
    language = named_language(lang)
    if language in _DOTLESS_I_LANGUAGES:
        text = text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
    text = text.casefold()
    if "\u0301" in text or "\u0640" in text:
        text = _ORNAMENTS.sub("", text)
    if respelling := _RESPELLINGS.get(language):
        text = respelling[0].sub(respelling[1], text)
    return text
