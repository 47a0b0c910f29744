"""What `trends` sums the mixtures by, which it decides before it reads any words."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Self

import pyarrow as pa

from mlptm_spark.applications.trends import mix_columns
from mlptm_spark.applications.trends.grouping import Cell, Grouping, Moment
from mlptm_spark.applications.trends.mix_columns import Counts
from mlptm_spark.applications.trends.timeline import Timeline
from mlptm_spark.engine.batches import Batches, rows_of
from mlptm_spark.errors import InputError

log = logging.getLogger(__name__)

NO_BLOCK = -1
_MOST_ROWS = 10_000_000  # of the table: cells times topics
_MOST_SUMS = 20_000_000  # units times topics


class Unit(NamedTuple):
    """The documents that are summed together. One with a list is in a unit for each item."""

    values: Cell  # in `Grouping.all_columns`
    items: tuple[int, ...]  # how many values its documents have in each column
    block: int


@dataclass(frozen=True)
class Plan:
    grouping: Grouping
    timeline: Timeline
    left: dict[str, str]  # the columns whose mix is not kept fixed, and why

    @classmethod
    def of(cls, grouping: Grouping, heads: Batches, topics: int) -> Self:
        """`heads` has each document's `lang` and `values`."""
        documents, columns = heads.map(partial(_survey, grouping)).reduce(_merged)
        left = {}
        shifts = {}
        for name, counts in sorted(columns.items()):
            if name in grouping.columns:
                if counts and mix_columns.restates_date(counts):
                    left[name] = mix_columns.RESTATES_DATE
            elif counts is None:
                left[name] = mix_columns.MANY_VALUES
            elif reason := mix_columns.reason_to_leave(counts, documents):
                left[name] = reason
            else:
                shifts[name] = mix_columns.shift(counts, documents)
        further = tuple(sorted(shifts, key=lambda name: (-shifts[name], len(name))))
        plan = cls(replace(grouping, further=further), Timeline.of(documents), left)
        return plan._fitted(heads, topics)

    def _fitted(self, heads: Batches, topics: int) -> Self:
        """Without the further columns that change least, or the blocks, if the sums need that."""
        grouping = self.grouping
        units = heads.map(lambda batch: {x for own in self.units(batch) for x in own})
        found = units.reduce(set.union)
        cells = len({unit.values[: len(grouping.columns)] for unit in found})
        if cells > (most := _MOST_ROWS // topics):
            raise InputError(
                f"--by {' '.join(grouping.columns)} has {cells:,} combinations of values, and with "
                f"this model there may be {most:,}. Group by fewer columns, or by a longer period."
            )
        if len(found) * topics <= _MOST_SUMS or not (grouping.further or self.timeline.blocks):
            return self
        if not grouping.further:
            log.warning("with so many cells, a burst of a few days may pass for a rise or fall")
            return replace(self, timeline=replace(self.timeline, blocks={}))
        *kept, dropped = grouping.further
        left = self.left | {dropped: mix_columns.TOO_FINE}
        fewer = replace(self, grouping=replace(grouping, further=tuple(kept)), left=left)
        return fewer._fitted(heads, topics)

    def units(self, batch: pa.RecordBatch) -> Iterator[list[Unit]]:
        """Each document's."""
        combinations = cache(self.grouping.combinations)
        for lang, values in rows_of(batch, "lang", "values"):
            moments = self.grouping.moments(values)
            cells, items = combinations(lang, self.grouping.cells_of(values, moments))
            block = self.timeline.blocks.get(moments[0], NO_BLOCK) if moments else NO_BLOCK
            yield [Unit(own, items, block) for own in cells]

    def span(self, values: Sequence[str]) -> int:
        moments = self.grouping.moments(values)
        return self.timeline.spans[moments[0][0]] if moments else -1

    @property
    def fixed(self) -> list[int]:
        """The places of the columns whose mix is kept fixed."""
        columns = enumerate(self.grouping.all_columns)
        return [n for n, x in columns if n != self.grouping.date_place and x not in self.left]


# The dated documents, and those with each value of each column. One of many values has None.
_Survey = tuple[Counter[Moment], dict[str, Counts | None]]


def _survey(grouping: Grouping, batch: pa.RecordBatch) -> _Survey:
    documents = Counter[Moment]()
    columns: dict[str, Counts] = defaultdict(Counter)
    unjudged = (grouping.date_place, grouping.language_place)
    named = [(n, x) for n, x in enumerate(grouping.columns) if n not in unjudged]
    for values in batch["values"].to_pylist():
        for moment in grouping.moments(values):
            documents[moment] += 1
            own = {name: values[place] for place, name in named if values[place]}
            for name, value in (own | grouping.categories(values)).items():
                columns[name][value, moment] += 1
    return documents, {name: _if_few(counts) for name, counts in columns.items()}


def _merged(first: _Survey, second: _Survey) -> _Survey:
    columns = dict(first[1])
    for name, counts in second[1].items():
        known = columns.get(name, Counter())
        columns[name] = None if known is None or counts is None else _if_few(known + counts)
    return first[0] + second[0], columns


def _if_few(counts: Counts) -> Counts | None:
    return counts if len({value for value, _ in counts}) <= mix_columns.MOST_VALUES else None
