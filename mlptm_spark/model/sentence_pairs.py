"""BiTAM's view of a corpus: line n of a group's one side translates line n of its other."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

MOST_WORDS = 100  # of a line; the work on a pair is the product of its lengths


class Sentences(NamedTuple):
    """One language's side of each pair."""

    words: np.ndarray  # int32 (tokens,): word ids
    starts: np.ndarray  # int64 (pairs + 1,)


class Sides(NamedTuple):
    """One language's side of each group."""

    tokens: pa.ListArray
    line_lengths: pa.ListArray


class SentencePairs(NamedTuple):
    source: Sentences
    target: Sentences
    groups: np.ndarray  # (pairs,): places among the groups that were given
    lines: np.ndarray  # (pairs,): from 0

    @classmethod
    def of(cls, source: Sides, target: Sides) -> tuple[Self, dict[str, Counter[str]]]:
        """The usable pairs, and how many groups and lines were used and were left out."""
        sizes = [np.asarray(side.line_lengths.value_lengths()) for side in (source, target)]
        is_parallel = sizes[0] == sizes[1]
        kept = [Sides(*(x.filter(is_parallel) for x in side)) for side in (source, target)]
        lengths = np.array([side.line_lengths.flatten() for side in kept], np.int64)
        is_long = lengths.max(axis=0) > MOST_WORDS
        is_used = ~is_long & (lengths.min(axis=0) > 0)
        sentences = [
            Sentences(
                np.asarray(side.tokens.flatten(), np.int32)[np.repeat(is_used, own)],
                np.r_[0, np.cumsum(own[is_used])],
            )
            for side, own in zip(kept, lengths, strict=True)
        ]
        groups = np.repeat(np.flatnonzero(is_parallel), sizes[0][is_parallel])
        lines = np.arange(len(groups)) - np.searchsorted(groups, groups)
        counts = {
            "groups": {"used": is_parallel, "with_unequal_lines": ~is_parallel},
            "lines": {"used": is_used, "too_long": is_long, "without_words": ~is_used & ~is_long},
        }
        return cls(sentences[0], sentences[1], groups[is_used], lines[is_used]), {
            level: Counter({name: int(marks.sum()) for name, marks in own.items()})
            for level, own in counts.items()
        }
