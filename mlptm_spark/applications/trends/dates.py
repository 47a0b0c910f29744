"""Dates as people's tables have them, and the day, week, month or year that each falls in.

A text alone may be several dates, as `03/04/24` is. It has a *reading* for each *form* that fits
it, such as day first, and its column chooses the form that fits all its texts.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from mlptm_spark.applications.trends.calendar_names import ENGLISH_WEEKDAYS, months_named
from mlptm_spark.errors import InputError

# A form is one answer to one of these questions, which a column answers in the same way throughout.
ORDER = "order"  # of day, month and year
DIGITS = "digits"  # what a long number is
LANGUAGE = "language"  # of a month's name
# The places of the year, the month and the day.
_ORDERS = {
    "%d/%m/%Y": (2, 1, 0),
    "%m/%d/%Y": (2, 0, 1),
    "%y/%m/%d": (0, 1, 2),
}
_SECONDS = "seconds since 1970"

_LONGEST = 80
_TIME = re.compile(
    r"(?<!\d)t?(?:\d\d?(?:[:h]\d\d){1,2}(?:[.,]\d+)?(?: ?[ap]\.?m\b)?|\d\d? ?[ap]\.?m\b)"
    r" ?(?:z|utc|gmt)? ?(?:[+-]\d\d:?(?:\d\d)?)?"
)
_IN_DIGITS = re.compile(r"\d([-/.]) ?\d\d?\1 ?\d")
_UNITS = re.compile("[年년月월日일]")
_WORD = re.compile(r"[^\s\d.,/():'’-]+")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)?(?:t?(?:[01]\d|2[0-3])(?:[0-5]\d){0,2}z?)?")
_UNSEPARATED = re.compile(r"(\d\d)(\d\d)(\d\d|\d{4})")
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d+)?")  # seconds, or finer units
_DAY_NUMBER = re.compile(r"([1-6]\d{4})(?:[.,]\d+)?")  # a spreadsheet's, from 1927 to 2091
_DAY_ZERO = date(1899, 12, 30)
_YEARS = range(1000, 2200)
_FIELDS_OF_PERIOD = {"year": 1, "month": 2, "week": 3, "day": 3}
_PROBE = datetime(2013, 11, 22, tzinfo=UTC)

Fields = tuple[int, ...]  # the year, which may have two digits, and perhaps the month and the day


class Readings(NamedTuple):
    question: str | None  # None if the text is what it is in any column
    by_form: tuple[tuple[str, Fields], ...]  # empty if it is no date
    weekday: int | None = None  # that the text names


class DateStyle(NamedTuple):
    period: str
    format: str | None = None  # for strptime
    forms: frozenset[str] = frozenset()  # that the column has chosen
    first_year: int = 1969  # of the hundred that two digits stand for


def check_format(style: DateStyle) -> None:
    """A format must be able to read what it writes, as finely as the period needs."""
    assert style.format
    try:
        read = datetime.strptime(_PROBE.strftime(style.format), style.format)
    except (ValueError, re.error) as error:
        cause = "it has a code twice" if isinstance(error, re.error) else error
        raise InputError(f"--date-format {style.format}: {cause}.") from None
    for field in ("year", "month", "day")[: _FIELDS_OF_PERIOD[style.period]]:
        if getattr(read, field) != getattr(_PROBE, field):
            raise InputError(
                f"--date-format {style.format} gives no {field}, so it cannot tell a date's "
                f"{style.period}."
            )


@lru_cache(1 << 16)
def period_of(text: str, style: DateStyle) -> str | None:
    """Such as 2024, 2024-03, 2024-W09 or 2024-03-01; None if the text is no date, or too coarse.

    A time of day and its zone are ignored, so a date counts as it is written.
    """
    periods = periods_of(readings_of(text, style.format), style)
    return periods.pop() if len(periods) == 1 else None


def periods_of(readings: Readings, style: DateStyle) -> set[str]:
    """By the style's forms or, if none of them fits, by all that do."""
    chosen = [fields for form, fields in readings.by_form if form in style.forms]
    periods = set()
    for fields in chosen or (fields for _, fields in readings.by_form):
        if len(fields) >= (needed := _FIELDS_OF_PERIOD[style.period]):
            with suppress(ValueError):  # 29 February of 1900
                day = day_of(fields, style.first_year)
                week = "{:04}-W{:02}".format(*day.isocalendar())
                periods.add(week if style.period == "week" else day.isoformat()[: 3 * needed + 1])
    return periods


