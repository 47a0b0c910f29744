"""Values that wait in a temporary file, so that a large job's memory does not follow its input."""

import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import IO, Any

_SMALLEST = 16 << 10  # bytes; a smaller value stays in memory
# A larger value is mapped, so only the columns that a task touches are read. Each map takes one of
# the files that a process may have open.
_LARGEST_READ = 4 << 20
_ALIGNMENT = 64


class Scratch:
    """The file has no name, and goes with the last of its values."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._size = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def store(self, value: Any) -> Callable[[], Any]:
        """Returns the function that loads it."""
        parts, spans = laid_out(value)
        if spans[-1].stop < _SMALLEST:
            return partial(pickle.loads, pickle.dumps(value, 5))  # it may be a view of a large one
        try:
            with self._lock:
                offset = self._size
                self._size += _rounded(spans[-1].stop, mmap.ALLOCATIONGRANULARITY)
                write_parts(self._file, offset, parts, spans)
                self._file.truncate(self._size)
        except OSError as error:
            error.filename = f"a temporary file in {tempfile.gettempdir()}, which TMPDIR can move"
            raise
        return partial(self._load, offset, spans)

    def _load(self, offset: int, spans: list[slice]) -> Any:
        return loaded(self._file.fileno(), offset, spans)


def laid_out(value: Any) -> tuple[list[memoryview], list[slice]]:
    """The value's pickle and its arrays, which are not copied, and their places in a file."""
    buffers: list[pickle.PickleBuffer] = []
    parts = [memoryview(pickle.dumps(value, 5, buffer_callback=buffers.append))]
    parts += (buffer.raw() for buffer in buffers)
    starts = [0, *accumulate(_rounded(len(part), _ALIGNMENT) for part in parts)]
    return parts, [slice(at, at + len(part)) for at, part in zip(starts, parts, strict=False)]


def write_parts(file: IO[bytes], offset: int, parts: list[memoryview], spans: list[slice]) -> None:
    for part, span in zip(parts, spans, strict=True):
        file.seek(offset + span.start)
        file.write(part)


def loaded(file: int, offset: int, spans: list[slice]) -> Any:
    size = spans[-1].stop
    if size > _LARGEST_READ:
        content = memoryview(mmap.mmap(file, size, access=mmap.ACCESS_COPY, offset=offset))
    else:
        os.preadv(file, [content := memoryview(bytearray(size))], offset)
    return pickle.loads(content[spans[0]], buffers=[content[span] for span in spans[1:]])


def _rounded(size: int, step: int) -> int:
    return -(-size // step) * step
