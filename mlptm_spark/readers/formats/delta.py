"""A Delta table's current version, by Delta's own library, which knows the deleted rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.formats.parquet import json_record, wanted_columns
from mlptm_spark.readers.formats.rows import ROW_PLACE, cell_of
from mlptm_spark.readers.records import Records, shared_out, unpack_files
from mlptm_spark.storage.table_folders import is_commit

_EXPANSION = 4  # of Parquet, about


class Delta(JsonLines):
    """Its file is the commit of a version. One task reads each table."""

    name = "Delta"
    record_name = "row"

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return is_commit(file.location)

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        return True

    def is_unsplittable(self, file: InputFile) -> bool:
        return False  # `records` shares the rows out

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        columns = {}
        size = 0
        for commit in map(str, files):
            with _opened(commit) as table:
                types = {field.name: field.type.type for field in table.schema().fields}
                size += sum(pa.table(table.get_add_actions())["size_bytes"].to_pylist())
            columns[commit] = wanted_columns(_folder(commit), types, self.options)
        runner.admit(_EXPANSION * size)
        return shared_out(
            unpack_files(runner, files, partial(self._rows, columns)), _EXPANSION * size
        )

    def _rows(
        self, columns: dict[str, list[str]], commit: str, _: BinaryIO
    ) -> Iterator[tuple[int, bytes]]:
        names = [name.strip().lower() for name in columns[commit]]
        has_ids = self.options.columns_among(names, needs_id=True)
        seen = Counter[int]()  # a table's rows have no order, so those of equal text are numbered
        with _opened(commit) as table:
            for batch in pa.RecordBatchReader.from_stream(table.scan(columns[commit])):
                for row in batch.rename_columns(names).to_pylist():
                    if not has_ids:
                        text = hash(repr([cell_of(row, x) for x in self.options.text_columns]))
                        seen[text] += 1
                        row[ROW_PLACE] = f"{_folder(commit).rpartition('/')[2]}:{seen[text]}"
                    yield 0, json_record(row)


def _folder(commit: str) -> str:
    return commit.rsplit("/", 2)[0]


@contextmanager
def _opened(commit: str) -> Iterator[Any]:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        yield DeltaTable(_folder(commit), int(commit.rpartition("/")[2].removesuffix(".json")))
    except (DeltaError, OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{_folder(commit)}: Delta's library cannot read the table ({cause}). It takes a "
            "store's credentials from the environment."
        ) from None
