"""The *cells* of `trends`: each has the documents with the same values in the `--by` columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product
from math import prod
from operator import add, itemgetter
from typing import Self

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
Moment = tuple[str, str]  # a period, and the day in it as far as the date tells
_MOST_CELLS_OF_DOCUMENT = 1000
_BEFORE_TIME = re.compile(r"\d{4}-\d\d-\d\d(?=[T ]\d\d:)")


@dataclass(frozen=True)
class Grouping:
    columns: tuple[str, ...]
    date_place: int | None = None  # among the columns
    style: DateStyle | None = None
    # Those of `LANGUAGE_COLUMNS` that stand for each document's language, since no file has them.
    implied: tuple[str, ...] = ()
    # Columns that the user did not name. They divide no cell, but their mix is kept fixed.
    further: tuple[str, ...] = ()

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
            own = values[: len(self.columns)]
            counts[1 : 1 + len(own)] -= np.array(list(map(bool, own)), int)
        return counts

    @property
    def all_columns(self) -> tuple[str, ...]:
        """The named ones, the language if none of those is it, and the further ones."""
        has_language = self.implied or "lang" in self.columns
        return (*self.columns, *(() if has_language else ("lang",)), *self.further)

    @property
    def language_place(self) -> int:
        return next(n for n, x in enumerate(self.all_columns) if x in ("lang", *self.implied))

    @property
    def names_only_a_date(self) -> bool:
        """Besides the language. If so, any other column may be what changes a share."""
        named = [x for x in self.columns if x not in ("lang", *self.implied)]
        return self.date_place is not None and len(named) == 1

    def categories(self, values: Sequence[str]) -> dict[str, str]:
        """A document's cells in the columns that are not named."""
        others = values[len(self.columns) :]
        return dict(zip(others[::2], others[1::2], strict=True))

    def moments(self, values: Sequence[str]) -> list[Moment]:
        """Of a document's dates. It usually has one."""
        if self.date_place is None or not (self.style and values and values[self.date_place]):
            return []
        return [_moment(x, self.style) for x in values[self.date_place].split(LIST_SEPARATOR)]

    def cells_of(self, values: Sequence[str], moments: Sequence[Moment]) -> tuple[str, ...]:
        """A document's cells in the named and the further columns, with periods for its dates."""
        cells = list(values[: len(self.columns)]) or [""] * len(self.columns)
        if self.date_place is not None:
            cells[self.date_place] = LIST_SEPARATOR.join([period for period, _ in moments])
        if self.further:
            others = self.categories(values)
            cells += [others.get(column, "") for column in self.further]
        return tuple(cells)

    def combinations(self, lang: str, cells: Sequence[str]) -> tuple[list[Cell], tuple[int, ...]]:
        """Of a document's values in `all_columns`, and how many it has in each: a list has several.

        `cells` are from `cells_of`.
        """
        by_column = dict(zip((*self.columns, *self.further), cells, strict=True))
        choices: list[list[str | None]] = []
        for column in self.all_columns:
            texts = cell.split(LIST_SEPARATOR) if (cell := by_column.get(column)) else []
            own: Sequence[str | None] = texts
            if column in ("lang", *self.implied):  # whose cells may spell the language in any way
                own = [declared_language(x, (lang,)) or lang for x in texts] or [lang]
            choices.append(list(dict.fromkeys(own)) or [None])
        items = tuple(map(len, choices))
        if prod(items) > _MOST_CELLS_OF_DOCUMENT:
            raise InputError(
                f"A document has over {_MOST_CELLS_OF_DOCUMENT:,} combinations of values in "
                f"{', '.join(self.columns)}. Group by fewer columns."
            )
        return list(product(*choices)), items


@lru_cache(1 << 16)
def _moment(text: str, style: DateStyle) -> Moment:
    if not style.format and (day := _BEFORE_TIME.match(text)):
        return _moment(day[0], style)  # which is remembered, as few times of day would be
    period = period_of(text, style) or ""
    days = (period_of(text, style._replace(period=finer)) for finer in ("day", "month"))
    return period, next(filter(None, days), period)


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
