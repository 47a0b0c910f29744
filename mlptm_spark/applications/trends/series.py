"""What the page can draw: the whole collection, and each value of each column alone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlptm_spark.applications.trends.findings import LEVEL
from mlptm_spark.applications.trends.shares import Sums, intervals
from mlptm_spark.applications.trends.tally import Tally

RAW, STANDARDISED = 0, 1  # the codes of the whole collection's series


class Series(NamedTuple):
    """It has a *point* for each of its periods and, unless it has factors, one for all time."""

    place: int | None  # of its column; None for the whole collection
    code: int
    periods: np.ndarray  # their codes
    documents: np.ndarray  # (points,)
    sums: Sums  # of independent documents
    factors: np.ndarray | None = None  # (points, topics): that standardise it


def all_series(tally: Tally, factors: np.ndarray | None) -> list[Series]:
    """With `factors`, the second is the standardised one."""
    [raw] = _of_column(tally, None)
    found = [raw]
    if factors is not None:
        sums = Sums(*(field[:-1] for field in raw.sums))
        found.append(Series(None, STANDARDISED, raw.periods, raw.documents[:-1], sums, factors))
    grouping = tally.plan.grouping
    for place, values in enumerate(tally.values):
        if place != grouping.date_place and (place < len(grouping.columns) or len(values) > 1):
            found += _of_column(tally, place)
    return found


def _of_column(tally: Tally, place: int | None) -> Iterator[Series]:
    places = [] if place is None else [place]
    totals = tally.pooled(*places)
    date = tally.plan.grouping.date_place
    cells = totals if date is None else tally.pooled(*places, date)
    codes = np.zeros(len(cells.codes), int) if place is None else cells.codes[:, 0]
    count = len(totals.codes)
    for code, (first, end) in enumerate(pairwise(np.searchsorted(codes, range(count + 1)))):
        periods = cells.codes[first:end, -1] if date is not None else np.zeros(0, int)
        if date is not None and tally.values[date][periods[-1]] is None:
            periods = periods[:-1]
        documents, *sums = (
            np.concatenate([own[first : first + len(periods)], total[code : code + 1]])
            for own, total in zip(
                (cells.sums.documents, *cells.independent),
                (totals.sums.documents, *totals.independent),
                strict=True,
            )
        )
        yield Series(place, code, periods, documents, Sums(*sums))


def figures(series: Sequence[Series], topics: Sequence[int], typical: np.ndarray) -> np.ndarray:
    """(topics, the points of all the series, 3): the share and its interval."""
    found = [np.zeros((3, 0, len(topics)))]
    for own in series:
        sums = Sums(own.sums.documents, *(field[:, topics] for field in own.sums[1:]))
        all_three = np.array([sums.shares, *intervals(sums, typical[topics], LEVEL)])
        found.append(all_three if own.factors is None else all_three * own.factors[:, topics])
    return np.concatenate(found, axis=1).T.clip(0, 1)
