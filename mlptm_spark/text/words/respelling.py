"""The ways in which people type one word of a script or a language, brought to the standard one."""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import regex

from mlptm_spark.text.patterns import Pattern


class Respelling(NamedTuple):
    trigger: Any  # a pattern of one character, without which nothing is replaced
    pattern: Any
    replacement: str | Callable[[Any], str]

    @classmethod
    def of(cls, trigger: str, replacement: str | Callable[[Any], str], pattern: str = "") -> Self:
        """Without a pattern, the trigger itself is replaced."""
        compiled = Pattern(pattern or trigger, regex.VERSION1)
        return cls(Pattern(trigger, regex.VERSION1), compiled, replacement)

    def apply(self, text: str, alphabet: str) -> str:
        """`alphabet` holds every character of the text."""
        if not self.trigger.search(alphabet):
            return text
        return str(self.pattern.sub(self.replacement, text))


def _letters(typed: str, standard: str) -> Respelling:
    table = dict(zip(typed, standard, strict=True))
    return Respelling.of(f"[{typed}]", lambda letter: table[letter[0]])


def _move_tone(vowels: Any) -> str:
    """From one of two Vietnamese vowels to the other."""
    letters = unicodedata.normalize("NFD", vowels[0])
    return unicodedata.normalize("NFC", letters[0] + letters[2] + letters[1])


_SERBIAN_LATIN = str.maketrans(
    dict(zip("абвгдђежзијклмнопрстћуфхцчш", "abvgdđežzijklmnoprstćufhcčš", strict=True))
    | {"љ": "lj", "њ": "nj", "џ": "dž"}
)
# Each Cyrillic letter has one Latin spelling. The reverse does not hold.
_ONE_SERBIAN_SCRIPT = Respelling.of(
    r"\p{Cyrillic}", lambda letters: letters[0].translate(_SERBIAN_LATIN), r"\p{Cyrillic}++"
)
_APOSTROPHE_LETTER = "\N{MODIFIER LETTER APOSTROPHE}"  # which counts as a letter
_NOT_CLOSING_A_QUOTE = r"(?<!(?<!\p{L})['‘][\p{L}\u05f3]{1,30}.)"
_HEBREW = "[א-ת]"
_GERESH = "\N{HEBREW PUNCTUATION GERESH}"
_GERSHAYIM = "\N{HEBREW PUNCTUATION GERSHAYIM}"
_HEBREW_PREFIXES = r"(?<!\p{L})[ובכלמשה]{1,3}"
_JOINER = r"[\u200c\u200d]"
_JOINING_SCRIPTS = r"[\u0600-\u0dff\u1800-\u18af]"  # from Arabic to Sinhala, and Mongolian
_UZBEK_APOSTROPHE = "['‘’‛`′ʻʼʽʹ]"

_HEBREW_POINTS = Respelling.of(r"[\p{Mn}&&\p{Hebrew}]", "")
# Hamza and madda are spelling, and stay.
_ARABIC_VOWELS = Respelling.of(r"[\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed]", "")
# In these languages the marks are part of the spelling.
_EXEMPT = {"yi": _HEBREW_POINTS, "ks": _ARABIC_VOWELS}

