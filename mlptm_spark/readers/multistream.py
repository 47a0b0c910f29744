"""Wikimedia's *multistream* dumps: many bzip2 streams end to end, which tasks can share.

A task takes the records that follow a separator in its streams, so it reads on to end its last.
"""

import bz2
import re
from collections.abc import Iterator
from itertools import islice

from mlptm_spark.readers.compression import decompressed, decompressing
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.splitting import split_records
from mlptm_spark.storage.locations import Location

_STREAM_START = re.compile(rb"BZh[1-9]1AY&SY")
_TASK_BYTES = 2 << 20  # compressed
_PROBE_BYTES = 256 << 10
_LONGEST_STREAM = 16 << 20


def stream_starts(file: InputFile) -> list[int]:
    """Where each task's streams start. Empty unless the file is whole, and has many streams."""
    if file.compression != "bz2" or file.is_damaged or file.size <= 2 * _TASK_BYTES:
        return []
    starts = [0]
    offset = _TASK_BYTES
    while offset < file.size:
        if found := _STREAM_START.search(file.location.read(_PROBE_BYTES, start=offset)):
            starts.append(offset + found.start())
            offset = starts[-1] + _TASK_BYTES
        elif (offset := offset + _PROBE_BYTES) > starts[-1] + _LONGEST_STREAM:
            return []
    return starts if len(starts) > 1 else []


def records_of_streams(file: Location, separator: str, start: int, end: int) -> Iterator[bytes]:
    name = str(file)
    streams = file.read(end - start, start=start)
    with open(name, "rb") as following:
        following.seek(end)
        if following.peek(1):
            ending = next(split_records(name, decompressing(name, following), separator), b"")
            streams += bz2.compress(ending + separator.encode(), 1)
    return islice(split_records(name, decompressed(name, streams), separator), start > 0, None)
