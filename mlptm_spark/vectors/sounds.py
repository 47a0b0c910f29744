"""Words that sound alike in different scripts, as names and loanwords do: トランプ, Трамп, Trump.

A word's *sound* is its spelling in Latin letters, with one letter for those that scripts confuse.
Its *skeleton* is the sound's consonants.
"""

import re
import unicodedata
from collections import Counter

import pyarrow as pa
import regex
from anyascii import anyascii

_SOUND_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[^a-z]|gh(?![aeiouy])", ""),
        (r"ph", "f"),
        (r"t?[cs]h|sch|t[szh]|d?j|zh?|[cg](?=[eiy])|t(?=ion)", "s"),
        (r"x", "ks"),
        (r"m(?=[bpv])", "n"),
        (r"(?<=[aeiouy])r+(?![aeiouyr])|h", ""),  # many accents have no r after a vowel
    )
]
_CONFUSED_LETTERS = str.maketrans("cqvlyw", "kkbriu")
_REPEATED_CONSONANT = re.compile(r"([^aeiou])\1+")
_WITHOUT_VOWELS = str.maketrans("", "", "aeiou")
_SHORTEST_SKELETON = 2
_SCRIPT_SAMPLE = 200  # the commonest words, which tell a language's script
# Han writes meanings, and Hiragana writes no foreign words.
_NOT_BY_SOUND = regex.compile(r"[\p{Han}\p{Hiragana}\d]")


def sound(word: str) -> str:
    """Empty for a word that is not written by sound."""
    if _NOT_BY_SOUND.search(word):
        return ""
    found = anyascii(unicodedata.normalize("NFC", word)).lower()
    for pattern, replacement in _SOUND_RULES:
        found = pattern.sub(replacement, found)
    return _REPEATED_CONSONANT.sub(r"\1", found.translate(_CONFUSED_LETTERS))


def skeleton(of_sound: str) -> str:
    """Empty for a sound with too few consonants to tell."""
    consonants = of_sound.translate(_WITHOUT_VOWELS)
    return consonants if len(consonants) >= _SHORTEST_SKELETON else ""


def script(word: str) -> str:
    """The first word of its first letter's name in Unicode, such as LATIN or KATAKANA."""
    return unicodedata.name(word[:1] or " ", "").partition(" ")[0]


def usual_script(words: pa.Array) -> str:
    """Of a language's words, which come commonest first."""
    return Counter(map(script, words[:_SCRIPT_SAMPLE].to_pylist())).most_common(1)[0][0]
