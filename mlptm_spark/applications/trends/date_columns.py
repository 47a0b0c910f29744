"""Choosing the one form in which a column's dates are written."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from mlptm_spark.applications.trends.dates import (
    DIGITS,
    LANGUAGE,
    ORDER,
    DateStyle,
    Readings,
    day_of,
    periods_of,
)
from mlptm_spark.errors import InputError

_NEAR_FUTURE = timedelta(366)  # a later date is no document's, if another reading fits


class Example(NamedTuple):
    file: str
    id: str
    text: str


def column_style(examples: Mapping[Readings, Example], column: str, style: DateStyle) -> DateStyle:
    """From a document for each of the column's distinct readings. Raises if they do not tell."""
    ordered = sorted(examples, key=examples.__getitem__)

    def refusal(readings: Readings, cause: str) -> InputError:
        file, identifier, text = examples[readings]
        return InputError(f"{file}: the {column} of {identifier}, {text!r:.60}, {cause}.")

    remedy = "say how the dates are written with --date-format"
    for readings in (x for x in ordered if not periods_of(x, style)):
        cause = f"is no date that names its {style.period}. Mend it, or {remedy}"
        raise refusal(readings, f"does not fit {style.format}" if style.format else cause)
    forms: set[str] = set()
    for question in (ORDER, DIGITS, LANGUAGE):
        own = [readings for readings in ordered if readings.question == question]
        fitting = set(dict(own[0].by_form)) if own else set()
        narrowest = own[:1]
        for readings in own:
            left = fitting.intersection(dict(readings.by_form))
            if not left and question != LANGUAGE:  # a collection may have several languages
                other = examples[narrowest[-1]].text
                raise refusal(readings, f"is written otherwise than {other!r:.60}. Mend one")
            if left != fitting:
                fitting = left
                narrowest.append(readings)
        forms |= _plausible(fitting, own)
    chosen = [x for each in ordered for form, x in each.by_form if form in forms or not form]
    chosen += (x for each in ordered if each.question == LANGUAGE for _, x in each.by_form)
    style = style._replace(forms=frozenset(forms), first_year=_first_year(x[0] for x in chosen))
    for readings in (x for x in ordered if len(periods_of(x, style)) != 1):
        if readings.question == LANGUAGE:
            raise refusal(readings, "names one month or another, by its language. Write a number")
        fitting = forms.intersection(dict(readings.by_form))
        raise refusal(
            readings,
            "may have the day or the month first, or the year. Give a --date-format, such as "
            + " or ".join(sorted(fitting)),
        )
    return style


def _plausible(forms: set[str], column: list[Readings]) -> set[str]:
    """Those that agree with the weekdays, and give no date in the far future, if any do."""
    days: dict[str, list[tuple[date, int | None]]] = {form: [] for form in forms}
    for form, own in days.items():
        read = [(dict(readings.by_form)[form], readings.weekday) for readings in column]
        first_year = _first_year(fields[0] for fields, _ in read)
        with suppress(ValueError):
            own += [(day_of(fields, first_year), weekday) for fields, weekday in read]
    agreeing = {x for x in forms if all(named in (None, day.weekday()) for day, named in days[x])}
    forms = agreeing or forms
    latest = date.today() + _NEAR_FUTURE
    return {x for x in forms if all(day <= latest for day, _ in days[x])} or forms


def _first_year(years: Iterable[int]) -> int:
    """Of the years with two digits, if they lie as close together as can be, and have begun."""
    if not (short := sorted({year for year in years if year < 100})):
        return DateStyle("").first_year
    gaps = {
        year: (year - before) % 100
        for before, year in zip([short[-1], *short], short, strict=False)
    }
    latest = (date.today() + _NEAR_FUTURE).year
    return latest - (latest - max(gaps, key=gaps.__getitem__)) % 100
