"""Tables of plain text, with columns `id`, `text` and perhaps `title`, in any letter case."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mlptm_spark.corpus.files import InputFile, damaged, read_records, with_file
from mlptm_spark.corpus.formats.base import ARTICLE, INVALID, Format, Page
from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location

_COLUMNS = ("id", "text", "title", "url", "revid")
_LARGEST_FOOTER = 1 << 28
_SPARK_TYPES: dict[str, T.DataType] = {
    **dict.fromkeys(("string", "large_string", "string_view"), T.StringType()),
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), T.IntegerType()),
    **dict.fromkeys(("int64", "uint32"), T.LongType()),
    "uint64": T.DecimalType(20),
    "double": T.DoubleType(),
    "bool": T.BooleanType(),
}
_WIKIMEDIA_URL = re.compile(
    r"https?://[\w.-]+\.wi(?:ki(?:pedia|media|voyage|news|source|books|quote|versity)|ktionary)\.org/"
)


class JsonLines(Format):
    name = "JSON Lines"
    record_name = "line"

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b"{")

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        return read_records(spark, files)

    def parse(self, record: bytes) -> Iterator[Page]:
        if not record.strip():
            return
        try:
            row = from_json(record)
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            yield Page(INVALID, text=f"not one JSON object in UTF-8 ({cause})")
        else:
            whole = isinstance(row, dict)
            yield _page(row, self.column) if whole else Page(INVALID, text="not a JSON object")


class QueryLines(Format):
    """An id, a tab and a text. There is a header only if its first field is `id`."""

    name = "TSV (id, tab, text)"
    record_name = "line"

    def __init__(self, files: Sequence[InputFile]) -> None:
        firsts = (file.head.splitlines()[0].strip() for file in files)
        self._headers = {
            line for line in firsts if line.split(b"\t")[0].strip(b'" ').lower() == b"id"
        }

    @staticmethod
    def recognises(head: bytes) -> bool:
        return b"\t" in head and b"\0" not in head

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        return read_records(spark, files)

    def parse(self, record: bytes) -> Iterator[Page]:
        if not record.strip() or record.strip() in self._headers:
            return
        try:
            identifier, tab, text = record.decode().partition("\t")
        except UnicodeDecodeError as error:
            yield Page(INVALID, text=f"byte {error.start + 1} is not UTF-8")
            return
        if tab and (identifier := identifier.strip('" ')):
            yield Page(ARTICLE, identifier, text=text)
        else:
            yield Page(INVALID, text=f"{record.decode()!r:.60} is not an id, a tab and a text")


class Parquet(JsonLines):
    name = "Parquet"
    record_name = "row"

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b"PAR1")

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        by_schema: dict[T.StructType, list[str]] = {}
        for file in files:
            wanted = _wanted_columns(file.location, self.column)
            by_schema.setdefault(wanted, []).append(file.location.pattern)
        tables = (
            with_file(spark.read.schema(schema).parquet(*paths))
            for schema, paths in by_schema.items()
        )
        # As JSON, files with different columns and types become one frame.
        return reduce(DataFrame.union, map(_as_json, tables))


def _wanted_columns(file: Location, extra: str | None) -> T.StructType:
    """From the file's own footer. Spark would fill a missing column with nulls, and refuse a file
    for the type of a column that we never read."""
    try:
        size = file.stat().size
        length = int.from_bytes(file.read(4, start=max(0, size - 8)), "little") + 8
        footer = file.read(min(length, _LARGEST_FOOTER), start=max(0, size - length))
        columns = pq.read_schema(pa.BufferReader(b"PAR1" + footer))
    except (pa.ArrowException, OSError):
        raise damaged(str(file), "it has no readable Parquet footer") from None
    if fault := _missing_column(columns.names):
        raise InputError(f"{file}: {fault}.")
    wanted = T.StructType()
    for column in columns:
        name, kind = column.name.strip().lower(), column.type
        listed = name == extra and (pa.types.is_list(kind) or pa.types.is_large_list(kind))
        kind = str(kind.value_type if listed or pa.types.is_dictionary(kind) else kind)
        if name in (*_COLUMNS, extra) and kind in _SPARK_TYPES:
            wanted.add(
                column.name, T.ArrayType(_SPARK_TYPES[kind]) if listed else _SPARK_TYPES[kind]
            )
        elif name in ("id", "text", extra):
            raise InputError(f"{file}: the column {column.name} holds {kind}, not text or numbers.")
    return wanted


def _as_json(table: DataFrame) -> DataFrame:
    record = F.to_json(F.struct(*table.drop("file").columns), {"ignoreNullFields": "false"})
    return table.select("file", record.cast("binary").alias("record"))


def _missing_column(names: Sequence[str]) -> str | None:
    missing = {"id", "text"}.difference(name.strip().lower() for name in names)
    if not missing:
        return None
    return f"no {' or '.join(sorted(missing))} among the columns ({', '.join(names[:20])})"


def _page(record: Mapping[str, Any], column: str | None) -> Page:
    if fault := _missing_column(list(record)):
        return Page(INVALID, text=fault)
    row = {name.strip().lower(): value for name, value in record.items()}
    identifier, text, title = _identifier(row["id"]), row["text"], row.get("title")
    if not identifier:
        return Page(INVALID, text=f"the id is {row['id']!r:.60}, not a string or a whole number")
    if not isinstance(text, str | None):
        return Page(INVALID, text=f"the text of {identifier} is {text!r:.60}, not a string")
    if (values := cell_values(row.get(column) if column else None)) is None:
        return Page(
            INVALID, text=f"the {column} of {identifier} is not a value or a list of values"
        )
    from_wiki = "revid" in row or bool(_WIKIMEDIA_URL.match(str(row.get("url"))))
    title = None if title is None else str(title)
    revid = _identifier(row.get("revid")) or ""
    revision = int(revid) if revid.isdecimal() and len(revid) < 19 else 0
    return Page(ARTICLE, identifier, title, text or "", revision, from_wiki, values)


def cell_values(cell: Any) -> list[str] | None:
    """A cell that holds nothing, one value or a list. None if it holds anything else."""
    values = [value for value in (cell if isinstance(cell, list) else [cell]) if value is not None]
    if any(isinstance(value, dict | list) for value in values):
        return None
    texts = ((_identifier(value) or str(value)).strip() for value in values if value == value)
    return [text for text in texts if text]


def _identifier(value: Any) -> str | None:
    """pandas writes whole numbers as floats once a column has held a gap: 7.0 is the id 7."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if type(value) in (str, int) else None
