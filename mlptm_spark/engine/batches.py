"""Datasets of Arrow batches: regrouping their rows, and reading and writing them as tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from mlptm_spark.engine.runner import Dataset, Runner
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.outputs import Output

Batches = Dataset[pa.RecordBatch]

ADDRESS = pa.field("address", pa.int64())  # a row's place times 2^32, plus its number there
_ROWS_PER_PLACE = (20_000, 500_000)  # the fewest that are worth a task, and the most


def batch_of_rows(rows: Iterable[tuple[object, ...]], schema: pa.Schema) -> pa.RecordBatch:
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.record_batch(columns, schema=schema)


def joined(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.RecordBatch:
    """The schema's columns of all the batches, of which there may be none."""
    own = [batch.select(schema.names).cast(schema) for batch in batches]
    return own[0] if len(own) == 1 else pa.concat_batches([batch_of_rows([], schema), *own])


def as_batch(table: pa.Table) -> pa.RecordBatch:
    return joined(table.to_batches(), table.schema)


def with_columns(batch: pa.RecordBatch, **columns: Any) -> pa.RecordBatch:
    """They replace any of the same name."""
    return pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | columns)


def only(batch: pa.RecordBatch, **values: Any) -> pa.RecordBatch:
    """The rows that have these values in these columns."""
    for name, value in values.items():
        batch = filtered(batch, pc.equal(batch[name], value))
    return batch


def filtered(batch: pa.RecordBatch, is_kept: pa.Array | np.ndarray) -> pa.RecordBatch:
    """Arrow would copy the rows even if all are kept."""
    mask = pa.array(is_kept)
    return batch if mask.true_count == len(batch) else batch.filter(mask)


def rows_of(batch: pa.RecordBatch, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(batch[name].to_pylist() for name in names), strict=True)


def key_numbers(batch: pa.RecordBatch, *keys: str) -> np.ndarray:
    """(rows,): numbers from 0, equal just where all keys are. Null is a key like any other."""
    numbers = np.zeros(len(batch), np.int64)
    for key in keys:
        own = pc.dictionary_encode(batch[key], null_encoding="encode")
        both = numbers * len(own.dictionary) + np.asarray(own.indices)
        numbers = np.asarray(pc.dictionary_encode(both).indices, np.int64)
    return numbers


def ranked_within(
    batch: pa.RecordBatch, keys: Sequence[str], **order: str
) -> tuple[pa.RecordBatch, np.ndarray]:
    """The rows sorted by the keys and then in this order, and their ranks in each key, from 0."""
    rows = batch.sort_by([*((key, "ascending") for key in keys), *order.items()])
    numbers = key_numbers(rows, *keys)
    return rows, np.arange(len(rows)) - np.searchsorted(numbers, numbers)


def summed(batch: pa.RecordBatch, keys: Sequence[str], *names: str) -> pa.RecordBatch:
    """A row for each key, with the sums of the named columns."""
    groups = pa.Table.from_batches([batch]).group_by(keys, use_threads=False)
    sums = groups.aggregate([(name, "sum") for name in names])
    return as_batch(sums.rename_columns({f"{name}_sum": name for name in names}))


def hashes(batch: pa.RecordBatch, *keys: str) -> np.ndarray:
    """int64 (rows,): what Spark SQL's `xxhash64` gives for these columns of strings.

    Samples and stored fingerprints rest on it, so it never changes.
    """
    seeds = [42] * len(batch)
    for key in keys:
        texts = batch[key].cast(pa.string()).cast(pa.binary()).to_pylist()
        seeds = [
            seed if text is None else xxhash.xxh64_intdigest(text, seed)
            for text, seed in zip(texts, seeds, strict=True)
        ]
    return np.array(seeds, np.uint64).view(np.int64)


def places_for(runner: Runner, rows: int) -> int:
    """For short rows, where the result does not depend on the places."""
    fewest, most = _ROWS_PER_PLACE
    return max(1, ceil(rows / most), min(runner.slots, rows // fewest))


def regrouped(
    batches: Batches,
    schema: pa.Schema,
    place_of: Callable[[pa.RecordBatch], np.ndarray],
    places: int,
) -> Batches:
    """The schema's columns, as one batch in each place. It may be empty."""

    def route(placed: tuple[int, list[pa.RecordBatch]]) -> Iterator[tuple[int, pa.RecordBatch]]:
        if len(batch := joined(placed[1], schema)):
            own = place_of(batch) if places > 1 else np.zeros(len(batch), int)
            order = np.argsort(own, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
                # Never a slice, which would be pickled with all of its batch.
                yield int(own[rows[0]]), batch.take(rows)

    return batches.by_place().send(route, places).map(lambda got: joined(got[1], schema))


def by_key(batches: Batches, schema: pa.Schema, keys: Sequence[str], places: int) -> Batches:
    """`regrouped`, so that rows with equal keys meet."""
    return regrouped(batches, schema, lambda batch: hashes(batch, *keys) % places, places)


def addressed(batches: Batches, schema: pa.Schema) -> Batches:
    """One batch in each place, with the further column `ADDRESS`.

    What is found out about the rows elsewhere can then come back to them, so they need not move.
    """

    def numbered(placed: tuple[int, list[pa.RecordBatch]]) -> pa.RecordBatch:
        batch = joined(placed[1], schema)
        return with_columns(batch, address=(placed[0] << 32) + np.arange(len(batch)))

    return batches.by_place().map(numbered)


def with_answers(rows: Batches, answers: Batches, columns: pa.Schema) -> Batches:
    """The `addressed` rows, with these columns of the answer at their address, or else nulls."""

    def join(both: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
        own, answer = both
        found = pc.index_in(own["address"], answer["address"])
        return with_columns(own, **{name: answer[name].take(found) for name in columns.names})

    def place_of(batch: pa.RecordBatch) -> np.ndarray:
        return np.asarray(np.asarray(batch["address"]) >> 32)

    return rows.zip(regrouped(answers, columns.append(ADDRESS), place_of, rows.places)).map(join)


def counted(batches: Batches, *keys: str) -> Counter[tuple[Any, ...]]:
    """How many rows have each combination of these columns' values, of which there are few."""
    return sum(batches.map(lambda x: Counter(rows_of(x, *keys))).collect(), Counter())


def read_batches(
    runner: Runner, output: Output, table: str, schema: pa.Schema, *names: str
) -> Batches:
    """The named columns of the schema, or else all."""
    own = pa.schema(map(schema.field, names)) if names else schema
    return runner.read(output, table, own).map(as_batch)


def write_batches(draft: Draft, table: str, batches: Batches, schema: pa.Schema) -> None:
    """The schema's columns. A place's rows make one file."""

    def parts(placed: tuple[int, list[pa.RecordBatch]]) -> Iterator[pa.Table]:
        if len(batch := joined(placed[1], schema)):
            yield pa.Table.from_batches([batch])

    batches.by_place().write(draft.table_folder(table), parts, schema)


def moved(batches: Batches, schema: pa.Schema, runner: Runner) -> Batches:
    """The schema's columns on that runner. If it is another, they pass through this process."""
    if batches.runner is runner:
        return batches
    rows = joined(batches.map(lambda x: x.select(schema.names).cast(schema)).collect(), schema)
    # A slice would be pickled with all of its parent's bytes.
    parts = np.array_split(np.arange(len(rows)), runner.slots)
    return runner.distribute(list(map(rows.take, parts)))
