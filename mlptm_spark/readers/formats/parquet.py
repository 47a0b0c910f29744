"""Parquet: the user's, and Hugging Face's copies of Wikipedia."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import partial, reduce

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mlptm_spark.errors import InputError
from mlptm_spark.readers.compression import PARQUET_MAGIC
from mlptm_spark.readers.files import InputFile, damaged, file_name
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.formats.rows import (
    LANGUAGE_COLUMNS,
    ROW_PLACE,
    WIKI_COLUMNS,
    missing_columns,
)
from mlptm_spark.readers.records import unpack_files, with_file

_LARGEST_FOOTER = 1 << 28
_ROWS_AT_ONCE = 1000
_SPARK_TYPES: dict[str, T.DataType] = {
    **dict.fromkeys(("string", "large_string", "string_view"), T.StringType()),
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), T.IntegerType()),
    **dict.fromkeys(("int64", "uint32"), T.LongType()),
    "uint64": T.DecimalType(20),
    "float": T.FloatType(),
    "double": T.DoubleType(),
    "bool": T.BooleanType(),
    "date32[day]": T.DateType(),
    **dict.fromkeys(("timestamp[ms]", "timestamp[us]"), T.TimestampNTZType()),
    "timestamp": T.TimestampType(),
}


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
        return not _spark_reads(file, self._wanted_columns(file))

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        by_schema: dict[T.StructType, list[InputFile]] = {}
        for file in files:
            by_schema.setdefault(self._wanted_columns(file), []).append(file)
        frames = []
        for schema, own in by_schema.items():
            has_ids = self.options.columns_among(map(_folded, schema.names), needs_id=True)
            frames.append(json_rows(spark, schema, own, None if has_ids else self.short_names))
        return reduce(DataFrame.union, frames)

    def _wanted_columns(self, file: InputFile) -> T.StructType:
        columns = columns_of(file)
        return spark_columns(file, columns, *wanted_names(str(file), columns.names, self.options))


def wanted_names(
    table: str, names: list[str], options: ReadOptions
) -> tuple[set[str], tuple[str, ...]]:
    """The columns that a job needs, and those that it reads if they are text."""
    if not (columns := options.columns_among(map(_folded, names))):
        raise InputError(f"{table}: {missing_columns(names, options)}.")
    needed = {columns[0], *columns[1], options.extra_column, *options.grouping_columns}
    return set(filter(None, needed)), (options.title_column, *WIKI_COLUMNS, *LANGUAGE_COLUMNS)


def json_record(row: Mapping[str, object]) -> bytes:
    return json.dumps(row, default=_date_text).encode()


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


def _spark_reads(file: InputFile, wanted: T.StructType) -> bool:
    """Spark comes without a codec for Brotli, and refuses times in nanoseconds."""
    footer = _footer(file)
    too_fine = (x.path for x in footer.schema if "nanoseconds" in str(x.logical_type))
    if not file.spark_opens or any({x, x.partition(".")[0]} & {*wanted.names} for x in too_fine):
        return False
    columns = range(footer.num_columns if footer.num_row_groups else 0)
    return all(footer.row_group(0).column(number).compression != "BROTLI" for number in columns)


def spark_columns(
    file: InputFile, columns: pa.Schema, needed: Collection[str], optional: Collection[str]
) -> T.StructType:
    """`a.b` names a nested field."""
    return T.StructType(list(_fields(file, columns, needed, optional)))


def _fields(
    file: InputFile, columns: pa.Schema, needed: Collection[str], optional: Collection[str]
) -> Iterator[T.StructField]:
    for column in columns:
        name = _folded(column.name)
        dtype = column.type
        listed = pa.types.is_list(dtype) or pa.types.is_large_list(dtype)
        dtype = dtype.value_type if listed or pa.types.is_dictionary(dtype) else dtype
        inner = [
            [x.removeprefix(f"{name}.") for x in names if x.startswith(f"{name}.")]
            for names in (needed, optional)
        ]
        known = _SPARK_TYPES.get(str(dtype)) or _SPARK_TYPES.get(str(dtype).partition("[")[0])
        if pa.types.is_struct(dtype) and any(inner):
            known = spark_columns(file, pa.schema(list(dtype)), *inner)
        if known and (name in needed or name in optional or any(inner)):
            yield T.StructField(column.name, T.ArrayType(known) if listed else known)
        elif name in needed:
            raise InputError(
                f"{file}: the column {column.name} holds {dtype}, not text, numbers or dates."
            )


def json_rows(
    spark: SparkSession,
    schema: T.StructType,
    files: Sequence[InputFile],
    short_names: Mapping[str, str] | None = None,
) -> DataFrame:
    """As JSON, files with different columns and types become one frame.

    With the files' `short_names`, each row gets its `ROW_PLACE`.
    """
    by_spark = [file for file in files if _spark_reads(file, schema)]
    by_arrow = [file for file in files if not _spark_reads(file, schema)]
    frames = [_rows_by_spark(spark, schema, by_spark, short_names)] if by_spark else []
    if by_arrow:
        unpack = partial(_rows_by_arrow, schema.names, short_names)
        frames.append(unpack_files(spark, by_arrow, unpack))
    return reduce(DataFrame.union, frames)


def _rows_by_arrow(
    columns: list[str], short_names: Mapping[str, str] | None, name: str, content: bytes
) -> Iterator[tuple[int, bytes]]:
    try:
        batches = pq.ParquetFile(pa.BufferReader(content)).iter_batches(
            _ROWS_AT_ONCE, None, columns
        )
        for number, row in enumerate((row for x in batches for row in x.to_pylist()), 1):
            place = {ROW_PLACE: f"{short_names[name]}:{number}"} if short_names else {}
            yield 0, json_record(row | place)
    except (pa.ArrowException, OSError) as error:
        raise damaged(name, str(error)) from None


def _date_text(value: date) -> str:
    """A time with a zone is given in UTC, as Spark gives it."""
    return str(value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value)


def _rows_by_spark(
    spark: SparkSession,
    schema: T.StructType,
    files: Sequence[InputFile],
    short_names: Mapping[str, str] | None,
) -> DataFrame:
    table = spark.read.schema(schema).parquet(*(file.location.as_glob for file in files))
    cells = [F.col(f"`{name}`") for name in schema.names]
    if short_names:
        name_of = F.udf(lambda uri: short_names[file_name(uri)])
        place = (name_of("_metadata.file_path"), F.col("_metadata.row_index") + 1)
        cells.append(F.concat_ws(":", *place).alias(ROW_PLACE))
    record = F.to_json(F.struct(*cells), {"ignoreNullFields": "false", "timeZone": "UTC"}).cast(
        "binary"
    )
    return with_file(table.withColumn("record", record)).select("file", "record", "line")
