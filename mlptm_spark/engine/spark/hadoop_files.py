"""Files that Spark's readers open for our tasks: remote ones, and bzip2 that is to be split."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mlptm_spark.engine.runner import Dataset, Runner, Value, union
from mlptm_spark.engine.spark.failures import SPARK_ERRORS, file_name
from mlptm_spark.engine.spark.frames import held_back, json_row
from mlptm_spark.engine.spark.runner import on_spark
from mlptm_spark.errors import DamagedFileError, InputError
from mlptm_spark.storage.locations import Location

_LARGEST_WHOLE_FILE = 1 << 30  # Spark takes a value of under 2 GB
_OPENING_COST = 32 << 10
_DAMAGE = re.compile(
    r"(?:java\.io\.(?:EOF|IO)Exception|ZipException|ChecksumException|Parquet\w*Exception): (.*)"
    r"|(compress\.bzip2\.\w+)"
)
_ENDLESS_RECORD = re.compile(r"Too many bytes before|OutOfMemoryError[\s\S]*LineReader")
_SPARK_TYPES: dict[str, T.DataType] = {
    **dict.fromkeys(("string", "large_string", "string_view"), T.StringType()),
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), T.IntegerType()),
    **dict.fromkeys(("int64", "uint32"), T.LongType()),
    "uint64": T.DecimalType(20),
    "float": T.FloatType(),
    "double": T.DoubleType(),
    "bool": T.BooleanType(),
    "date32[day]": T.DateType(),
    **dict.fromkeys(("timestamp[ms]", "timestamp[us]"), T.TimestampNTZType()),  # without a zone
    "timestamp": T.TimestampType(),
}
_FILE = "_metadata.file_path"


def read_whole(
    runner: Runner,
    files: Sequence[Location],
    read: Callable[[Iterator[tuple[str, BinaryIO]]], Iterable[Value]],
    task_bytes: int,
) -> Dataset[Value]:
    engine = on_spark(runner, f"Reading {files[0]}")
    sizes = {str(file): file.stat().size for file in files}
    opened = [x for x in files if x.spark_opens and sizes[str(x)]]  # it passes over an empty one
    others = [x for x in files if not (x.spark_opens and sizes[str(x)])]
    for file in (x for x in opened if sizes[str(x)] > _LARGEST_WHOLE_FILE):
        raise InputError(
            f"{file} is over {_LARGEST_WHOLE_FILE >> 30} GB, and Spark cannot stream it. Write its "
            "ending in lower case or, for Parquet, use zstd or snappy, and times in microseconds."
        )
    if sum(sizes[str(file)] for file in others) > _LARGEST_WHOLE_FILE:
        raise InputError(
            f"{others[0]}: files whose names start with . or _, or have a colon, may have "
            f"{_LARGEST_WHOLE_FILE >> 30} GB in all, since Spark cannot open them. Rename them."
        )
    found = [runner.distribute([(str(file), file.read()) for file in others])] if others else []
    if opened:
        with _planning(engine.spark, opened, task_bytes):
            whole = engine.spark.read.format("binaryFile").load([x.as_glob for x in opened])
            rows = whole.select(_FILE, "content").rdd
        found.append(engine.dataset(rows).map(lambda row: (file_name(row[0]), row[1])))
    by_place = union(found).by_place()
    return by_place.flat_map(lambda own: read((name, io.BytesIO(x)) for name, x in own[1]))


def read_pieces(
    runner: Runner,
    files: Sequence[Location],
    separator: str | None,
    read: Callable[[str, Iterator[bytes]], Iterable[Value]],
    task_bytes: int,
    is_damaged: bool,
) -> Dataset[Value]:
    """`read` gets a file's name, and the pieces between separators of `task_bytes` of it.

    They are bytes, since Spark's own decoding would replace what is not UTF-8.
    """
    engine = on_spark(runner, f"Reading {files[0]}")
    with _planning(engine.spark, files, task_bytes):
        reader = engine.spark.read.option("ignoreCorruptFiles", is_damaged)
        lines = reader.text([file.as_glob for file in files], lineSep=separator)
        rows = lines.select(_FILE, F.col("value").cast("binary")).rdd

    def read_all(own: Iterable[Row]) -> Iterator[Value]:
        for uri, pieces in groupby(own, itemgetter(0)):
            yield from read(file_name(uri), (bytes(row[1]) for row in pieces))

    return engine.dataset(rows.mapPartitions(partial(held_back, read_all)))


def read_parquet(
    runner: Runner,
    files: Sequence[Location],
    columns: pa.Schema,
    read: Callable[[Iterator[tuple[str, int, bytes]]], Iterable[Value]],
    task_bytes: int,
) -> Dataset[Value]:
    """`read` gets each row as its file's name, its number from 1, and a JSON object."""
    engine = on_spark(runner, f"Reading {files[0]}")
    schema = T.StructType([T.StructField(x.name, _spark_type(x.type)) for x in columns])
    with _planning(engine.spark, files, task_bytes):
        table = engine.spark.read.schema(schema).parquet(*(file.as_glob for file in files))
        rows = table.select(_FILE, "_metadata.row_index", json_row(schema.names)).rdd
    numbered = rows.map(lambda row: (file_name(row[0]), row[1] + 1, bytes(row[2])))
    return engine.dataset(numbered.mapPartitions(partial(held_back, read)))


