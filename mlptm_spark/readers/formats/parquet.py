"""Parquet: the user's, and Hugging Face's copies of Wikipedia."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import starmap
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from mlptm_spark.engine.batches import with_columns
from mlptm_spark.engine.files import TASK_BYTES
from mlptm_spark.engine.runner import Runner, union
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.errors import InputError
from mlptm_spark.readers.compression import PARQUET_MAGIC
from mlptm_spark.readers.files import InputFile, damaged
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines, with_place
from mlptm_spark.readers.formats.rows import (
    LANGUAGE_COLUMNS,
    WIKI_COLUMNS,
    missing_columns,
)
from mlptm_spark.readers.records import Numbered, Record, Records, in_batches, unpack_files
from mlptm_spark.storage.locations import is_local

_LARGEST_FOOTER = 1 << 28
_ROWS_AT_ONCE = 1000
_LARGEST_SPLIT_GROUP = 64 << 20  # the rows of a larger row group are shared out
_READABLE_TYPE = re.compile(r"(?:large_)?string|u?int|float|double|bool|date32|timestamp")
# Text, numbers and truth values, as Arrow, Spark, Delta and Narwhals name them.
_CATEGORY_TYPE = re.compile(
    r"(?:large_)?string|varchar|dictionary|categorical|enum|bool|float|double|long"
    r"|(?:u|big|small|tiny)?int(?!erval)",
    re.IGNORECASE,
)


class Parquet(JsonLines):
    name = "Parquet"
    record_name = "row"

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return file.head.startswith(PARQUET_MAGIC)

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        return bool(options.columns_among(map(_folded, columns_of(file).names)))

    def is_unsplittable(self, file: InputFile) -> bool:
        if not (is_local(file.location.uri) or _spark_reads(file, self._wanted_columns(file))):
            return True
        return any(group.total_byte_size > _LARGEST_SPLIT_GROUP for group in _row_groups(file))

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        by_schema: dict[pa.Schema, list[InputFile]] = {}
        for file in files:
            by_schema.setdefault(self._wanted_columns(file), []).append(file)
        found = []
        for schema, own in by_schema.items():
            has_ids = self.options.columns_among(map(_folded, schema.names), needs_id=True)
            found.append(json_rows(runner, schema, own, {} if has_ids else self.short_names))
        return union(found)

    def _wanted_columns(self, file: InputFile) -> pa.Schema:
        columns = columns_of(file)
        wanted = wanted_names(str(file), types_of(columns), self.options)
        chosen = chosen_columns(file, columns, *wanted)
        return columns.remove_metadata() if self.options.keeps_cells else chosen


def types_of(fields: Iterable[pa.Field]) -> dict[str, object]:
    return {field.name: field.type for field in fields}


def plain_columns(types: Mapping[str, object]) -> list[str]:
    """Those whose type could be a category's."""
    return [name for name, kind in types.items() if _CATEGORY_TYPE.match(str(kind))]


def wanted_names(
    table: str, types: Mapping[str, object], options: ReadOptions
) -> tuple[set[str], tuple[str, ...]]:
    """The columns that a job needs, and those that it reads if they are text."""
    names = list(types)
    if not (columns := options.columns_among(map(_folded, names))):
        raise InputError(f"{table}: {missing_columns(names, options)}.")
    needed = {columns[0], *columns[1], options.extra_column, *options.grouping_columns}
    optional = (options.title_column, *WIKI_COLUMNS, *LANGUAGE_COLUMNS)
    others = names if options.keeps_cells else plain_columns(types) * options.keeps_categories
    return set(filter(None, needed)), (*optional, *map(_folded, others))


def wanted_columns(table: str, types: Mapping[str, object], options: ReadOptions) -> list[str]:
    """The columns that a job reads, whole or in part."""
    needed, optional = wanted_names(table, types, options)
    wanted = {x for name in (*needed, *optional) for x in (name, name.partition(".")[0])}
    return [name for name in types if _folded(name) in wanted]


def json_records(rows: pa.RecordBatch) -> Iterator[bytes]:
    return map(json_record, _with_short_floats(rows).to_pylist())


def json_record(row: Mapping[str, object]) -> bytes:
    return to_json(_with_dates_as_text(row), fallback=str)


def _with_dates_as_text(value: object) -> object:
    if isinstance(value, dict):
        return {name: _with_dates_as_text(own) for name, own in value.items()}
    if isinstance(value, list):
        return list(map(_with_dates_as_text, value))
    if isinstance(value, bytes):  # which JSON cannot hold
        return {"bytes": len(value)}
    return _time_text(value) if isinstance(value, datetime) else value


def _folded(name: str) -> str:
    return name.strip().lower()


def columns_of(file: InputFile) -> pa.Schema:
    """From the file's own footer. Spark would fill a missing column with nulls, and refuse a file
    for the type of a column that we never read."""
    return _footer(file).schema.to_arrow_schema()


def _footer(file: InputFile) -> pq.FileMetaData:
    if file.location.read(len(PARQUET_MAGIC)) != PARQUET_MAGIC:
        raise InputError(
            f"{file} is a Parquet file that was compressed as a whole, which Spark cannot read. "
            "Unpack it: Parquet compresses its own pages."
        )
    try:
        length = int.from_bytes(file.location.read(4, start=max(0, file.size - 8)), "little") + 8
        start = max(0, file.size - length)
        footer = file.location.read(min(length, _LARGEST_FOOTER), start=start)
        return pq.read_metadata(pa.BufferReader(PARQUET_MAGIC + footer))
    except (pa.ArrowException, OSError):
        raise damaged(str(file), "it has no readable Parquet footer") from None


def _row_groups(file: InputFile) -> list[pq.RowGroupMetaData]:
    footer = _footer(file)
    return list(map(footer.row_group, range(footer.num_row_groups)))


