"""Compressed files. The ending of a file's name says how it is compressed, as in Hadoop."""

import bz2
import gzip
import io
import re
import zlib
from typing import Any, BinaryIO, cast

ENDING = re.compile(r"\.(gz|bz2)$", re.IGNORECASE)
DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error)
PARQUET_MAGIC = b"PAR1"
_PACKED_BYTES = 64 << 10  # that are read at once


def compression_of(name: str) -> str | None:
    """`gz`, `bz2` or None."""
    ending = ENDING.search(name)
    return ending[1].lower() if ending else None


def decompressed(name: str, content: bytes) -> io.BufferedIOBase:
    """pandas users name a Parquet file `.parquet.gz` when only its pages are compressed."""
    stream = io.BytesIO(content)
    return stream if content.startswith(PARQUET_MAGIC) else decompressing(name, stream)


def decompressing(name: str, stream: BinaryIO) -> io.BufferedIOBase:
    match compression_of(name):
        case "gz":
            return gzip.GzipFile(fileobj=stream)
        case "bz2":
            return io.BufferedReader(_Bzip2Streams(stream))
    return cast(io.BufferedIOBase, stream)


class _Bzip2Streams(io.RawIOBase):
    """`bz2.BZ2File` would take a damaged stream after the first for the file's end."""

    def __init__(self, packed: BinaryIO) -> None:
        self._packed = packed
        self._stream = bz2.BZ2Decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            packed = b""
            if self._stream.eof:
                if not (packed := self._stream.unused_data or self._packed.read(_PACKED_BYTES)):
                    return 0
                self._stream = bz2.BZ2Decompressor()
            elif self._stream.needs_input and not (packed := self._packed.read(_PACKED_BYTES)):
                raise EOFError("Compressed file ended before the end-of-stream marker was reached")
            content = self._stream.decompress(packed, len(buffer))
        buffer[: len(content)] = content
        return len(content)
