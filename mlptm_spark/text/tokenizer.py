"""Prose to words. Corpora and models store their tokenizer, so new text is read as the old was."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any, Self

import regex

# Stored with every tokenizer. Changed rules get a new number, and these stay for stored models.
RULES = 1
WITHOUT_SPACES = frozenset("zh ja th lo km my bo dz yue wuu gan lzh".split())

_LONGEST_WORD = 50
_DOTLESS_I_LANGUAGES = frozenset(("tr", "az", "crh", "gag"))
_ADDRESS = regex.compile(r"https?://\S+")
# Joiners belong inside Persian and Indic words.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+(?:[\u200c\u200d][\p{L}\p{M}\p{N}]++)*+")
# Normalization sorts a run of marks in quadratic time. No language piles up 31.
_PILED_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{31,}")
_FIRST_SYLLABIC = "\u2e80"  # from here on (Han, kana, Hangul) one character can be a word


@dataclass(frozen=True)
class Tokenizer:
    kind: str
    stopwords: Mapping[str, frozenset[str]]
    keeps_numbers: bool = False  # no topic has them, but two texts may share them

    @classmethod
    def create(cls, kind: str, stopwords: Mapping[str, Iterable[str]]) -> Self:
        split = str.split if kind == "whitespace" else _WORD.findall  # peut-être is two words
        folded = {
            lang: frozenset(split(_fold(" ".join(words), lang)))
            for lang, words in stopwords.items()
        }
        return cls(kind, folded)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        lists = record["stopwords"].items()
        return cls(record["kind"], {lang: frozenset(words.split()) for lang, words in lists})

    def record(self) -> dict[str, Any]:
        lists = {lang: " ".join(sorted(words)) for lang, words in sorted(self.stopwords.items())}
        return {"kind": self.kind, "rules": RULES, "stopwords": lists}

    def spelling(self, word: str, lang: str) -> str:
        """A word as the vocabulary would have it."""
        return word if self.kind == "whitespace" else _fold(word, lang)

    def words(self, text: str, lang: str) -> tuple[list[str], int]:
        """The words to keep, in reading order, and how many others were left out."""
        stopwords = self.stopwords.get(lang, frozenset())
        if self.kind == "whitespace":
            found = text.split()
            kept = [w for w in found if _fold(w, lang) not in stopwords] if stopwords else found
        else:
            found = _WORD.findall(_ADDRESS.sub(" ", _fold(text, lang)))
            kept = [
                word
                for word in found
                if word not in stopwords
                and (1 < len(word) <= _LONGEST_WORD or (len(word) == 1 and word >= _FIRST_SYLLABIC))
                and (self.keeps_numbers or not word.isdecimal())
            ]
        return kept, len(found) - len(kept)


def _fold(text: str, lang: str) -> str:
    if not unicodedata.is_normalized("NFKC", text):
        text = unicodedata.normalize("NFKC", _PILED_MARKS.sub("", text))
    text = text.replace("\N{SOFT HYPHEN}", "").replace("İ", "i")
    if lang in _DOTLESS_I_LANGUAGES:
        text = text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
    return text.casefold()


def parse_stopwords(text: str) -> list[str]:
    """Words between spaces, commas, semicolons or line breaks; `#` starts a comment."""
    words: list[str] = regex.findall(r'[^\s,;"]+', regex.sub(r"#.*", "", text))
    return words


def default_stopwords(lang: str) -> list[str]:
    """The bundled list, or none for a language that has no list."""
    path = resources.files(__package__) / "stopwords" / f"{lang}.txt"
    return parse_stopwords(path.read_text("utf-8")) if path.is_file() else []
