"""Prose to words. Corpora and models store their tokenizer, so new text is read as the old was."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from itertools import compress
from string import ascii_lowercase
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import Stemmer

from mlptm_spark.errors import InputError
from mlptm_spark.text.earlier_rules import words as earlier
from mlptm_spark.text.languages.codes import named_language, written_language
from mlptm_spark.text.words import analysers
from mlptm_spark.text.words.cleaning import clean, clean_all
from mlptm_spark.text.words.folding import WORD, WORD_OR_SIGNED, fold
from mlptm_spark.text.words.segmenting import CHINESE, dictionary_spelling, segment

# The newest version number of the rules, which is stored with every tokenizer. Changed rules get a
# new number, and the old ones stay for stored models.
RULES = 5
OLDEST_RULES = 2

_LONGEST_WORD = 50
_SPACED = re.compile(r"\S+|\n")
# The code point from which a single character can be a word, as in Han and Hangul.
_FIRST_SYLLABIC = "\u3100"
# A letter that is no name: one beside an apostrophe, or a vowel that is a word of many languages.
_NAMELESS_LETTER = regex.compile(
    r"(?<![\p{L}\p{M}\p{N}])(?:[a-zA-Z](?=['’]\p{L})|(?:(?<=[\p{L}\p{N}]['’])[a-zA-Z]|[aeiouyI])"
    r"(?![\p{L}\p{M}\p{N}+#]))"
)


class SplitTexts(NamedTuple):
    """All words of some texts, stop words and numbers too."""

    words: list[str]  # distinct
    codes: np.ndarray  # (tokens,): places in `words`
    starts: np.ndarray  # (texts + 1,): each text's first token


class TokenizedTexts(NamedTuple):
    words: pa.Array  # joined by spaces
    lengths: np.ndarray
    left_out: np.ndarray
    # The `words` in each line of a text. A line counts if it has at least a stop word or a number.
    line_lengths: pa.ListArray


@dataclass(frozen=True)
class Tokenizer:
    kind: str  # `--tokenizer`: auto or whitespace
    stopwords: Mapping[str, frozenset[str]]
    stemmed: frozenset[str] = frozenset()  # languages
    rules: int = RULES
    libraries: Mapping[str, str] = field(default_factory=dict, compare=False)  # their versions
    # By language and stem, the vocabulary's word: the stem's *known form*.
    word_of_stem: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    keeps_numbers: bool = False  # numbers are useless for topics, but help to match texts
    keeps_letters: bool = False  # and so are names of one letter, such as R, which people seek
    analysed: frozenset[str] = frozenset()  # languages whose words an analyser finds
    # Those of `stopwords` that came from the corpus.
    found_stopwords: Mapping[str, frozenset[str]] = field(default_factory=dict, compare=False)

    @classmethod
    def create(
        cls,
        kind: str,
        stopwords: Mapping[str, Iterable[str]],
        stem: bool = False,
        rules: int = RULES,
        analysed: frozenset[str] = frozenset(),
    ) -> Self:
        """`stopwords` has an entry for each language."""
        plain = cls(kind, {}, rules=rules)
        folded = {lang: plain._folded_list(words, lang) for lang, words in stopwords.items()}
        stemmed = frozenset(lang for lang in stopwords if stem and _stemmer(plain.language(lang)))
        names = ["PyStemmer"] if stemmed else []
        if kind == "auto":
            chinese = CHINESE.intersection(map(plain.language, stopwords))
            names += ["unicodedata", "regex", "icu4py", *(("rjieba", "opencc") if chinese else ())]
            names += ["lxml"] if rules > 2 else []
            names += ["markdown-it-py", "quotequail"] if rules > 4 else []
            names += [x for lang in analysed for x in analysers.packages(plain.language(lang))]
        versions = {name: _version(name) for name in sorted(names)}
        return cls(kind, folded, stemmed, rules, versions, analysed=analysed)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        if record["rules"] > RULES:
            raise InputError(
                f"this corpus or model reads text by tokenizer rules {record['rules']}, and this "
                f"version of mlptm-spark knows them only up to {RULES}. Upgrade mlptm-spark."
            )
        if record["rules"] < OLDEST_RULES:
            raise InputError(
                f"this corpus or model reads text by tokenizer rules {record['rules']}, which no "
                "release had. Prepare and train it again."
            )
        lists = {lang: frozenset(words.split()) for lang, words in record["stopwords"].items()}
        stemmed = frozenset(record.get("stemmed", ()))
        plain = cls(record["kind"], lists, stemmed, record["rules"], record.get("libraries", {}))
        found = {
            x: frozenset(words.split()) for x, words in record.get("found_stopwords", {}).items()
        }
        return replace(plain, analysed=frozenset(record.get("analysed", ())), found_stopwords=found)

    def record(self) -> dict[str, Any]:
        lists = {lang: " ".join(sorted(words)) for lang, words in sorted(self.stopwords.items())}
        record = {"kind": self.kind, "rules": self.rules, "stopwords": lists}
        later = {
            "stemmed": sorted(self.stemmed),
            "analysed": sorted(self.analysed),
            "found_stopwords": {
                x: " ".join(sorted(own)) for x, own in self.found_stopwords.items()
            },
            "libraries": dict(self.libraries),
        }
        return record | {name: value for name, value in later.items() if value}

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(sorted(self.stopwords))

    @property
    def judges_passages(self) -> bool:
        """Whether `prepare` drops boilerplate and foreign passages, and keeps excerpts."""
        return self.kind == "auto" and self.rules > 3

    def as_configured(self) -> Self:
        """Without the stop words that its corpus showed."""
        found = self.found_stopwords
        return replace(
            self, stopwords={x: own - found.get(x, set()) for x, own in self.stopwords.items()}
        )

    def for_searching(self) -> Self:
        return replace(self, keeps_numbers=True, keeps_letters=self._cleans)

    def language(self, lang: str) -> str:
        """The one whose spelling rules apply."""
        return written_language(lang) if self.rules > 4 else named_language(lang)

    def changed_libraries(self) -> list[str]:
        return [
            f"{name} {_version(name)}, not {version}"
            for name, version in self.libraries.items()
            if _version(name) != version
        ]

    def with_known_forms(self, vocabulary: Callable[[str], pa.Array]) -> Self:
        """With stemming, a word is then read as the vocabulary's word of the same stem."""
        known = {lang: vocabulary(lang).to_pylist() for lang in self.stemmed}
        forms = {x: dict(zip(self.stems(own, x), own, strict=True)) for x, own in known.items()}
        return replace(self, word_of_stem=forms)

    def stems(self, words: list[str], lang: str) -> list[str]:
        if lang not in self.stemmed:
            return words
        return list(_stemmer(self.language(lang)).stemWords(words))

    def known_forms(self, words: list[str], lang: str) -> list[str]:
        if lang not in self.word_of_stem:
            return words
        return list(map(self.word_of_stem[lang].get, self.stems(words, lang), words))

    def folded(self, words: list[str], lang: str) -> list[str]:
        """Single words as the text's would be folded, but neither divided nor stemmed."""
        if self.kind == "whitespace" or not words:
            return words
        text = self._fold("\n".join(words), lang)
        text = dictionary_spelling(text, self.language(lang))
        return [word.strip() for word in text.split("\n")]

    def spelling(self, word: str, lang: str) -> str:
        """A word as the vocabulary would have it."""
        if self.kind == "auto":
            word = self._fold(word, lang)
            if self.rules > 2:
                word = word.strip()  # a symbol leaves a space
            parts = segment(word, self.language(lang), lang in self.analysed).split()
            parts = [part for part in parts if part != analysers.LEFT_OUT]
            if len(parts) == 1:
                word = parts[0]
        return self.known_forms([word], lang)[0]

    def tokenize(self, text: str, lang: str) -> tuple[list[str], int]:
        """The words to keep, in reading order, and how many others were left out."""
        if self._cleans:
            text = clean(text, self.rules)
        found = self._find_words(text.replace("\n", " "), lang)
        kept = list(compress(found, self._keep_mask(found, lang)))
        return self.known_forms(kept, lang), len(found) - len(kept)

    def tokenize_batch(self, texts: pa.Array, lang: str) -> TokenizedTexts:
        """`tokenize` for many texts."""
        lines = pc.split_pattern(clean_all(texts, self.rules) if self._cleans else texts, "\n")
        split = self.split_batch(lines.flatten(), lang)
        filled = np.flatnonzero(np.diff(split.starts))
        first_lines = np.searchsorted(filled, np.asarray(lines.offsets))
        starts = np.r_[split.starts[filled], len(split.codes)]
        return self.kept_words(split._replace(starts=starts), first_lines, lang)

    def split_batch(self, texts: pa.Array, lang: str) -> SplitTexts:
        """Of texts that need no `clean`. Each distinct chunk between spaces is read only once."""
        chunks = pc.ascii_split_whitespace(texts)
        distinct = chunks.flatten().dictionary_encode()
        # ASCII needs little folding, so it is read apart from the rest.
        is_ascii = np.asarray(pc.string_is_ascii(distinct.dictionary))
        found = ["\n"]  # so that a line break has the code 0
        for part in (is_ascii, ~is_ascii):
            lines = distinct.dictionary.filter(part).to_pylist()
            found += self._find_words("\n".join([*lines, ""]), lang)
        places = np.where(is_ascii, np.cumsum(is_ascii), is_ascii.sum() + np.cumsum(~is_ascii)) - 1
        encoded = pa.array(found, pa.string()).dictionary_encode()
        codes = np.asarray(encoded.indices)
        breaks = np.flatnonzero(codes == 0)
        firsts = (breaks - np.arange(len(breaks))).astype(np.int32)
        by_chunk = pa.ListArray.from_arrays(firsts, codes[codes > 0] - 1)
        tokens = by_chunk.take(places).take(distinct.indices)
        starts = np.asarray(tokens.offsets)[np.asarray(chunks.offsets)]
        return SplitTexts(encoded.dictionary[1:].to_pylist(), np.asarray(tokens.flatten()), starts)

    def kept_words(self, lines: SplitTexts, first_lines: np.ndarray, lang: str) -> TokenizedTexts:
        """`first_lines` (texts + 1,) says which of the `lines` make up each text."""
        kept = np.flatnonzero(np.array(self._keep_mask(lines.words, lang), bool)[lines.codes])
        line_starts = np.searchsorted(kept, lines.starts).astype(np.int32)
        starts = line_starts[first_lines]
        words = pa.array(self.known_forms(lines.words, lang), pa.string()).take(lines.codes[kept])
        return TokenizedTexts(
            _join(starts, words),
            np.diff(starts),
            np.diff(lines.starts[first_lines] - starts),
            pa.ListArray.from_arrays(first_lines.astype(np.int32), np.diff(line_starts)),
        )

    @property
    def _cleans(self) -> bool:
        return self.kind == "auto" and self.rules > 2

    def _folded_list(self, words: Iterable[str], lang: str) -> frozenset[str]:
        """Divided like the text, where peut-être is two words."""
        text = self._fold(" ".join(words), lang)
        if self.kind == "whitespace":
            return frozenset(text.split())
        if self.rules < 3:
            return frozenset(earlier.WORD.findall(text))
        return frozenset(WORD.findall(dictionary_spelling(text, self.language(lang))))

    def _find_words(self, text: str, lang: str) -> list[str]:
        if self.kind == "whitespace":
            return _SPACED.findall(text)
        if self.rules < 3:
            return earlier.find_words(text, lang)
        language = self.language(lang)
        if self.keeps_letters:
            text = _NAMELESS_LETTER.sub(analysers.LEFT_OUT, text)
        folded = fold(text, language, self.rules, drop_addresses=True)
        word = WORD_OR_SIGNED if self.rules > 4 or self.keeps_letters else WORD
        return list(word.findall(segment(folded, language, lang in self.analysed)))

    def _keep_mask(self, words: list[str], lang: str) -> list[bool]:
        stopwords = self.stopwords.get(lang, frozenset())
        if self.kind == "whitespace":
            return [not stopwords or self._fold(word, lang) not in stopwords for word in words]
        letters = ascii_lowercase if self.keeps_letters else ""
        return [
            word not in stopwords
            and (
                1 < len(word) <= _LONGEST_WORD
                or (len(word) == 1 and (word >= _FIRST_SYLLABIC or word in letters))
            )
            and (self.keeps_numbers or not word.isdecimal())
            for word in words
        ]

    def _fold(self, text: str, lang: str) -> str:
        # The whitespace tokenizer folds only to find stop words, and has not changed since rules 2.
        if self.kind == "whitespace" or self.rules < 3:
            return earlier.fold(text, lang)
        return fold(text, self.language(lang), self.rules)


def _join(starts: np.ndarray, words: pa.Array) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(starts.astype(np.int32), words), " ")


@cache
def _stemmer(language: str) -> Any:
    """Snowball's, if it has one for the language."""
    try:
        return Stemmer.Stemmer("no" if language in ("nb", "nn") else language, 0)
    except KeyError:
        return None


def _version(library: str) -> str:
    try:
        return (
            unicodedata.unidata_version if library == "unicodedata" else metadata.version(library)
        )
    except metadata.PackageNotFoundError:
        return "missing"
