"""The ways in which `trends` divides a collection's time."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from mlptm_spark.applications.trends.grouping import Moment

_BLOCKS = 60
_SPANS = 12
_FEWEST_DATES = 12  # among fewer, a steady change looks like a burst on each date


@dataclass(frozen=True)
class Timeline:
    # A *block* is a run of days, whose documents may share an event and so are not independent.
    blocks: dict[Moment, int]
    # A *span* is a run of periods, whose documents count as being of the same time.
    spans: dict[str, int]

    @classmethod
    def of(cls, documents: Counter[Moment]) -> Self:
        moments = sorted(documents)
        sizes = np.array([documents[moment] for moment in moments])
        # Halfway between equal numbers of days and of documents, so that each of `ends` has many.
        by_documents = (np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1)
        progress = (by_documents + (np.arange(len(sizes)) + 0.5) / max(len(sizes), 1)) / 2
        blocks = dict(zip(moments, (progress * _BLOCKS).astype(int).tolist(), strict=True))
        spans = {period: block * _SPANS // _BLOCKS for (period, _), block in blocks.items()}
        return cls(blocks if len(moments) >= _FEWEST_DATES else {}, spans)


def ends(documents: np.ndarray) -> list[tuple[range, range]]:
    """The early and the late periods that are compared, given each one's number of documents.

    The first and the last third of the periods show most of a steady change. The two halves of the
    documents leave none out, and a few stray dates do not move them.
    """
    count = len(documents)
    if count < 2:
        return []
    half = 1 + int(np.abs(2 * np.cumsum(documents[:-1]) - documents.sum()).argmin())
    lengths = [(max(1, count // 3),) * 2, (half, count - half)]
    return [(range(a), range(count - b, count)) for a, b in dict.fromkeys(lengths)]
