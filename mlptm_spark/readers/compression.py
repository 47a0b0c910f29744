"""Compressed files. The ending of a file's name says how it is compressed, as in Hadoop."""

import bz2
import gzip
import io
import re
import zlib
from typing import BinaryIO, cast

ENDING = re.compile(r"\.(gz|bz2)$", re.IGNORECASE)
DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error)
PARQUET_MAGIC = b"PAR1"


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
            return bz2.BZ2File(stream)
    return cast(io.BufferedIOBase, stream)
