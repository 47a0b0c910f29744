"""Which columns could explain a change over time, judged by their values alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from mlptm_spark.applications.trends.calendar_names import ENGLISH_WEEKDAYS, months_named
from mlptm_spark.applications.trends.grouping import Moment
from mlptm_spark.applications.trends.timeline import ends

# Why a column's mix is not kept fixed.
MANY_VALUES = "many_values"
STEADY = "steady"
RESTATES_DATE = "restates_date"
TOO_FINE = "too_many_combinations"

MOST_VALUES = 200
_FEWEST_DOCUMENTS = 5  # of an average value
_LEVEL = 0.05
_SURELY_A_SEQUENCE = 4  # values; fewer may be sources that replace each other
_LIKE_A_DATE = re.compile(r"[hqstw]?[\d\W]+|.*(?<!\d)(?:1[89]|20)\d\d(?!\d).*")

Counts = Counter[tuple[str, Moment]]  # documents by one column's value and by date


def reason_to_leave(counts: Counts, documents: Counter[Moment]) -> str | None:
    """None if the mix of the column's values changes over time. `documents` counts them all."""
    values = {value for value, _ in counts}
    if restates_date(counts):
        return RESTATES_DATE
    if len(values) * _FEWEST_DOCUMENTS > counts.total():
        return MANY_VALUES
    return None if shift(counts, documents) > -ndtri(_LEVEL / 2 / len(values)) else STEADY


def restates_date(counts: Counts) -> bool:
    """Whether it is like a year, a month's name or an issue's number.

    With such a column fixed, no early document would have a late one to compare with.
    """
    dates: Mapping[str, list[str]] = defaultdict(list)
    for value, (_, day) in counts:
        dates[value].append(day)
    if len(dates) < 2:
        return False
    ranges = sorted((min(own), max(own)) for own in dates.values())
    # One value may end on the day on which the next starts, but a single day orders nothing.
    in_sequence = all(a[1] <= b[0] and a != b for a, b in pairwise(ranges))
    if in_sequence and len(dates) >= _SURELY_A_SEQUENCE:
        return True
    follows_date = in_sequence or len(counts) == len({moment for _, moment in counts})
    return follows_date and all(_is_like_a_date(value.casefold()) for value in dates)


def _is_like_a_date(text: str) -> bool:
    return bool(_LIKE_A_DATE.fullmatch(text) or text in ENGLISH_WEEKDAYS or months_named([text]))


def shift(counts: Counts, documents: Counter[Moment]) -> float:
    """The most that a value's share of the documents changes between the ends, as a z-score."""
    periods = {x: n for n, x in enumerate(sorted({period for period, _ in documents}))}
    values = {x: n for n, x in enumerate(sorted({value for value, _ in counts}))}
    table = np.zeros((1 + len(values), len(periods)))  # the last row has all documents
    for (value, (period, _)), count in counts.items():
        table[values[value], periods[period]] += count
    for (period, _), count in documents.items():
        table[-1, periods[period]] += count
    largest = 0.0
    for sides in ends(table[-1]):
        early, late = (table[:, side].sum(axis=1) for side in sides)
        both = (early + late) / (early[-1] + late[-1])
        error = np.sqrt(both * (1 - both) * (1 / early[-1] + 1 / late[-1]))
        change = np.abs(late / late[-1] - early / early[-1])
        largest = max(largest, float((change / np.maximum(error, 1e-12)).max()))
    return largest
