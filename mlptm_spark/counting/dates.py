"""Dates as people's tables have them, and the day, week, month or year that each falls in."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser

# In a message and in `DateStyle`, the two ways to read 03/04/2024.
DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"
_LONGEST = 80
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:[-/.年년] ?(\d\d?)(?:[-/.月월] ?(\d\d?)|[月월])?|[年년])?(?:[T 日일.].*)?"
)
_COMPACT = re.compile(r"([12]\d{3})(\d\d)(\d\d)(?:T?\d{4}(?:\d\d)?Z?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?:[T ,].*)?")
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d+)?")  # seconds, or finer units
_FIRST_YEAR_OF_TWO_DIGITS = 1969  # as in POSIX
_FIELDS_OF_PERIOD = {"year": 1, "month": 2, "week": 3, "day": 3}
_OTHER_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


class DateStyle(NamedTuple):
    period: str
    format: str | None = None  # for strptime
    is_day_first: bool = False  # without a format


@lru_cache(1 << 16)
def period_of(text: str, style: DateStyle) -> str | None:
    """Such as 2024, 2024-03, 2024-W09 or 2024-03-01; None if the text is no date, or too coarse.

    A time of day and its zone are ignored, so a date counts as it is written.
    """
    with suppress(ValueError, OverflowError):
        fields = _fields(text, style) if len(text) <= _LONGEST else ()
        if len(fields) >= _FIELDS_OF_PERIOD[style.period]:
            day = date(*(*fields, 1, 1)[:3])
            if style.period == "week":
                return "{:04}-W{:02}".format(*day.isocalendar())
            return day.isoformat()[: 3 * _FIELDS_OF_PERIOD[style.period] + 1]
    return None


def first_day(period: str) -> date:
    if "W" in period:
        return date.fromisoformat(f"{period}-1")
    return date.fromisoformat(f"{period}-01-01"[:10])


def _fields(text: str, style: DateStyle) -> tuple[int, ...]:
    """The year, month and day, as far as the text gives them."""
    if style.format:
        return datetime.strptime(text, style.format).timetuple()[:3]
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return tuple(int(part) for part in found.groups() if part)
    if found := _YEAR_LAST.fullmatch(text):
        first, second, year = (int(found[place]) for place in (1, 3, 4))
        if year < 100:
            year = _FIRST_YEAR_OF_TWO_DIGITS + (year - _FIRST_YEAR_OF_TWO_DIGITS) % 100
        is_day_first = style.is_day_first or found[2] == "."
        return (year, second, first) if is_day_first else (year, first, second)
    if found := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(found[1]), UTC).timetuple()[:3]
    if not any(map(str.isalpha, text)):
        return ()
    # What the parser takes from its defaults is not in the text.
    with warnings.catch_warnings(action="ignore"):
        one, other = (parser.parse(text, default=x, ignoretz=True) for x in _OTHER_DEFAULTS)
    same = [a == b for a, b in zip(one.timetuple()[:3], other.timetuple()[:3], strict=True)]
    return tuple(one.timetuple()[: [*same, False].index(False)])