_BY_SCRIPT = (
    Respelling.of(r"\u0301", "", r"\u0301(?<=\p{Cyrillic}.)"),  # stress
    Respelling.of(r"\u0640", ""),  # the stroke that stretches an Arabic word
    _ARABIC_VOWELS,
    _letters("ٱ", "ا"),
    Respelling.of(_JOINER, r"\1", rf"(?:(?<={_JOINING_SCRIPTS})({_JOINER})|{_JOINER}){_JOINER}*+"),
    Respelling.of("σ", "ς", r"σ(?![\p{L}\p{M}])(?<=[\p{L}\p{M}].)"),
    _HEBREW_POINTS,
    # Both marks become what keyboards type for them, and are restored where they are spelling.
    _letters(_GERESH + _GERSHAYIM, "'\""),
    # A quotation may open after a prefix, but an acronym has one letter after its mark.
    Respelling.of(
        _HEBREW,
        _GERSHAYIM,
        rf"""(?<={_HEBREW})(?:(?<!{_HEBREW_PREFIXES})|(?=(?:''|.){_HEBREW}(?!{_HEBREW})))"""
        rf"""(?:["“”]|'')(?={_HEBREW})""",
    ),
    Respelling.of(
        _HEBREW,
        _GERESH,
        rf"['’`](?<={_HEBREW}.)(?<!{_HEBREW_PREFIXES}.)(?={_HEBREW})"
        rf"|['’`](?<=[א-ת\u05f3][גזצץ].){_NOT_CLOSING_A_QUOTE}",
    ),
)

_OF_LANGUAGES = (
    ("en fr it ca", _letters(_APOSTROPHE_LETTER, "'")),
    ("uk be", Respelling.of("['’`]", _APOSTROPHE_LETTER, r"['’`](?<=\p{L}.)(?=\p{L})")),
    # The ending of a name.
    ("tr az", Respelling.of("['’]", "", r"['’](?<=[\p{L}\p{N}].)\p{L}+")),
    ("tr az", _letters("ș", "ş")),
    ("ca", Respelling.of("·", "", "·(?<=l.)(?=l)")),
    ("ro mo", _letters("şţ", "șț")),
    # A turned comma makes new letters of o and g. After any other, the sign is a glottal stop.
    (
        "uz",
        Respelling.of(
            _UZBEK_APOSTROPHE,
            "ʻ",
            rf"{_UZBEK_APOSTROPHE}(?<=[og].)(?:(?=\p{{L}})|{_NOT_CLOSING_A_QUOTE})",
        ),
    ),
    (
        "uz",
        Respelling.of(
            _UZBEK_APOSTROPHE,
            _APOSTROPHE_LETTER,
            rf"{_UZBEK_APOSTROPHE}(?<=[a-fh-np-z].)(?=\p{{L}})",
        ),
    ),
    # The tone is on the first vowel of a final oa, oe or uy, and else on the second.
    # The u of qu is no vowel.
    (
        "vi",
        Respelling.of(
            r"\p{L}",
            _move_tone,
            r"(?:o[àáảãạèéẻẽẹ]|(?<!q)u[ỳýỷỹỵ])(?!\p{L})"
            r"|(?:[òóỏõọ][ae]|[ùúủũụ]y)(?=\p{L})|(?<=q)[ùúủũụ][ay]",
        ),
    ),
    ("ar arz ary", _letters("یک", "يك")),
    ("fa prs azb mzn glk", _letters("يىكۀ", "ییکه")),
    ("fa prs", Respelling.of(r"\u0654", "", r"\u0654(?<=ه.)")),  # the ezafe
    ("ur pnb skr", _letters("يىكهة", "ییکہۃ")),
    # Pashto tells its yehs apart at the end of a word. Elsewhere the two look alike.
    ("ps", _letters("كىگٹڈڑ", "کیګټډړ")),
    ("ps", Respelling.of("[یى]", "ي", r"ی(?=\p{L})")),
    ("ckb ku", Respelling.of(r"\u200c", "ە", r"[هە]\u200c")),
    ("ckb ku", _letters("يىكةھ", "ییکەه")),
    ("sd", _letters("ی", "ي")),
)


@cache
def respellings(language: str, rules: int) -> list[Respelling]:
    """In the order in which they apply to text in folded case."""
    own = [respelling for codes, respelling in _OF_LANGUAGES if language in codes.split()]
    if rules > 4 and language in ("sr", "sh", "bs", "cnr"):
        own.append(_ONE_SERBIAN_SCRIPT)
    return [each for each in _BY_SCRIPT if each is not _EXEMPT.get(language)] + own
