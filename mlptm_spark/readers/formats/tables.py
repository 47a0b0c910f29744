"""A catalog's table, or a DataFrame that a program gives."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from math import ceil
from typing import Any

import pyarrow as pa

from mlptm_spark.engine.files import TASK_BYTES
from mlptm_spark.engine.runner import Dataset, Runner
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.errors import InputError
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines, with_place
from mlptm_spark.readers.formats.parquet import json_records, types_of, wanted_columns
from mlptm_spark.readers.records import Record, Records, in_batches, shared_out
from mlptm_spark.settings.tables import TABLE, given_table, is_spark_frame
from mlptm_spark.storage.catalog import table_rows
from mlptm_spark.storage.driver import spark_error_line

_ROWS_PER_TASK = 20_000  # at most


class TableRows(JsonLines):
    """It has no files. A record's line is its row's number."""

    name = "table"
    record_name = "row"

    def __init__(self, lang: str, path: str, options: ReadOptions) -> None:
        super().__init__(lang, [], options)
        self.path = str(path)

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        rows = table_rows(runner.spark, self.path)
        read = self._spark_rows if is_spark_frame(rows) else self._own_rows
        parts = read(runner, rows)
        sizes = parts.map(lambda own: (len(own), sum(map(len, own)))).by_place().collect()
        counts = [sum(count for count, _ in own) for _, own in sizes]
        if not any(counts):
            raise InputError(f"{self.path} has no rows.")
        size = sum(size for _, own in sizes for _, size in own)
        prefix = "rows" if given_table(self.path) else self.path.removeprefix(TABLE)
        firsts = list(accumulate(counts, initial=1))
        numbered = partial(_numbered, self.path, prefix, firsts)
        records = parts.by_place().flat_map(numbered)
        return shared_out(records, size) if len(counts) < runner.slots else records

    def _spark_rows(self, runner: Runner, rows: Any) -> Dataset[list[bytes]]:
        from mlptm_spark.engine.spark.frames import json_rows_of  # it loads Spark

        if rows.isStreaming:
            raise InputError(f"{self.path} is a stream, and a job reads a table that has an end.")
        names = wanted_columns(self.path, dict(rows.dtypes), self.options)
        with spark_error_line(f"{self.path} cannot be read"):
            return json_rows_of(runner, rows, names).keep()

    def _own_rows(self, runner: Runner, rows: Any) -> Dataset[list[bytes]]:
        if isinstance(rows, pa.Table):
            table = rows.select(wanted_columns(self.path, types_of(rows.schema), self.options))
        else:
            from mlptm_spark.readers import frames  # it loads Narwhals

            frame = frames.eager_frame(rows)
            types = frames.column_types(frame)
            table = frames.arrow_columns(frame, wanted_columns(self.path, types, self.options))
        tasks = max(runner.slots, table.nbytes // TASK_BYTES, len(table) // _ROWS_PER_TASK)
        batches = table.to_batches(max(1, ceil(len(table) / tasks)))
        runs = in_runs(batches, len, len(table) / tasks)
        parts = [[row for batch in run for row in json_records(batch)] for run in runs]
        return runner.distribute(parts)


def _numbered(
    name: str, prefix: str, firsts: list[int], placed: tuple[int, list[list[bytes]]]
) -> Iterator[list[Record]]:
    """Each row gets its `ROW_PLACE`, in case it has no id."""
    rows = enumerate(chain.from_iterable(placed[1]), firsts[placed[0]])
    return in_batches((name, n, with_place(x, f"{prefix}:{n}")) for n, x in rows)
