"""The passage of an excerpt that shows a topic best, with the topic's words marked."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlptm_spark.strings.tokens import Tokens
from mlptm_spark.text.patterns import Pattern
from mlptm_spark.text.words.folding import WORD
from mlptm_spark.text.words.segmenting import UNSPACED_LETTERS
from mlptm_spark.text.words.tokenizer import Tokenizer

_CHARACTERS = 260  # of a passage, at most
_UNSPACED_CHARACTERS = 130
_PASSAGES = 4  # of an excerpt, since its best may repeat another's
_HAS_PARTS = Pattern(rf"[{UNSPACED_LETTERS}\p{{Hangul}}]")  # a run of these holds words
_RUNS = Pattern(f"({WORD.pattern})")


class Passage(NamedTuple):
    score: float  # the summed weights of its distinct words
    text: str
    words: set[str]  # those of the topic
    all_words: str  # in their order, joined by spaces


def best_passages(
    excerpts: Sequence[str], weights: Sequence[Mapping[str, float]], lang: str, tokenizer: Tokenizer
) -> Iterator[list[Passage]]:
    """A few for each excerpt, the best first. `weights` has, for each, the words of its topic."""
    windows = {excerpt: _windows(excerpt) for excerpt in dict.fromkeys(excerpts)}
    texts = pa.array([text for own in windows.values() for text in own], pa.string())
    tokenized = iter(tokenizer.tokenize_batch(texts, lang).words.to_pylist())
    words = {excerpt: list(islice(tokenized, len(own))) for excerpt, own in windows.items()}
    for excerpt, own_weights in zip(excerpts, weights, strict=True):
        found = [own_weights.keys() & own.split() for own in words[excerpt]]
        scores = [sum(map(own_weights.__getitem__, sorted(own))) for own in found]
        best, *others = sorted(range(len(scores)), key=lambda n: -scores[n])[:_PASSAGES]
        yield [
            Passage(scores[n], windows[excerpt][n], found[n], words[excerpt][n])
            for n in (best, *filter(found.__getitem__, others))
        ]


def marked(passages: Sequence[Passage], lang: str, tokenizer: Tokenizer) -> Iterator[list[str]]:
    """Each one's text in pieces, of which those at odd places are its words."""
    split = [_RUNS.split(passage.text) for passage in passages]  # the runs are at the odd places
    if lang in tokenizer.compounds:
        split = [_with_compounds(parts, lang, tokenizer) for parts in split]
    runs = sorted({run for parts in split for run in parts[1::2]})
    words_of_runs = tokenizer.tokenize_batch(pa.array(runs, pa.string()), lang).words.to_pylist()
    words_of_run = dict(zip(runs, map(str.split, words_of_runs), strict=True))
    with_parts = list(filter(_HAS_PARTS.search, runs))
    folded = dict(zip(with_parts, tokenizer.folded(with_parts, lang), strict=True))
    for (_, text, words, _), parts in zip(passages, split, strict=True):
        borders = [0]
        for run, start in zip(parts[1::2], [*accumulate(map(len, parts))][::2], strict=False):
            if not words.isdisjoint(words_of_run[run]):
                own = _borders(run, folded.get(run), words.intersection(words_of_run[run]))
                borders += (start + border for border in own)
        yield [text[a:b] for a, b in pairwise([*borders, len(text)])]


def _with_compounds(parts: list[str], lang: str, tokenizer: Tokenizer) -> list[str]:
    """The syllables of a compound become one run."""
    written = pa.array(parts[1::2], pa.string())
    stops = [n for n, gap in enumerate(parts[2:-1:2], 1) if gap != " "]
    starts = np.array([0, *stops, len(written)], np.int32)
    runs = Tokens(written, np.arange(len(written), dtype=np.int32), starts)
    joined = parts[:1]
    for first, end in pairwise(tokenizer.word_starts(runs, lang).tolist()):
        joined += ("".join(parts[2 * first + 1 : 2 * end]), parts[2 * end])
    return joined


def _borders(run: str, folded: str | None, words: set[str]) -> Iterator[int]:
    """Where each of the words starts and ends. A run that is not `folded` is marked whole."""
    if folded is None:
        yield from (0, len(run))
        return
    letters = folded if len(folded) == len(run) else run
    at = 0
    while at < len(run):
        length = max((len(word) for word in words if letters.startswith(word, at)), default=0)
        if length:
            yield from (at, at + length)
        at += length or 1


def _windows(excerpt: str) -> list[str]:
    """Runs of whole passages, each of them once. One that is too long is cut."""
    is_unspaced = excerpt.count(" ") * 20 < len(excerpt)
    most = _UNSPACED_CHARACTERS if is_unspaced else _CHARACTERS
    windows = [""]
    for passage in dict.fromkeys(map(" ".join, map(str.split, excerpt.split("\n")))):
        if len(passage) > most:
            start = passage[:most]
            passage = f"{start if is_unspaced else start.rpartition(' ')[0] or start}…"
        if windows[-1] and len(windows[-1]) + len(passage) > most:
            windows.append("")
        ends_sentence = not windows[-1][-1:].isalnum()
        windows[-1] += (" " if ends_sentence else " · ") * bool(windows[-1]) + passage
    return windows
