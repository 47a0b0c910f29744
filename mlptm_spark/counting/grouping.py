"""The *cells* of `trends`: each has the documents with the same values in the `--by` columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from typing import NamedTuple, Self

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from mlptm_spark.counting.dates import DAY_FIRST, MONTH_FIRST, DateStyle, period_of
from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import LIST_SEPARATOR
from mlptm_spark.readers.files import file_name
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS
from mlptm_spark.settings.presenting import TrendsSettings, split_period

Cell = tuple[str | None, ...]  # None where a document has no value
_MOST_CELLS_OF_DOCUMENT = 1000


class Margin(NamedTuple):
    """The documents with one value in one column. Each counts once, in however many cells it is."""

    place: int  # of the column
    value: str


def margins_of(cells: Sequence[Cell]) -> list[Margin]:
    found = (
        Margin(n, value) for cell in cells for n, value in enumerate(cell) if value is not None
    )
    return list(dict.fromkeys(found))


class _Reading(NamedTuple):
    """What a column of dates gives in one style. Each example is a file, an id and a text."""

    unreadable: list[tuple[str, str, str]]  # the first
    differing: list[tuple[str, str, str]]  # the first that the other style reads otherwise


@dataclass(frozen=True)
class Grouping:
    columns: tuple[str, ...]
    date_place: int | None = None  # among the columns
    style: DateStyle | None = None

    @classmethod
    def of(cls, settings: TrendsSettings) -> Self:
        columns, periods = zip(*map(split_period, settings.by), strict=True)
        for place, period in enumerate(periods):
            if period:
                return cls(columns, place, DateStyle(period, settings.date_format))
        if settings.date_format:
            raise InputError("--date-format needs a column of dates, as in --by date:month.")
        return cls(columns)

    def checked(self, articles: DataFrame, inputs: str) -> tuple[Self, dict[str, int]]:
        """The grouping that can read all the dates, and how many documents lack each column."""
        own = [x for x in enumerate(self.columns) if x[1] not in LANGUAGE_COLUMNS]
        lacking = (F.count_if(F.coalesce(F.get("values", n), F.lit("")) == "") for n, _ in own)
        total, *counts = articles.agg(F.count("*"), *lacking).collect()[0]
        without = {column: count for (_, column), count in zip(own, counts, strict=True)}
        for column in (column for column, count in without.items() if count == total):
            hint = " A date's period is day, week, month or year." * (":" in column)
            raise InputError(f"{inputs}: no document has anything in a column {column}.{hint}")
        if self.date_place is None or self.style is None:
            return self, without
        dates = articles.select("file", "id", F.get("values", self.date_place))
        return replace(
            self, style=_style(dates, self.columns[self.date_place], self.style)
        ), without

    def cells(self, lang: str, values: Sequence[str]) -> list[Cell]:
        """A document with a list in a column is in a cell for each of its items."""
        choices: list[Iterable[str | None]] = []
        for place, column in enumerate(self.columns):
            texts = values[place].split(LIST_SEPARATOR) if values and values[place] else []
            if column in LANGUAGE_COLUMNS:
                choices.append([lang])
            elif place == self.date_place:
                choices.append(dict.fromkeys(period_of(x, self.style) for x in texts) or [None])
            else:
                choices.append(dict.fromkeys(texts) or [None])
        cells = list(islice(product(*choices), _MOST_CELLS_OF_DOCUMENT + 1))
        if len(cells) > _MOST_CELLS_OF_DOCUMENT:
            raise InputError(
                f"A document has over {_MOST_CELLS_OF_DOCUMENT:,} combinations of values in "
                f"{', '.join(self.columns)}. Group by fewer columns."
            )
        return cells


def _style(dates: DataFrame, column: str, style: DateStyle) -> DateStyle:
    """The dates themselves must tell whether the day or the month comes first."""
    styles = [style, style._replace(is_day_first=True)]
    by_partition = dates.rdd.mapPartitions(partial(_readings, styles)).collect()
    readings = [
        _Reading(*(sorted(x for own in field for x in own) for field in zip(*each, strict=True)))
        for each in zip(*by_partition, strict=True)
    ]
    readable = [x for x, reading in zip(styles, readings, strict=True) if not reading.unreadable]
    if not readable:
        examples = [reading.unreadable[0] for reading in readings]
        hopeless = [x for x in examples if not any(period_of(x[2], each) for each in styles)]
        file, identifier, text = (hopeless or examples)[0]
        cause = f"is no date that names its {style.period}"
        if not hopeless:
            cause = f"puts the day first, and {examples[1][2]!r:.60} the month"
        raise InputError(
            f"{file_name(file)}: the {column} of {identifier}, {text!r:.60}, {cause}. Mend it, or "
            "say how the dates are written with --date-format."
        )
    if len(readable) > 1 and readings[0].differing:
        file, identifier, text = readings[0].differing[0]
        raise InputError(
            f"{file_name(file)}: the {column} of {identifier}, {text!r:.60}, may have the day or "
            f"the month first. Give a --date-format, such as {DAY_FIRST} or {MONTH_FIRST}."
        )
    return readable[0]


def _readings(styles: list[DateStyle], rows: Iterable[Row]) -> Iterator[list[_Reading]]:
    readings = [_Reading([], []) for _ in styles]
    for file, identifier, cell in rows:
        for text in cell.split(LIST_SEPARATOR) if cell else ():
            periods = [period_of(text, style) for style in styles]
            for reading, period in zip(readings, periods, strict=True):
                if period is None and not reading.unreadable:
                    reading.unreadable.append((file, identifier, text))
                if len(set(periods)) > 1 and not reading.differing:
                    reading.differing.append((file, identifier, text))
    yield readings