def day_of(fields: Fields, first_year: int) -> date:
    year, month, day = (*fields, 1, 1)[:3]
    return date(year if year > 99 else first_year + (year - first_year) % 100, month, day)


def first_day(period: str) -> date:
    if "W" in period:
        return date.fromisoformat(f"{period}-1")
    return date.fromisoformat(f"{period}-01-01"[:10])


@lru_cache(1 << 16)
def readings_of(text: str, date_format: str | None) -> Readings:
    if len(text) > _LONGEST:
        return Readings(None, ())
    if date_format:
        return Readings(None, tuple(_by_format(text, date_format)))
    text = _TIME.sub(" ", text.casefold()).strip()
    found = _of_number(text) or _of_parts(text)
    by_form = sorted((form, fields) for form, fields in found.by_form if _is_date(fields))
    return found._replace(by_form=tuple(by_form))


def _by_format(text: str, date_format: str) -> Iterator[tuple[str, Fields]]:
    with suppress(ValueError):
        day = datetime.strptime(text, date_format)
        yield "", (day.year % 100 if "%y" in date_format else day.year, day.month, day.day)


def _of_number(text: str) -> Readings | None:
    if days := _DAY_NUMBER.fullmatch(text):
        return Readings(None, (("", (_DAY_ZERO + timedelta(int(days[1]))).timetuple()[:3]),))
    found: dict[str, Fields] = {}
    if compact := _COMPACT.fullmatch(text):
        found["%Y%m%d" if compact[3] else "%Y%m"] = tuple(int(x) for x in compact.groups() if x)
    if parts := _UNSEPARATED.fullmatch(text):
        found |= {x.replace("/", ""): own for x, own in _in_each_order(parts.groups())}
    if epoch := _EPOCH.fullmatch(text):
        found[_SECONDS] = datetime.fromtimestamp(int(epoch[1]), UTC).timetuple()[:3]
    return Readings(DIGITS, tuple(found.items())) if found else None


def _of_parts(text: str) -> Readings:
    numbers = re.findall(r"\d+", text)
    words = _WORD.findall(_UNITS.sub(" ", text))
    years = [number for number in numbers[:3] if len(number) == 4]
    is_year_first = bool(years) and years[0] == numbers[0]
    # Beside a whole date in digits, a word is its weekday or its zone, whatever it looks like.
    if not _IN_DIGITS.search(text) and (months := months_named(words)):
        if is_year_first or len(numbers) < 2:  # Mar-24 may be a day or a year
            year, *day = numbers[:2] if years else ("0000",)
        else:
            year, *day = numbers[1::-1]
        by_language = ((x, (_year(year), month, *map(int, day))) for x, month in months.items())
        return Readings(LANGUAGE, tuple(by_language))
    if len(numbers) < 3 and words:  # such as a quarter
        return Readings(None, ())
    if is_year_first or (years and len(numbers) == 2):
        year, *rest = numbers[:3] if is_year_first else numbers[::-1]
        return Readings(None, (("", (_year(year), *map(int, rest))),))
    if len(numbers) < 3 or _UNITS.search(text):  # the year of an era
        return Readings(None, ())
    by_order = dict(_in_each_order(numbers[:3]))
    if re.search(r"\d\. ?\d\d?\.", text) and _is_date(by_order.get("%d/%m/%Y", ())):
        by_order.pop("%m/%d/%Y", None)  # who writes dots puts the month in the middle
    weekday = next((ENGLISH_WEEKDAYS[x] for x in words if x in ENGLISH_WEEKDAYS), None)
    return Readings(ORDER, tuple(by_order.items()), weekday)


def _in_each_order(numbers: list[str] | tuple[str, ...]) -> Iterator[tuple[str, Fields]]:
    for form, (year, month, day) in _ORDERS.items():
        if len(numbers[month]) <= 2 and len(numbers[day]) <= 2:
            yield form, (_year(numbers[year]), int(numbers[month]), int(numbers[day]))


def _year(digits: str) -> int:
    """-1 if the digits are no year."""
    return int(digits) if len(digits) == 2 or int(digits) in _YEARS else -1


def _is_date(fields: Fields) -> bool:
    with suppress(ValueError, OverflowError):
        return bool(fields and fields[0] >= 0 and day_of(fields, 2000))
    return False
