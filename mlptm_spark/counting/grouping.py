"""The *cells* of `trends`: each has the documents with the same values in the `--by` columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from typing import NamedTuple, Self

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from mlptm_spark.counting.date_columns import Example, column_style
from mlptm_spark.counting.dates import DateStyle, Readings, check_format, period_of, readings_of
from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import LIST_SEPARATOR
from mlptm_spark.readers.files import file_name
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS
from mlptm_spark.settings.presenting import TrendsSettings, split_period
from mlptm_spark.text.language_detection import declared_language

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


@dataclass(frozen=True)
class Grouping:
    columns: tuple[str, ...]
    date_place: int | None = None  # among the columns
    style: DateStyle | None = None
    # Those of `LANGUAGE_COLUMNS` that stand for each document's language, since no file has them.
    implied: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: TrendsSettings) -> Self:
        columns, periods = zip(*map(split_period, settings.by), strict=True)
        for place, period in enumerate(periods):
            if period:
                style = DateStyle(period, settings.date_format)
                if style.format:
                    check_format(style)
                return cls(columns, place, style)
        if settings.date_format:
            raise InputError("--date-format needs a column of dates, as in --by date:month.")
        return cls(columns)

    def checked(self, articles: DataFrame, inputs: str) -> tuple[Self, dict[str, int]]:
        """The grouping that can read all the dates, and how many documents lack each column."""
        places = range(len(self.columns))
        lacking = (F.count_if(F.coalesce(F.get("values", n), F.lit("")) == "") for n in places)
        total, *counts = articles.agg(F.count("*"), *lacking).collect()[0]
        without = dict(zip(self.columns, counts, strict=True))
        implied = tuple(x for x in LANGUAGE_COLUMNS if without.get(x) == total)
        without = {x: count for x, count in without.items() if x not in ("lang", *implied)}
        for column in (column for column, count in without.items() if count == total):
            hint = " A date's period is day, week, month or year." * (":" in column)
            raise InputError(f"{inputs}: no document has anything in a column {column}.{hint}")
        style = self.style
        if self.date_place is not None and style:
            dates = articles.select("file", "id", F.get("values", self.date_place)).rdd
            examples = dates.flatMap(partial(_examples, style.format)).reduceByKey(min)
            style = column_style(examples.collectAsMap(), self.columns[self.date_place], style)
        return replace(self, style=style, implied=implied), without

    def cells(self, lang: str, values: Sequence[str]) -> list[Cell]:
        """A document with a list in a column is in a cell for each of its items."""
        choices: list[Iterable[str | None]] = []
        for place, column in enumerate(self.columns):
            texts = values[place].split(LIST_SEPARATOR) if values and values[place] else []
            if column in self.implied:
                choices.append([lang])
            elif column == "lang":  # whose cells may spell the document's language in any way
                codes = (declared_language(x, (lang,)) or lang for x in texts)
                choices.append(dict.fromkeys(codes) or [lang])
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


def _examples(date_format: str | None, row: Row) -> Iterator[tuple[Readings, Example]]:
    """Readings have no time of day, so a column has about as many as it has days."""
    file, identifier, cell = row
    for text in cell.split(LIST_SEPARATOR) if cell else ():
        yield readings_of(text, date_format), Example(file_name(file), identifier, text)
