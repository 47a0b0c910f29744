"""Users' files: their first bytes, and what it means when Spark fails on one."""

import bz2
import codecs
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.readers.compression import ENDING, PARQUET_MAGIC, compression_of
from mlptm_spark.readers.splitting import LARGEST_RECORD, too_large
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location, locate

Result = TypeVar("Result")

ALLOW_INCOMPLETE = "Download or copy it again, or add --allow-incomplete to use what is there."
_HEAD_BYTES = 1 << 16
_BZIP2_BLOCK = 1 << 20  # bzip2 gives nothing until it has a whole block
_DAMAGE = re.compile(
    r"(?:java\.io\.(?:EOF|IO)Exception|ZipException|ChecksumException|Parquet\w*Exception): (.*)"
    r"|(compress\.bzip2\.\w+)"
    r"|DamagedFileError: .*\t(.*)"
)
_REFUSAL = re.compile(rf"{InputError.__module__}\.InputError: (.*)")
OVERSIZE = "OVERSIZE_RECORD"  # in Spark's error, before the file and the record's start
_OVERSIZE_RECORD = re.compile(rf"{OVERSIZE} (\S+) ([0-9A-F]+)")
_ENDLESS_RECORD = re.compile(r"Too many bytes before|OutOfMemoryError[\s\S]*LineReader")


class DamagedFileError(Exception):
    """Raised in a task. Its text is the file's name, a tab and the cause."""


@dataclass
class InputFile:
    location: Location
    head: bytes  # decompressed, without a UTF-8 byte order mark
    named_by_user: bool  # rather than found in a folder or by a glob
    relative: str = ""  # its path from the folder that the user gave
    is_damaged: bool = False  # set once a read has failed; the file is then read up to the damage

    def __str__(self) -> str:
        return str(self.location)

    @cached_property
    def size(self) -> int:
        return self.location.stat().size

    @property
    def plain_name(self) -> str:
        """In lower case, without the ending of its compression."""
        return ENDING.sub("", self.relative.rpartition("/")[2]).lower()

    @property
    def compression(self) -> str | None:
        return compression_of(self.location.name)

    @property
    def spark_opens(self) -> bool:
        """Spark passes over a name that starts with `_` or `.`, and fails on one with a colon."""
        return not (self.location.hidden or ":" in self.location.name)

    @property
    def hadoop_decompresses(self) -> bool:
        """Older versions know the endings in lower case only."""
        return self.location.name.endswith((".gz", ".bz2"))


def open_files(
    spark: SparkSession, paths: Sequence[str], passed_over: list[str] | None = None
) -> list[InputFile]:
    """Each file that the paths stand for, once. `passed_over` is as for `find_files`."""
    files = {}
    for path in paths:
        found = find_files(spark, path, passed_over)
        given = locate(spark, path)
        root = given
        while not root.is_folder() and str(root) != str(root.parent):
            root = root.parent
        for location in found:
            name = str(location)
            relative = name.removeprefix(str(root)).lstrip("/")
            files[name] = InputFile(location, _head(location), name == str(given), relative)
    return list(files.values())


def _head(file: Location) -> bytes:
    try:
        head = file.read(_HEAD_BYTES)
        compression = None if head.startswith(PARQUET_MAGIC) else compression_of(file.name)
        if compression == "gz":
            head = _gzip_head(head)
        elif compression == "bz2":
            head = _bzip2_head(file.read(_BZIP2_BLOCK))
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except (OSError, zlib.error) as error:
        raise damaged(str(file), str(error)) from None
    return head.removeprefix(codecs.BOM_UTF8)


def _gzip_head(content: bytes) -> bytes:
    """A file may consist of several gzip members, of which the first is short."""
    head = b""
    while len(head) < _HEAD_BYTES and content.strip(b"\0"):
        member = zlib.decompressobj(31)
        head += member.decompress(content, _HEAD_BYTES)
        content = member.unused_data
    return head


def _bzip2_head(content: bytes) -> bytes:
    """A multistream dump's first stream is its header alone, so the second is read too."""
    first = bz2.BZ2Decompressor()
    second = bz2.BZ2Decompressor()
    head = first.decompress(content, _HEAD_BYTES)
    if not head and not first.eof:
        raise OSError("it ends inside its first block")
    if first.eof and first.unused_data.startswith(b"BZh"):
        head += second.decompress(first.unused_data, _HEAD_BYTES)
    return head


def damaged(file: str, cause: str, remedy: str = "Download or copy it again.") -> InputError:
    return InputError(f"{file} is cut short or damaged: {cause}. {remedy}")


def refuse_or_note(problem: str, allowed: bool, notes: list[str]) -> None:
    """Raise for an incomplete input or, if that is `allowed`, add it to the notes."""
    if not allowed:
        raise InputError(f"{problem}. {ALLOW_INCOMPLETE}")
    notes.append(problem)


def file_name(uri: str) -> str:
    """A value of the `file` column, as `str(Location)` gives it."""
    return re.sub(r"^file:(?://)?", "", unquote(uri))


def read_or_name_damage(
    read: Callable[[], Result], files: Sequence[InputFile], allowed: bool, notes: list[str]
) -> Result:
    """Call `read`, and turn Spark's failure on one of these files into a message that names it.

    If damage is `allowed` (--allow-incomplete), mark that file as damaged and call `read` again.
    """
    while True:
        try:
            return read()
        except (Py4JJavaError, PySparkException) as error:
            if refusal := _REFUSAL.search(str(error)):
                raise InputError(refusal[1]) from None
            if record := _OVERSIZE_RECORD.search(str(error)):
                raise too_large(file_name(record[1]), bytes.fromhex(record[2])) from None
            trace = unquote(str(error))
            if _ENDLESS_RECORD.search(trace):
                failed = [file for file in files if str(file) in trace] or list(files)
                raise InputError(
                    f"{' or '.join(map(str, failed[:5]))}: a line or page is too large for Java's "
                    f"memory. The limit is {LARGEST_RECORD >> 20} MB."
                ) from None
            if not (causes := _DAMAGE.findall(trace)):
                raise
            intact = [file for file in files if not file.is_damaged]
            if not (failed := [x for x in intact if str(x) in trace] or _first_unreadable(intact)):
                raise
        file = max(failed, key=lambda file: len(str(file)))
        cause = "".join(causes[-1]).strip().rstrip(".")
        refuse_or_note(f"{file} is cut short or damaged: {cause}", allowed, notes)
        file.is_damaged = True


def _first_unreadable(files: list[InputFile]) -> list[InputFile]:
    """One file or none, found by halving. Spark 3.5 does not say which one it failed on."""
    suspects = [file for file in files if file.hadoop_decompresses and file.spark_opens]
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[half:] if _readable(suspects[:half]) else suspects[:half]
    return suspects if suspects and not _readable(suspects) else []


def _readable(files: list[InputFile]) -> bool:
    try:
        SparkSession.active().read.text([file.location.as_glob for file in files]).count()
    except (Py4JJavaError, PySparkException):
        return False
    return True
