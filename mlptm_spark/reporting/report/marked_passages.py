"""The passage of an excerpt that shows a topic best, with the topic's words marked."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import regex

from mlptm_spark.text.patterns import Pattern
from mlptm_spark.text.words.folding import WORD
from mlptm_spark.text.words.segmenting import UNSPACED_LETTERS
from mlptm_spark.text.words.tokenizer import Tokenizer

_CHARACTERS = 260  # of a passage, at most
_UNSPACED_CHARACTERS = 130
_HAS_PARTS = Pattern(rf"[{UNSPACED_LETTERS}\p{{Hangul}}]")  # a run of these holds words


class MarkedPassage(NamedTuple):
    score: float  # the summed weights of its distinct words
    pieces: list[str]  # its text; those at odd places are marked


def marked_passages(
    excerpts: Sequence[str], weights: Sequence[Mapping[str, float]], lang: str, tokenizer: Tokenizer
) -> Iterator[MarkedPassage]:
    """One for each excerpt. `weights` has, for each, the words of its topic."""
    windows = [_windows(excerpt) for excerpt in excerpts]
    texts = pa.array([text for own in windows for text in own], pa.string())
    tokenized = iter(tokenizer.tokenize_batch(texts, lang).words.to_pylist())
    chosen = []
    for own, own_weights in zip(windows, weights, strict=True):
        found = [own_weights.keys() & next(tokenized).split() for _ in own]
        scores = [sum(map(own_weights.__getitem__, sorted(words))) for words in found]
        best = scores.index(max(scores))
        chosen.append((scores[best], own[best], found[best]))
    runs = sorted({run for _, text, _ in chosen for run in WORD.findall(text)})
    words_of_runs = tokenizer.tokenize_batch(pa.array(runs, pa.string()), lang).words.to_pylist()
    words_of_run = dict(zip(runs, map(str.split, words_of_runs), strict=True))
    for score, text, words in chosen:
        borders = [0]
        for run in WORD.finditer(text):
            if own_words := words.intersection(words_of_run[run[0]]):
                spans = _spans(run[0], own_words, lang, tokenizer)
                borders += (run.start() + border for span in spans for border in span)
        ends = [*borders[1:], len(text)]
        yield MarkedPassage(score, [text[a:b] for a, b in zip(borders, ends, strict=True)])


def _spans(run: str, words: set[str], lang: str, tokenizer: Tokenizer) -> list[tuple[int, int]]:
    if not _HAS_PARTS.search(run):
        return [(0, len(run))]
    folded = tokenizer.folded([run], lang)[0]
    pattern = "|".join(map(regex.escape, sorted(words, key=lambda word: (-len(word), word))))
    return [x.span() for x in regex.finditer(pattern, folded if len(folded) == len(run) else run)]


def _windows(excerpt: str) -> list[str]:
    """Runs of whole passages. One that is too long is cut."""
    is_unspaced = excerpt.count(" ") * 20 < len(excerpt)
    most = _UNSPACED_CHARACTERS if is_unspaced else _CHARACTERS
    windows = [""]
    for passage in (" ".join(line.split()) for line in excerpt.split("\n")):
        if len(passage) > most:
            start = passage[:most]
            passage = f"{start if is_unspaced else start.rpartition(' ')[0] or start}…"
        if windows[-1] and len(windows[-1]) + len(passage) > most:
            windows.append("")
        ends_sentence = not windows[-1][-1:].isalnum()
        windows[-1] += (" " if ends_sentence else " · ") * bool(windows[-1]) + passage
    return windows
