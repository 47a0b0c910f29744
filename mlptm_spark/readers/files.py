"""Users' files: their first bytes, and what follows when one is damaged."""

import bz2
import codecs
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import DamagedFileError, InputError
from mlptm_spark.readers.compression import ENDING, PARQUET_MAGIC, compression_of
from mlptm_spark.storage.driver import Session, has_jvm
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.paths import locate

Result = TypeVar("Result")

ALLOW_INCOMPLETE = "Download or copy it again, or add --allow-incomplete to use what is there."
_HEAD_BYTES = 1 << 16
_BZIP2_BLOCK = 1 << 20  # bzip2 gives nothing until it has a whole block
_EXPANSION = 4  # of compressed text, about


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
    def text_size(self) -> int:
        """An estimate of its bytes when it is decompressed."""
        is_packed = self.compression or self.head.startswith(PARQUET_MAGIC)
        return self.size * (_EXPANSION if is_packed else 1)


def open_files(
    spark: Session, paths: Sequence[str], passed_over: list[str] | None = None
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


def read_or_name_damage(
    runner: Runner,
    read: Callable[[], Result],
    files: Sequence[InputFile],
    allowed: bool,
    notes: list[str],
) -> Result:
    """Call `read`, and turn a task's failure on one of these files into a message that names it.

    If damage is `allowed` (--allow-incomplete), mark that file as damaged and call `read` again.
    """
    while True:
        intact = {str(file): file for file in files if not file.is_damaged}
        try:
            if not has_jvm(runner.spark):
                return read()
            from mlptm_spark.engine.spark.hadoop_files import naming_damage  # it loads Spark

            with naming_damage(runner, [file.location for file in intact.values()]):
                return read()
        except DamagedFileError as error:
            name, cause = error.args
        refuse_or_note(f"{name} is cut short or damaged: {cause.rstrip('.')}", allowed, notes)
        intact[name].is_damaged = True
