"""A stream of bytes as records, none of which may pass the limit of size."""

import codecs
import io
from collections.abc import Iterator

from mlptm_spark.errors import InputError

LARGEST_RECORD = 64 << 20  # a page or a row. MediaWiki allows 2 MB a revision.
_FIRST_CHUNK = 32 << 10  # a caller may want only the first record
_CHUNK = 8 << 20


def too_large(file: str, start: bytes | str) -> InputError:
    return InputError(
        f"{file}: the line or page that starts with {start[:40]!r} is larger than "
        f"{LARGEST_RECORD >> 20} MB. Divide it into documents, or check the file's format."
    )


def split_records(file: str, stream: io.BufferedIOBase, separator: str | None) -> Iterator[bytes]:
    """The records that Spark's text reader would give. Without a separator they are lines."""
    rest = b""
    for number, chunk in enumerate(_chunks(stream)):
        text = rest + (chunk if number else chunk.removeprefix(codecs.BOM_UTF8))
        if separator:
            *records, rest = text.split(separator.encode())
        else:
            *records, rest = _lines(text)
        if len(longest := max([*records, rest], key=len)) > LARGEST_RECORD:
            raise too_large(file, longest)
        yield from records
    if rest:
        yield rest if separator else rest.rstrip(b"\r\n")


def _lines(text: bytes) -> list[bytes]:
    """The last keeps its end, which may be half of one."""
    # Line feeds alone are found ten times as fast.
    lines = text.splitlines(keepends=True) if b"\r" in text else io.BytesIO(text).readlines()
    return [*(line.rstrip(b"\r\n") for line in lines[:-1]), *(lines[-1:] or [b""])]


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Of a stream that is cut short, all that precedes the cut comes before the error."""
    pieces: list[bytes] = []
    size = 0
    wanted = min(_FIRST_CHUNK, _CHUNK)
    try:
        while piece := stream.read1(wanted):
            pieces.append(piece)
            size += len(piece)
            if size >= wanted:
                yield b"".join(pieces)
                pieces.clear()
                size = 0
                wanted = min(2 * wanted, _CHUNK)
    except Exception:
        yield b"".join(pieces)
        raise
    yield b"".join(pieces)
