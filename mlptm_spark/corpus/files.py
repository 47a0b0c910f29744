"""Users' files: their first bytes, their lines, and what it means when Spark fails on one."""

import bz2
import codecs
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location, find_files, locate

_HEAD_BYTES = 1 << 16
_BZIP2_BLOCK = 1 << 20  # bzip2 gives nothing until it has a whole block
_DAMAGE = re.compile(
    r"(?:java\.io\.(?:EOF|IO)Exception|ZipException|ChecksumException|Parquet\w*Exception): (.*)"
    r"|(compress\.bzip2\.\w+)"
)


class InputFile(NamedTuple):
    location: Location
    head: bytes  # decompressed, without a byte order mark or leading space
    named: bool  # by the user, rather than found in a folder or by a glob


def open_files(spark: SparkSession, paths: Sequence[str]) -> list[InputFile]:
    """Each file that the paths stand for, once."""
    files = {}
    for path in paths:
        given = str(locate(spark, path))
        for location in find_files(spark, path):
            if location.hidden or ":" in location.name:
                raise InputError(
                    f"{location}: Spark cannot read a file whose name starts with . or _, "
                    "or has a colon. Rename it."
                )
            files[str(location)] = InputFile(location, _head(location), str(location) == given)
    return list(files.values())


def _head(file: Location) -> bytes:
    """Hadoop picks the codec by the name's ending, so we do too."""
    try:
        if file.name.endswith(".gz"):
            head = zlib.decompressobj(31).decompress(file.read(_HEAD_BYTES), _HEAD_BYTES)
        elif file.name.endswith(".bz2"):
            stream = bz2.BZ2Decompressor()
            head = stream.decompress(file.read(_BZIP2_BLOCK), _HEAD_BYTES)
            if not head and not stream.eof:
                raise OSError("it ends inside its first block")
        else:
            head = file.read(_HEAD_BYTES)
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except (OSError, zlib.error) as error:
        raise damaged(str(file), str(error)) from None
    return head.removeprefix(codecs.BOM_UTF8).lstrip()


def damaged(file: str, cause: str) -> InputError:
    return InputError(f"{file} is cut short or damaged: {cause}. Download or copy it again.")


def read_records(
    spark: SparkSession, files: Sequence[InputFile], separator: str | None = None
) -> DataFrame:
    """Columns `file` and `record`: the lines, as bytes, since Spark would replace bad UTF-8."""
    text = spark.read.text([file.location.pattern for file in files], lineSep=separator)
    return with_file(text).select("file", F.col("value").cast("binary").alias("record"))


def with_file(frame: DataFrame) -> DataFrame:
    return frame.withColumn("file", F.col("_metadata.file_path"))


def file_name(uri: str) -> str:
    """A value of the `file` column, as `str(Location)` gives it."""
    return re.sub(r"^file:(?://)?", "", unquote(uri))


@contextmanager
def naming_damage(files: Sequence[InputFile]) -> Iterator[None]:
    """Turn Spark's failure to read one of these files into a message that names it."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        trace = unquote(str(error))
        names = [str(file.location) for file in files]
        named = [name for name in names if name in trace]
        causes = _DAMAGE.findall(trace)
        if not named or not causes:
            raise
        raise damaged(max(named, key=len), "".join(causes[-1]).strip().rstrip(".")) from None
