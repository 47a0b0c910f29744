"""Parquet: the user's, and Hugging Face's copies of Wikipedia."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import partial, reduce

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mlptm_spark.errors import InputError
from mlptm_spark.readers.compression import PARQUET_MAGIC
from mlptm_spark.readers.files import InputFile, damaged
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS, WIKI_COLUMNS, missing_columns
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
        return bool(options.columns_among(name.strip().lower() for name in columns_of(file).names))

    def is_unsplittable(self, file: InputFile) -> bool:
        return not _spark_reads(file, self._wanted_columns(file))

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        by_schema: dict[T.StructType, list[InputFile]] = {}
        for file in files:
            by_schema.setdefault(self._wanted_columns(file), []).append(file)
        return reduce(DataFrame.union, (json_rows(spark, *entry) for entry in by_schema.items()))

    def _wanted_columns(self, file: InputFile) -> T.StructType:
        options = self.options
        columns = columns_of(file)
        if not (needed := options.columns_among(name.strip().lower() for name in columns.names)):
            raise InputError(f"{file}: {missing_columns(columns.names, options)}.")
        optional = (options.title_column, *WIKI_COLUMNS, *LANGUAGE_COLUMNS)
        wanted = {*needed, options.extra_column, *options.grouping_columns}
        return spark_columns(file, columns, wanted, optional)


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
    if any(x.name in wanted.names and "nanoseconds" in str(x.logical_type) for x in footer.schema):
        return False
    columns = range(footer.num_columns if footer.num_row_groups else 0)
    return all(footer.row_group(0).column(number).compression != "BROTLI" for number in columns)


def spark_columns(
    file: InputFile, columns: pa.Schema, needed: Collection[str | None], optional: Collection[str]
) -> T.StructType:
    return T.StructType(list(_fields(file, columns, needed, optional)))


def _fields(
    file: InputFile, columns: pa.Schema, needed: Collection[str | None], optional: Collection[str]
) -> Iterator[T.StructField]:
    for column in columns:
        name = column.name.strip().lower()
        dtype = column.type
        listed = pa.types.is_list(dtype) or pa.types.is_large_list(dtype)
        dtype = str(dtype.value_type if listed or pa.types.is_dictionary(dtype) else dtype)
        dtype = (
            "timestamp" if dtype.startswith("timestamp") and dtype not in _SPARK_TYPES else dtype
        )
        if (name in needed or name in optional) and (known := _SPARK_TYPES.get(dtype)):
            yield T.StructField(column.name, T.ArrayType(known) if listed else known)
        elif name in needed:
            raise InputError(
                f"{file}: the column {column.name} holds {dtype}, not text, numbers or dates."
            )


def json_rows(spark: SparkSession, schema: T.StructType, files: Sequence[InputFile]) -> DataFrame:
    """As JSON, files with different columns and types become one frame."""
    by_spark = [file for file in files if _spark_reads(file, schema)]
    by_arrow = [file for file in files if not _spark_reads(file, schema)]
    frames = [_rows_by_spark(spark, schema, by_spark)] if by_spark else []
    if by_arrow:
        frames.append(unpack_files(spark, by_arrow, partial(_rows_by_arrow, schema.names)))
    return reduce(DataFrame.union, frames)


def _rows_by_arrow(columns: list[str], name: str, content: bytes) -> Iterator[tuple[int, bytes]]:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=columns):
            yield from (
                (0, json.dumps(row, default=_date_text).encode()) for row in batch.to_pylist()
            )
    except (pa.ArrowException, OSError) as error:
        raise damaged(name, str(error)) from None


def _date_text(value: date) -> str:
    """A time with a zone is given in UTC, as Spark gives it."""
    return str(value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value)


def _rows_by_spark(
    spark: SparkSession, schema: T.StructType, files: Sequence[InputFile]
) -> DataFrame:
    table = spark.read.schema(schema).parquet(*(file.location.as_glob for file in files))
    cells = (F.col(f"`{name}`") for name in schema.names)
    record = F.to_json(F.struct(*cells), {"ignoreNullFields": "false", "timeZone": "UTC"}).cast(
        "binary"
    )
    return with_file(table.withColumn("record", record)).select("file", "record", "line")
