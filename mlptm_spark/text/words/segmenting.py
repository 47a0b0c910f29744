"""Spaces for the scripts that have none. Each library is loaded when its first text comes."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from mlptm_spark.jit.threads import beside_other_threads
from mlptm_spark.text.patterns import Pattern, alphabet_of
from mlptm_spark.text.words import analysers

CHINESE = frozenset("zh yue wuu gan lzh".split())

UNSPACED_LETTERS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Cut to a length, since a dictionary's search is not linear in every text.
_RUN = Pattern(rf"([{UNSPACED_LETTERS}][{UNSPACED_LETTERS}\p{{M}}]{{0,999}}+)")
# NFKC takes these Thai and Lao letters apart, and the dictionaries have them whole.
_WHOLE_LETTERS = (("\u0e4d\u0e32", "\u0e33"), ("\u0ecd\u0eb2", "\u0eb3"))
_WORTH_A_PROCESS = 50_000  # characters, for an analyser


def segment(text: str, language: str, analyses: bool = False, as_written: bool = False) -> str:
    """`analyses` asks for the language's analyser.

    Unless words are wanted `as_written`, Chinese becomes simplified, so that both scripts give the
    same words.
    """
    if analyses and language == "ko":
        text = _analysed(len(text), analysers.with_korean_analysed, text, as_written)
    if not _RUN.search(alphabet_of(text)):
        return text
    parts = _RUN.split(text)
    if analyses and language == "ja":
        parts[1::2] = _analysed(len(text), analysers.japanese_words, parts[1::2], as_written)
        return " ".join(parts)
    runs = "\n".join(parts[1::2])
    words = _chinese_words(runs) if language in CHINESE else _dictionary_words(runs)
    if as_written and sum(map(len, words)) == len(runs):
        words = [runs[a:b] for a, b in pairwise(accumulate(map(len, words), initial=0))]
    parts[1::2] = " ".join(words).split("\n")
    return " ".join(parts)


def dictionary_spelling(text: str, language: str) -> str:
    """Normalize the letters as `segment` does, without adding spaces."""
    if language in CHINESE:
        return str(_simplifier().convert(text)) if _RUN.search(text) else text
    return _with_whole_letters(text)


def _analysed(characters: int, analyse: Callable[..., Any], *arguments: object) -> Any:
    if characters < _WORTH_A_PROCESS:
        return analyse(*arguments)
    return beside_other_threads(analyse, *arguments)


def _chinese_words(text: str) -> list[str]:
    import rjieba

    return list(rjieba.cut(_simplifier().convert(text)))


@cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


def _dictionary_words(text: str) -> list[str]:
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(_with_whole_letters(text), "und"))


def _with_whole_letters(text: str) -> str:
    for apart, whole in _WHOLE_LETTERS:
        text = text.replace(apart, whole)
    return text
