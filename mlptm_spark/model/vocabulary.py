"""The words of every language, and their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.strings.keys import KeyNumbers, string_keys
from mlptm_spark.strings.spans import Spans
from mlptm_spark.strings.tokens import Tokens
from mlptm_spark.text.words.tokenizer import Tokenizer


@dataclass(frozen=True)
class Vocabulary:
    """The words of all languages, end to end.

    A word's *id* is its position within its language. Its *index* is its position in `words`.
    """

    languages: tuple[str, ...]
    words: pa.Array  # by index
    starts: np.ndarray  # (languages + 1,): each language's first index

    @classmethod
    def from_table(cls, table: pa.Table, languages: Sequence[str]) -> Self:
        tables = {lang: table.filter(pc.field("lang") == lang) for lang in languages}
        return cls.from_words(
            {lang: own.sort_by("word_id")["word"].combine_chunks() for lang, own in tables.items()}
        )

    @classmethod
    def from_words(cls, words: Mapping[str, pa.Array]) -> Self:
        lists = list(words.values())
        return cls(tuple(words), pa.concat_arrays(lists), np.cumsum([0, *map(len, lists)]))

    def __len__(self) -> int:
        return len(self.words)

    def span(self, lang: str) -> slice:
        """The indices of a language's words."""
        number = self.languages.index(lang)
        return slice(int(self.starts[number]), int(self.starts[number + 1]))

    def words_of(self, lang: str) -> pa.Array:
        """A language's words, by id."""
        return self.words[self.span(lang)]

    def ids_of(self, lang: str) -> dict[str, int]:
        """A language's ids by word, for a few words at a time: Arrow would hash all words anew."""
        if lang not in self._ids:
            words = self.words_of(lang).to_numpy(zero_copy_only=False)
            self._ids[lang] = dict(zip(words, range(len(words)), strict=True))
        return self._ids[lang]

    @cached_property
    def _ids(self) -> dict[str, dict[str, int]]:
        return {}

    def find(self, lang: str, words: pa.Array) -> np.ndarray:
        """(words,): their ids, or -1."""
        if lang not in self._numbers:
            numbers = KeyNumbers()
            numbers.add(string_keys(*Spans.of(self.words_of(lang))))
            self._numbers[lang] = numbers
        return self._numbers[lang].find(string_keys(*Spans.of(words)))

    @cached_property
    def _numbers(self) -> dict[str, KeyNumbers]:
        return {}

    def has_same_ids(self, other: "Vocabulary") -> bool:
        """Whether each of the other's languages has the same words and ids in this one."""
        return all(self.words_of(lang).equals(other.words_of(lang)) for lang in other.languages)

    @cached_property
    def language_of_index(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.languages)), np.diff(self.starts))

    def columns_of(self, indices: np.ndarray) -> tuple[pa.Array, np.ndarray, pa.Array]:
        """A table's `lang`, `word_id` and `word`, for these word indices."""
        numbers = self.language_of_index[indices]
        langs = pa.array(self.languages).take(numbers)
        return langs, indices - self.starts[numbers], self.words.take(indices)

    def language_indices(self, langs: pa.Array) -> np.ndarray:
        """The position of each language code in `languages`."""
        return np.asarray(pc.index_in(langs, pa.array(self.languages, pa.string())))

    def counts(self, lang: str, texts: pa.Array) -> csr_array:
        """(texts, word ids), from texts whose words are joined by spaces."""
        tokens = Tokens.split(texts)
        return tokens.renumbered(self.find(lang, tokens.words), self.words_of(lang)).counts()

    def to_word_ids(
        self, langs: pa.Array, texts: pa.Array, tokenizer: Tokenizer | None = None
    ) -> pa.ListArray:
        """The word ids of texts whose words are joined by spaces. Unknown words are left out.

        A tokenizer that stems gives each word its known form first.
        """
        tokens = self._indexed(langs, texts, tokenizer)
        return _known(tokens).lists()

    def to_word_ids_in_lines(
        self,
        langs: pa.Array,
        texts: pa.Array,
        line_lengths: pa.ListArray,
        tokenizer: Tokenizer | None = None,
    ) -> tuple[pa.ListArray, pa.ListArray]:
        """`to_word_ids`, and the `line_lengths` without the unknown words. Null lengths stay."""
        tokens = self._indexed(langs, texts, tokenizer)
        lengths = np.asarray(line_lengths.flatten())
        first_lines = np.asarray(line_lengths.offsets) - line_lengths.offsets[0].as_py()
        before = np.r_[0, np.cumsum(lengths)]
        shifts = tokens.starts - before[first_lines]  # a text with null lengths has tokens too
        starts = before[:-1] + np.repeat(shifts[:-1], np.diff(first_lines))
        unknown = np.flatnonzero(tokens.codes < 0)
        lost = np.searchsorted(unknown, starts + lengths) - np.searchsorted(unknown, starts)
        known = (lengths - lost).astype(np.int32)
        lines = pa.ListArray.from_arrays(first_lines, known, mask=line_lengths.is_null())
        return _known(tokens).lists(), lines

    def _indexed(self, langs: pa.Array, texts: pa.Array, tokenizer: Tokenizer | None) -> Tokens:
        """Its codes are word ids, or -1 for an unknown word."""
        tokens = Tokens.split(texts)
        if not len(tokens.codes):
            return tokens
        numbers = self.language_indices(langs)
        ids = np.full((len(self.languages), len(tokens.words)), -1, np.int32)
        for number in np.unique(numbers):
            lang = self.languages[number]
            forms = tokenizer.all_known_forms(tokens.words, lang) if tokenizer else tokens.words
            ids[number] = self.find(lang, forms)
        rows = np.repeat(numbers, tokens.lengths) if np.ptp(numbers) else numbers[0]
        return tokens._replace(codes=ids[rows, tokens.codes])

    def to_texts(self, langs: pa.Array, tokens: pa.ListArray) -> pa.Array:
        """The reverse of `to_word_ids`."""
        lengths = np.asarray(pc.list_value_length(tokens))
        indices = np.repeat(self.starts[self.language_indices(langs)], lengths) + tokens.flatten()
        return Spans.of(self.words).joined(indices, np.r_[0, np.cumsum(lengths)])


def _known(tokens: Tokens) -> Tokens:
    is_known = tokens.codes >= 0
    unknown_before = np.searchsorted(np.flatnonzero(~is_known), tokens.starts).astype(np.int32)
    return Tokens(tokens.words, tokens.codes[is_known], tokens.starts - unknown_before)


def shared_words(vocabularies: Sequence[Vocabulary], languages: Sequence[str]) -> Vocabulary:
    """The words that all the vocabularies have in these languages, in the first one's order."""
    words = {lang: vocabularies[0].words_of(lang) for lang in languages}
    for other in vocabularies[1:]:
        words = {x: own.filter(pc.is_in(own, other.words_of(x))) for x, own in words.items()}
    return Vocabulary.from_words(words)