@contextmanager
def naming_damage(runner: Runner, files: Sequence[Location]) -> Iterator[None]:
    """Raise DamagedFileError if a reader of Spark's fails on one of these files."""
    try:
        yield
    except SPARK_ERRORS as error:
        trace = unquote(str(error))
        named = [file for file in files if str(file) in trace]
        if _ENDLESS_RECORD.search(trace):
            suspects = " or ".join(map(str, (named or files)[:5]))
            raise InputError(
                f"{suspects}: a line or page is too large for Java's memory."
            ) from None
        causes = _DAMAGE.findall(trace)
        spark = on_spark(runner, "Reading").spark
        if not causes or not (failed := named or _first_unreadable(spark, files)):
            raise
        cause = "".join(causes[-1]).strip().rstrip(".")
        raise DamagedFileError(max(map(str, failed), key=len), cause) from None


def _spark_type(arrow: pa.DataType) -> T.DataType:
    if pa.types.is_struct(arrow):
        return T.StructType([T.StructField(x.name, _spark_type(x.type)) for x in arrow])
    if pa.types.is_list(arrow):
        return T.ArrayType(_spark_type(arrow.value_type))
    return _SPARK_TYPES.get(str(arrow)) or _SPARK_TYPES[str(arrow).partition("[")[0]]


def _first_unreadable(spark: SparkSession, files: Sequence[Location]) -> list[Location]:
    """One file or none, found by halving. Spark 3.5 does not say which one it failed on."""

    def is_readable(some: list[Location]) -> bool:
        with suppress(*SPARK_ERRORS):
            return spark.read.text([file.as_glob for file in some]).count() >= 0
        return False

    suspects = [x for x in files if x.name.endswith((".gz", ".bz2")) and x.spark_opens]
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[half:] if is_readable(suspects[:half]) else suspects[:half]
    return suspects if suspects and not is_readable(suspects) else []


@contextmanager
def _planning(spark: SparkSession, files: Sequence[Location], task_bytes: int) -> Iterator[None]:
    """Spark has these only as settings of the session, so the user's are put back."""
    settings = {
        "spark.sql.files.maxPartitionBytes": task_bytes,
        "spark.sql.files.minPartitionNum": 1,
        "spark.sql.files.openCostInBytes": _OPENING_COST,
        # Otherwise it runs a task for each path, only to list it again.
        "spark.sql.sources.parallelPartitionDiscovery.threshold": len(files),
    }
    before = {name: spark.conf.get(name, None) for name in settings}
    for name, value in settings.items():
        spark.conf.set(name, str(value))
    try:
        yield
    finally:
        for name, old in before.items():
            spark.conf.unset(name) if old is None else spark.conf.set(name, old)
