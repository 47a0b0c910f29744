"""Files as records of bytes, since Spark's own decoding would replace what is not UTF-8.

Every function here gives the columns `file`, `record` and `line` (0 where it is not known).
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import groupby
from urllib.parse import quote

import pyarrow as pa
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.deployment.cluster import expected_cores
from mlptm_spark.errors import InputError
from mlptm_spark.readers import splitting
from mlptm_spark.readers.compression import DECOMPRESSION_ERRORS, decompressed
from mlptm_spark.readers.files import OVERSIZE, DamagedFileError, InputFile, file_name
from mlptm_spark.readers.splitting import split_records
from mlptm_spark.storage.frames import batch_of_rows, frame_of_table, spark_schema

Records = Iterable[tuple[int, bytes]]  # each with the line on which it starts
Assembler = Callable[[str, Iterator[bytes]], Records]  # from a file's name and its pieces in order
Unpacker = Callable[[str, bytes], Records]  # from a file's name and its whole content

_RECORDS = pa.schema([("file", pa.string()), ("record", pa.binary()), ("line", pa.int64())])
_TASK_BYTES = 8 << 20  # of a file that Spark cannot split
_OPENING_COST = 32 << 10
_LARGEST_WHOLE_FILE = 1 << 30  # Spark and Arrow take a value of under 2 GB
# Hadoop holds a line whole however long it is, and a small compressed file can hide gigabytes in
# one. So our tasks decompress the files up to these sizes, which Spark would not split anyway.
_LARGEST_UNPACKED_BY_US = {"gz": 64 << 20, "bz2": 256 << 10}
_PROBES = 64  # places of a large plain file at which a record's end is sought
_PROBE_BYTES = 64 << 10
_COMPRESSED_PROBE_BYTES = 4 << 20


def read_records(
    spark: SparkSession, files: Sequence[InputFile], separator: str | None = None
) -> DataFrame:
    """Split the files at the separator, or else into lines. An oversized record stops the job."""
    frames = []
    for damaged in {file.is_damaged for file in files}:
        alike = [file for file in files if file.is_damaged == damaged]
        if ours := [file for file in alike if _is_unpacked_by_us(file)]:
            unpack = partial(_decompressed_records, separator, damaged)
            frames.append(unpack_files(spark, ours, unpack))
        if hadoops := [file for file in alike if not _is_unpacked_by_us(file)]:
            frames.append(_hadoop_records(spark, hadoops, separator, damaged))
    return reduce(DataFrame.union, frames)


def unpack_files(spark: SparkSession, files: Sequence[InputFile], unpack: Unpacker) -> DataFrame:
    """Hand each file's whole content to a task, for formats that Spark cannot read itself."""
    by_spark = [file for file in files if file.spark_opens]
    by_driver = [file for file in files if not file.spark_opens]
    for file in by_spark:
        if file.size > _LARGEST_WHOLE_FILE:
            raise InputError(
                f"{file} is over {_LARGEST_WHOLE_FILE >> 30} GB, and Spark cannot stream it. "
                "Write its ending in lower case or, for Parquet, use zstd or snappy, and times in "
                "microseconds."
            )

    def unpack_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows: list[tuple[str, bytes, int]] = []
        size = 0
        for batch in batches:
            for uri, content in zip(batch["file"].to_pylist(), batch["content"], strict=True):
                for line, record in unpack(file_name(uri), content.as_py()):
                    rows.append((uri, record, line))
                    size += len(record) + len(uri)
                    if size > _TASK_BYTES:
                        yield batch_of_rows(rows, _RECORDS)
                        rows.clear()
                        size = 0
        yield batch_of_rows(rows, _RECORDS)

    frames = [_sent_by_driver(spark, by_driver)] if by_driver else []
    if by_spark:
        with _planning_with(spark, _listed_already(by_spark)):
            whole = spark.read.format("binaryFile").load([x.location.as_glob for x in by_spark])
        frames.append(with_file(whole).select("file", "content"))
    tasks = max(expected_cores(spark), sum(file.size for file in files) // _TASK_BYTES)
    contents = reduce(DataFrame.union, frames).coalesce(tasks)
    return contents.mapInArrow(unpack_all, spark_schema(_RECORDS))


def with_file(frame: DataFrame) -> DataFrame:
    return frame.withColumns({"file": F.col("_metadata.file_path"), "line": F.lit(0).cast("long")})


def assemble_records(
    spark: SparkSession, files: Sequence[InputFile], separator: str, assemble: Assembler
) -> DataFrame:
    """For formats that must be read from their start: each file streams through one task."""

    def assemble_all(rows: Iterable[Row]) -> Iterator[tuple[str, bytes, int]]:
        for uri, own in groupby(rows, lambda row: row[0]):
            for line, record in assemble(file_name(uri), (bytes(row[1]) for row in own)):
                yield uri, record, line

    unsplit = {
        "files.maxPartitionBytes": max(_TASK_BYTES, *(file.size for file in files)),
        "files.minPartitionNum": 1,
        "files.openCostInBytes": _OPENING_COST,
    }
    with _planning_with(spark, unsplit | _listed_already(files)):
        pieces = read_records(spark, files, separator).drop("line").rdd
    return pieces.mapPartitions(assemble_all).toDF(spark_schema(_RECORDS))


def repartition_unsplit(records: DataFrame, unsplit: Iterable[InputFile]) -> DataFrame:
    """Share out the records of large files that one task had to read, for all to parse."""
    sizes = [file.size for file in unsplit]
    return share_out(records, sum(sizes)) if max(sizes, default=0) > _TASK_BYTES else records


def share_out(records: DataFrame, size: int) -> DataFrame:
    """`size` is that of their files."""
    cores = expected_cores(records.sparkSession)
    return records.repartition(max(cores, size // _TASK_BYTES), "record")


def _sent_by_driver(spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
    if sum(file.size for file in files) > _LARGEST_WHOLE_FILE:
        raise InputError(
            f"{files[0]}: files whose names start with . or _, or have a colon, may have "
            f"{_LARGEST_WHOLE_FILE >> 30} GB in all, since Spark cannot open them. Rename them."
        )
    names = [quote(str(file), safe="/:") for file in files]
    contents = pa.array([file.location.read() for file in files], pa.binary())
    return frame_of_table(spark, pa.table({"file": names, "content": contents}))


def _is_unpacked_by_us(file: InputFile) -> bool:
    if not file.spark_opens or file.compression is None:
        return not file.spark_opens
    return not file.hadoop_decompresses or file.size <= _LARGEST_UNPACKED_BY_US[file.compression]


def _decompressed_records(
    separator: str | None, damaged: bool, name: str, content: bytes
) -> Records:
    try:
        for record in split_records(name, decompressed(name, content), separator):
            yield 0, record
    except DECOMPRESSION_ERRORS as error:
        if not damaged:
            raise DamagedFileError(f"{name}\t{error}") from None


def _hadoop_records(
    spark: SparkSession, files: Sequence[InputFile], separator: str | None, damaged: bool
) -> DataFrame:
    for file in files:
        _probe_for_endless_record(file, separator)
    reader = spark.read.option("ignoreCorruptFiles", damaged)
    lines = with_file(reader.text([file.location.as_glob for file in files], lineSep=separator))
    record = F.col("value").cast("binary")
    refusal = F.concat_ws(" ", F.lit(OVERSIZE), "file", F.hex(F.substring(record, 1, 40)))
    oversize = F.octet_length("value") > splitting.LARGEST_RECORD
    checked = F.when(oversize, F.raise_error(refusal)).otherwise(record)
    return lines.select("file", checked.alias("record"), "line")


def _probe_for_endless_record(file: InputFile, separator: str | None) -> None:
    """A record of gigabytes would fill the Java heap before a task could measure it.

    A plain file is probed throughout, and a compressed one at its start.
    """
    if file.compression:
        if file.compression == "gz" or (separator or "\n").encode() not in file.head:
            start = file.location.read(_COMPRESSED_PROBE_BYTES)
            with suppress(*DECOMPRESSION_ERRORS):  # the probe cuts the stream
                deque(split_records(str(file), decompressed(str(file), start), separator), 0)
        return
    limit = splitting.LARGEST_RECORD
    ending = re.compile(re.escape(separator.encode()) if separator else rb"[\r\n]")
    for offset in range(0, file.size - limit, max(limit, file.size // _PROBES)):
        for length in (_PROBE_BYTES, limit // 16, limit + 1):
            if ending.search(content := file.location.read(length, start=offset)):
                break
        else:
            raise splitting.too_large(f"{file}, from byte {offset:,}", content)


def _listed_already(files: Sequence[InputFile]) -> dict[str, int]:
    """Settings that keep Spark from running a task for each path, only to list it again."""
    return {"sources.parallelPartitionDiscovery.threshold": len(files)}


@contextmanager
def _planning_with(spark: SparkSession, settings: Mapping[str, int]) -> Iterator[None]:
    """Spark has these only as settings of the session, so the user's are put back."""
    names = {f"spark.sql.{name}": value for name, value in settings.items()}
    before = {name: spark.conf.get(name, None) for name in names}
    for name, value in names.items():
        spark.conf.set(name, str(value))
    try:
        yield
    finally:
        for name, old in before.items():
            spark.conf.unset(name) if old is None else spark.conf.set(name, old)
