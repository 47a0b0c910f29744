"""The *cells* of `trends`: each has the documents with the same values in the `--by` columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from operator import add, itemgetter
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.trends.date_columns import Example, column_style
from mlptm_spark.applications.trends.dates import (
    DateStyle,
    Readings,
    check_format,
    period_of,
    readings_of,
)
from mlptm_spark.engine.batches import Batches, rows_of
from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import LIST_SEPARATOR
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS
from mlptm_spark.settings.presenting import TrendsSettings, split_period
from mlptm_spark.text.languages.detection import declared_language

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

    def checked(self, articles: Batches, inputs: str) -> tuple[Self, dict[str, int]]:
        """The grouping that can read all the dates, and how many documents lack each column."""
        total, *counts = articles.map(self._lacking).reduce(add).tolist()
        without = dict(zip(self.columns, counts, strict=True))
        implied = tuple(x for x in LANGUAGE_COLUMNS if without.get(x) == total)
        without = {x: count for x, count in without.items() if x not in ("lang", *implied)}
        for column in (column for column, count in without.items() if count == total):
            hint = " A date's period is day, week, month or year." * (":" in column)
            raise InputError(f"{inputs}: no document has anything in a column {column}.{hint}")
        style = self.style
        if self.date_place is not None and style:
            found = articles.map(partial(_examples, self.date_place, style.format))
            style = column_style(
                found.reduce(_first_examples), self.columns[self.date_place], style
            )
        return replace(self, style=style, implied=implied), without

    def _lacking(self, articles: pa.RecordBatch) -> np.ndarray:
        """The number of documents, and then of those without a value in each column."""
        counts = np.full(1 + len(self.columns), len(articles))
        for values in articles["values"].to_pylist():
            counts[1 : 1 + len(values)] -= np.array(list(map(bool, values)), int)
        return counts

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


def _examples(
    place: int, date_format: str | None, articles: pa.RecordBatch
) -> dict[Readings, Example]:
    """The first of each. Readings have no time of day, so there are about as many as days."""
    examples = (
        Example(file, identifier, text)
        for file, identifier, values in rows_of(articles, "file", "id", "values")
        for text in (values[place].split(LIST_SEPARATOR) if values and values[place] else ())
    )
    return {readings_of(x.text, date_format): x for x in sorted(examples, reverse=True)}


def _first_examples(*found: dict[Readings, Example]) -> dict[Readings, Example]:
    return dict(sorted((x for own in found for x in own.items()), key=itemgetter(1), reverse=True))
