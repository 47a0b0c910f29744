"""What stands out in the shares: topics that rise or fall, and gaps between a column's values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlptm_spark.applications.trends.grouping import Grouping, Margin
from mlptm_spark.applications.trends.shares import Sums, intervals, typical_weights

_LEAST_RATIO = 1.5
_LEAST_DIFFERENCE = 0.005
# Two shares differ if their intervals do not meet. Each of those misses with this probability,
# divided by the number of shares that are looked at.
_MISSES = 0.2


def findings(
    grouping: Grouping, margins: Sequence[Margin], sums: Sums, topic_ids: np.ndarray
) -> list[dict[str, Any]]:
    """The largest difference first. Each has a `kind`: rise, fall or gap.

    `sums` has a row for each of the `margins`.
    """
    found = []
    for place, column in enumerate(grouping.columns):
        members = {x.value: row for row, x in enumerate(margins) if x.place == place}
        values = sorted(members)
        if len(values) < 2:
            continue
        runs = [[value] for value in values]
        if place == grouping.date_place:
            third = max(1, len(values) // 3)
            runs = [values[:third], values[-third:]]
        pooled = sums.pooled([np.array([members[x] for x in run]) for run in runs])
        names = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
        shares = pooled.shares
        for topic, lower, higher in _differences(pooled, typical_weights(sums)):
            kind = ("fall", "rise")[higher] if place == grouping.date_place else "gap"
            found.append(
                {
                    "kind": kind,
                    "topic": int(topic_ids[topic]),
                    "column": column,
                    "lower": names[lower],
                    "lower_share": round(float(shares[lower, topic]), 6),
                    "higher": names[higher],
                    "higher_share": round(float(shares[higher, topic]), 6),
                }
            )
    return sorted(found, key=lambda each: each["lower_share"] - each["higher_share"])


def _differences(sums: Sums, typical: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """For each topic that differs, its column and the cells that surely have least and most."""
    low, high = intervals(sums, typical, 1 - _MISSES / sums.weights.size)
    shares = sums.shares
    for topic, (lower, higher) in enumerate(
        zip(high.argmin(axis=0), low.argmax(axis=0), strict=True)
    ):
        least, most = shares[[lower, higher], topic]
        is_large = most >= max(_LEAST_RATIO * least, least + _LEAST_DIFFERENCE)
        if is_large and low[higher, topic] > high[lower, topic]:
            yield topic, int(lower), int(higher)