def _spark_reads(file: InputFile, wanted: pa.Schema) -> bool:
    """Spark comes without a codec for Brotli, and refuses times in nanoseconds."""
    codecs = (x.column(n).compression for x in _row_groups(file)[:1] for n in range(x.num_columns))
    too_fine = (x.path for x in _footer(file).schema if "nanoseconds" in str(x.logical_type))
    is_too_fine = any({x, x.partition(".")[0]} & {*wanted.names} for x in too_fine)
    is_plain = chosen_columns(file, wanted, (), _paths(wanted)) == wanted
    return file.location.spark_opens and is_plain and not is_too_fine and "BROTLI" not in codecs


def _paths(fields: Iterable[pa.Field]) -> list[str]:
    """Each one's name, and `a.b` for its nested fields."""
    found = []
    for field in fields:
        dtype = getattr(field.type, "value_type", field.type)
        inner = _paths(dtype) if pa.types.is_struct(dtype) else []
        found += [name := _folded(field.name), *(f"{name}.{x}" for x in inner)]
    return found


def chosen_columns(
    file: InputFile, columns: pa.Schema, needed: Collection[str], optional: Collection[str]
) -> pa.Schema:
    """`a.b` names a nested field."""
    chosen = []
    for column in columns:
        name = _folded(column.name)
        dtype = column.type
        listed = pa.types.is_list(dtype) or pa.types.is_large_list(dtype)
        dtype = dtype.value_type if listed or pa.types.is_dictionary(dtype) else dtype
        inner = [
            [x.removeprefix(f"{name}.") for x in names if x.startswith(f"{name}.")]
            for names in (needed, optional)
        ]
        is_readable = bool(_READABLE_TYPE.match(str(dtype)))
        if pa.types.is_struct(dtype) and any(inner):
            dtype = pa.struct(chosen_columns(file, pa.schema(list(dtype)), *inner))
            is_readable = dtype.num_fields > 0
        if is_readable and (name in needed or name in optional or any(inner)):
            chosen.append((column.name, pa.list_(dtype) if listed else dtype))
        elif name in needed:
            raise InputError(
                f"{file}: the column {column.name} holds {dtype}, not text, numbers or dates."
            )
    return pa.schema(chosen)


class _Span(NamedTuple):
    """Some row groups of a file."""

    name: str
    groups: list[int] | None  # None for all
    first: int  # the number of its first row


def json_rows(
    runner: Runner, columns: pa.Schema, files: Sequence[InputFile], short_names: Mapping[str, str]
) -> Records:
    """As JSON, files with different columns and types are alike.

    With the files' `short_names`, each row gets its `ROW_PLACE`.
    """

    def record(name: str, number: int, row: bytes) -> Record:
        return name, 0, with_place(row, f"{short_names[name]}:{number}") if short_names else row

    def records(span: _Span, content: str | BinaryIO) -> Iterator[Record]:
        rows = enumerate(_rows(span, content, columns.names), span.first)
        return (record(span.name, number, row) for number, row in rows)

    def unpack(name: str, content: BinaryIO) -> Numbered:
        return (each[1:] for each in records(_Span(name, None, 1), content))

    remote = [file for file in files if not is_local(file.location.uri)]
    spans = [span for file in files if is_local(file.location.uri) for span in _spans(file)]
    found = [runner.distribute(spans).flat_map(lambda span: in_batches(records(span, span.name)))]
    if whole := [file for file in remote if not _spark_reads(file, columns)]:
        found.append(unpack_files(runner, whole, unpack))
    if sparks := [file.location for file in remote if _spark_reads(file, columns)]:
        from mlptm_spark.engine.spark.hadoop_files import read_parquet  # it loads Spark

        def read(rows: Iterator[tuple[str, int, bytes]]) -> Iterator[list[Record]]:
            return in_batches(starmap(record, rows))

        found.append(read_parquet(runner, sparks, columns, read, TASK_BYTES))
    return union(found)


def _spans(file: InputFile) -> Iterator[_Span]:
    first = 1
    for run in in_runs(enumerate(_row_groups(file)), lambda x: x[1].total_byte_size, TASK_BYTES):
        yield _Span(str(file), [number for number, _ in run], first)
        first += sum(group.num_rows for _, group in run)


def _rows(span: _Span, content: str | BinaryIO, columns: list[str]) -> Iterator[bytes]:
    try:
        with pq.ParquetFile(content, coerce_int96_timestamp_unit="us") as file:
            instants = {x.path for x in file.schema if x.physical_type == "INT96"}
            for batch in file.iter_batches(_ROWS_AT_ONCE, span.groups, columns):
                yield from json_records(_in_utc(batch, instants))
    except FileNotFoundError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{span.name}: the text {error.object!r:.60} is not UTF-8.") from None
    except (pa.ArrowException, OSError) as error:
        raise damaged(span.name, str(error)) from None


def _in_utc(rows: pa.RecordBatch, instants: set[str]) -> pa.RecordBatch:
    """Spark's older type of time does not name its zone."""
    names = instants.intersection(rows.schema.names)
    return with_columns(rows, **{x: rows[x].cast(pa.timestamp("us", "UTC")) for x in names})


def _with_short_floats(rows: pa.RecordBatch) -> pa.RecordBatch:
    """As a float32, 0.1 would become 0.10000000149011612."""
    narrow = (x.name for x in rows.schema if x.type == pa.float32())
    return with_columns(rows, **{x: rows[x].cast(pa.string()).cast(pa.float64()) for x in narrow})


def _time_text(value: datetime) -> str:
    """As Spark writes it, which gives a time with a zone in UTC."""
    time = value.astimezone(UTC) if value.tzinfo else value
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
