"""Cutting and copying strings as *spans*: ranges of the bytes that an Arrow array holds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import load_bytes, lowest_bit, space_bits, store_bytes

_LARGEST = 2**31 - 1  # bytes of one array


class Spans(NamedTuple):
    content: np.ndarray  # uint8, read-only
    starts: np.ndarray  # int32
    ends: np.ndarray

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        """Without copying their bytes. A null counts as empty."""
        own = texts.cast(pa.string())
        _, offsets, content = (own := own.fill_null("") if own.null_count else own).buffers()
        borders = np.zeros(1, np.int32)
        if len(own):
            borders = np.frombuffer(offsets, np.int32, len(own) + 1, 4 * own.offset).copy()
        return cls(read_only(np.frombuffer(content or b"", np.uint8)), borders[:-1], borders[1:])

    def take(self, rows: np.ndarray) -> "Spans":
        return Spans(self.content, self.starts[rows], self.ends[rows])

    def strings(self) -> pa.Array:
        rows = np.arange(len(self.starts) + 1, dtype=np.int32)
        return self.joined(rows[:-1], rows)

    def joined(self, rows: np.ndarray, firsts: np.ndarray, separator: str = " ") -> pa.Array:
        """A string for each run of `rows`, which starts at its place in `firsts` (runs + 1,)."""
        rows, firsts = np.asarray(rows, np.int32), np.asarray(firsts, np.int32)
        content, borders = _join(*self, rows, firsts, ord(separator))
        if len(content) > _LARGEST:
            raise MemoryError("One batch has more than 2 GB of text.")
        return _array(content, borders)


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile a kernel once more for bytes that may be written."""
    view = array.view()
    view.flags.writeable = False
    return view


def cut_after(texts: pa.Array, marks: Sequence[str]) -> pa.ListArray:
    """Each text's pieces, which keep their marks and share its bytes. None starts another mark."""
    spans = Spans.of(texts)
    borders, firsts = _cut(tuple(spans), tuple(Spans.of(pa.array(marks))))
    return pa.ListArray.from_arrays(firsts, _array(spans.content, borders))


def glued(pieces: pa.Array, firsts: np.ndarray) -> pa.Array:
    """The reverse of `cut_after`, from the pieces and the first of each text, (texts + 1,)."""
    content, starts, ends = Spans.of(pieces)
    return _array(content, np.r_[starts[:1] if len(starts) else 0, ends].astype(np.int32)[firsts])


def as_lines(texts: pa.Array) -> str:
    """All in one, each with a line break after it."""
    whole = Spans.of(texts).joined(np.arange(len(texts)), np.array([0, len(texts)]), "\n")
    return str(whole[0].as_py()) + "\n" * bool(len(texts))


def between_spaces(texts: pa.Array) -> tuple[Spans, np.ndarray]:
    """The runs without ASCII white space, and the first of each text, (texts + 1,)."""
    spans = Spans.of(texts)
    starts, ends, firsts = _split(*spans)
    return Spans(spans.content, starts, ends), firsts


def _array(content: np.ndarray, borders: np.ndarray) -> pa.Array:
    buffers = (pa.py_buffer(borders), pa.py_buffer(content))
    return pa.StringArray.from_buffers(len(borders) - 1, *buffers)


@inlined
def eight_bytes(content: np.ndarray, at: int | np.int64) -> np.uint64:
    """The first is the lowest. Those past the end are 0."""
    if at + 8 <= len(content):
        return np.uint64(load_bytes(content, at))
    value = np.uint64(0)
    for place in range(at, len(content)):
        value |= np.uint64(content[place]) << np.uint64(8 * (place - at))
    return value


@kernel
def _split(content: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """64 bytes at a time. A run starts or ends where a byte is unlike the one before it."""
    room = ((ends - starts).sum() + len(starts)) // 2 + 1
    borders = np.empty((2, room), np.int32)
    firsts = np.zeros(len(starts) + 1, np.int32)
    tail = np.zeros(64, np.uint8)
    one = np.uint64(1)
    found = np.uint64(0)
    for text in range(len(starts)):
        was_space = one
        for at in range(starts[text], ends[text] + 1, 64):
            if at + 64 <= len(content):
                spaces = space_bits(content, at)
            else:
                for place in range(at, len(content)):
                    tail[place - at] = content[place]
                spaces = space_bits(tail, 0)
            if ends[text] - at < 64:
                spaces |= ~np.uint64(0) << np.uint64(ends[text] - at)
            changes = spaces ^ (spaces << one | was_space)
            was_space = spaces >> np.uint64(63)
            while changes:
                borders[found & one, found >> one] = at + lowest_bit(changes)
                changes &= changes - one
                found += one
        firsts[text + 1] = found >> one
    return borders[0, : firsts[-1]], borders[1, : firsts[-1]], firsts


@kernel
def _cut(texts: tuple[np.ndarray, ...], marks: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    content, starts, ends = texts
    letters, mark_starts, mark_ends = marks
    may_start = np.zeros(256, np.bool_)
    for start in mark_starts:
        may_start[letters[start]] = True
    borders = np.empty((ends - starts).sum() + len(starts) + 1, np.int32)
    borders[0] = starts[0] if len(starts) else 0
    firsts = np.zeros(len(starts) + 1, np.int32)
    found = 0
    for text in range(len(starts)):
        for place in range(np.uint64(starts[text]), np.uint64(ends[text])):
            if may_start[content[place]]:
                for mark in range(len(mark_starts)):
                    at = np.int64(place)
                    letter = mark_starts[mark]
                    while (
                        letter < mark_ends[mark]
                        and at < ends[text]
                        and content[at] == letters[letter]
                    ):
                        at += 1
                        letter += 1
                    if letter == mark_ends[mark] and at < ends[text]:
                        found += 1
                        borders[found] = at
                        break
        found += 1
        borders[found] = ends[text]
        firsts[text + 1] = found
    return borders[: found + 1].copy(), firsts


@kernel
def _join(
    content: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    firsts: np.ndarray,
    separator: int,
) -> tuple[np.ndarray, np.ndarray]:
    size = 0
    for row in rows:
        size += ends[np.uint32(row)] - starts[np.uint32(row)] + 1
    joined = np.empty(size + 8, np.uint8)  # eight bytes are copied at a time
    borders = np.zeros(len(firsts), np.int32)
    size = 0
    for run in range(len(firsts) - 1):
        for row in rows[firsts[run] : firsts[run + 1]]:
            start = starts[np.uint32(row)]
            length = ends[np.uint32(row)] - start
            for done in range(0, length, 8):
                store_bytes(joined, size + done, eight_bytes(content, start + done))
            joined[np.uint64(size + length)] = separator
            size += length + 1
        size -= firsts[run + 1] > firsts[run]
        borders[run + 1] = size
    return joined[:size], borders
