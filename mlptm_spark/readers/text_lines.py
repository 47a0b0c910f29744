"""A user's text file as a stream of decoded lines."""

import codecs
import io
from collections.abc import Iterable, Iterator
from typing import Any

from mlptm_spark.errors import InputError
from mlptm_spark.readers.compression import DECOMPRESSION_ERRORS, decompressed
from mlptm_spark.readers.splitting import split_records

_NAME_ENCODING = "Name its encoding with --encoding, such as windows-1252, utf-16 or shift_jis."
_SAVE_AS_UTF8 = "Save it as UTF-8."


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            if (piece := next(self._pieces, None)) is None:
                return 0
            self._rest = memoryview(piece)
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


def text_lines(file: str, pieces: Iterable[bytes], encoding: str | None) -> Iterator[str]:
    """From the file split at the byte 0x0A, its lines with their line ends.

    Without an encoding, the file is one that `--encoding` does not apply to, and must be UTF-8.
    """
    remedy = _NAME_ENCODING if encoding else _SAVE_AS_UTF8
    encoding = encoding or "utf-8"
    fault = f"the text is not {encoding.upper()}"
    stream = io.BufferedReader(_Pieces(_rejoined(pieces, encoding)))
    number = 0
    try:
        for number, line in enumerate(io.TextIOWrapper(stream, encoding, newline=""), 1):
            if "\0" in line:
                raise InputError(
                    f"{file}, line {number}: {fault}, or holds a null character, as UTF-16 does. "
                    + remedy
                )
            yield line.removeprefix("\ufeff")  # files that were joined have one each
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError) and error.object:
            number += 1 + error.object[: error.start].count(b"\n")
        raise InputError(f"{file}, line {number or 1}: {fault}. {remedy}") from None


def content_lines(file: str, content: bytes, encoding: str | None) -> Iterator[str]:
    """The same from the whole file, which may be compressed."""
    try:
        pieces = split_records(file, decompressed(file, content), "\n")
        yield from text_lines(file, pieces, encoding)
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"{file} is cut short or damaged: {error}. Copy it again.") from None


def refuse_misdeclared_utf8(file: str, start: bytes, encoding: str) -> None:
    """Raise if the file is UTF-8 and `encoding` is another, which would silently garble it."""
    if encoding.startswith("utf-8") or start.isascii():
        return
    try:
        codecs.utf_8_decode(start, "strict", False)
    except UnicodeDecodeError:
        return
    raise InputError(f"{file} is UTF-8, not {encoding}. Leave out --encoding.")


def _rejoined(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """The byte 0x0A, at which the file was split, may be half of a character."""
    size = -1
    for number, piece in enumerate(pieces):
        yield b"\n" + piece if number else piece
        size += len(piece) + 1
    if size > 0 and size % 2 and codecs.lookup(encoding).name.startswith("utf-16"):
        yield b"\n"
