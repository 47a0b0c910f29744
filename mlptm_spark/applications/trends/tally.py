"""The sums of the documents' mixtures in each unit of a plan. All else is computed from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.applications.trends.plan import Plan, Unit
from mlptm_spark.applications.trends.shares import Sums, summing
from mlptm_spark.engine.batches import (
    ADDRESS,
    Batches,
    by_key,
    key_numbers,
    only,
    places_for,
    with_answers,
    with_columns,
)

Mixtures = Callable[[str, pa.RecordBatch], np.ndarray]  # (rows, topics) for rows of one language

_KEYS = pa.schema([("id", pa.string()), ("span", pa.int64()), ADDRESS])
_VERSIONS = pa.schema([("versions", pa.int64())])
# Sums of multiples of this are exact, so they do not depend on how the documents are divided.
_GRAIN = 2.0**-32


@dataclass(frozen=True)
class Tally:
    plan: Plan
    values: list[list[str | None]]  # each column's, in order, with None last
    codes: np.ndarray  # (units, columns): places in `values`
    items: np.ndarray  # (units, columns)
    blocks: np.ndarray  # (units,)
    sums: Sums
    # (units,): over the documents, the number of languages in which each has a version. Versions
    # of one text vary together, so a sum's variance grows by up to that number.
    versions: np.ndarray

    @classmethod
    def of(cls, plan: Plan, articles: Batches, mixtures: Mixtures, topics: np.ndarray) -> Self:
        """`articles` may be from `with_versions`. One whose mixture is all zeros is left out."""
        summed: dict[Unit, np.ndarray] = {}
        parts = articles.flat_map(partial(_sums, plan, mixtures, topics))
        for units, rows in parts.keep().stream():
            for unit, row in zip(units, rows, strict=True):
                summed[unit] = summed.get(unit, 0) + row
        units = sorted(summed, key=lambda unit: ([*map(_in_order, unit.values)], *unit[1:]))
        places = range(len(plan.grouping.all_columns))
        values = [sorted({unit.values[n] for unit in units}, key=_in_order) for n in places]
        numbers = [{value: code for code, value in enumerate(own)} for own in values]
        codes = np.array([[numbers[n][unit.values[n]] for n in places] for unit in units], int)
        items = np.array([unit.items for unit in units], int)
        rows = np.empty((len(units), 2 + 2 * len(topics)))
        for row, unit in zip(rows, units, strict=True):
            row[:] = summed.pop(unit)
        sums = Sums(rows[:, 0], *np.split(rows[:, 2:], 2, axis=1))
        blocks = np.array([unit.block for unit in units], int)
        shape = (len(units), len(places))
        return cls(
            plan, values, codes.reshape(shape), items.reshape(shape), blocks, sums, rows[:, 1]
        )

    @property
    def documents(self) -> int:
        return round(float(self.sums.documents @ self.parts()))

    def parts(self, *places: int) -> np.ndarray:
        """(units,): how much a unit's documents count, if only these columns tell them apart."""
        return np.asarray(1 / np.delete(self.items, places, axis=1).prod(axis=1))

    def numbers(self, *places: int) -> np.ndarray:
        """(units,): from 0, in the order of the values in these columns, and equal if those are."""
        return numbered(self.codes[:, list(places)])

    def pooled(self, *places: int) -> "Pooled":
        """A cell for each combination of values in these columns."""
        numbers = self.numbers(*places)
        membership = summing(numbers, self.parts(*places))
        codes = self.codes[np.unique(numbers, return_index=True)[1]][:, list(places)]
        sums = Sums(*(membership @ field for field in self.sums))
        is_one_language = self.plan.grouping.language_place in places
        versions = sums.documents if is_one_language else membership @ self.versions
        names = [self.values[place] for place in places]
        return Pooled(names, codes, sums, sums.scaled(sums.documents / versions))


@dataclass(frozen=True)
class Pooled:
    values: Sequence[Sequence[str | None]]
    codes: np.ndarray  # (cells, columns)
    sums: Sums
    independent: Sums  # in which the versions of a text count as one document


def numbered(rows: np.ndarray) -> np.ndarray:
    """Each row's place among the distinct ones, in their order."""
    numbers = np.zeros(len(rows), int)
    for column in rows.T:
        own = column - column.min(initial=0)
        numbers = np.unique(numbers * (own.max(initial=0) + 1) + own, return_inverse=True)[1]
    return numbers


def with_versions(plan: Plan, articles: Batches, heads: Batches, count: int) -> Batches:
    """The column `versions` counts the articles with a row's id and of its time, in any language.

    Ids that are equal by chance, such as the rows' numbers in two files, seldom share a time.
    """

    def keys(batch: pa.RecordBatch) -> pa.RecordBatch:
        spans = list(map(plan.span, batch["values"].to_pylist()))
        return with_columns(batch, span=pa.array(spans, pa.int64()))

    def counted(batch: pa.RecordBatch) -> pa.RecordBatch:
        numbers = key_numbers(batch, "id", "span")
        own = with_columns(batch, versions=np.bincount(numbers)[numbers])
        return own.filter(pc.field("versions") > 1)

    together = by_key(heads.map(keys), _KEYS, ["id"], places_for(heads.runner, count))
    return with_answers(articles, together.map(counted), _VERSIONS)


def _in_order(value: str | None) -> tuple[bool, str]:
    return value is None, value or ""


def _sums(
    plan: Plan, mixtures_of: Mixtures, topics: np.ndarray, batch: pa.RecordBatch
) -> Iterator[tuple[list[Unit], np.ndarray]]:
    """For each unit: its documents, their versions, the topics' sums, and those of squares."""
    for lang in batch["lang"].unique().to_pylist():
        own = only(batch, lang=lang)
        mixtures = np.asarray(mixtures_of(lang, own), float)
        totals = mixtures.sum(axis=1)
        numbers: dict[Unit, int] = {}
        members = [
            (numbers.setdefault(unit, len(numbers)), row)
            for row, units in enumerate(plan.units(own))
            if totals[row]
            for unit in units
        ]
        if members:
            shape = (len(numbers), len(own))
            membership = csr_array((np.ones(len(members)), tuple(np.array(members).T)), shape)
            weights = mixtures[:, topics] / np.where(totals, totals, 1)[:, None]
            counts = np.ones((len(own), 2))
            if "versions" in own.schema.names:
                counts[:, 1] = own["versions"].fill_null(1)
            powers = (np.rint(weights**power / _GRAIN) * _GRAIN for power in (1, 2))
            yield list(numbers), np.hstack([membership @ x for x in (counts, *powers)])
