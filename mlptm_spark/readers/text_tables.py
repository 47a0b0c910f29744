"""The one reader of users' delimited tables: documents, queries, links, gold answers and words."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.readers import splitting

HEADER_LINES = 50  # within which the header must stand
_DELIMITERS = "\t;,|"
_BACKSLASHED = re.compile(r'\\(["\\])')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


@dataclass(frozen=True)
class TableShape:
    """What a kind of table must look like."""

    wanted: str  # its columns, in words, for messages
    is_header: Callable[[list[str]], bool]  # given a row's cells in lower case
    # A table without a header must have so many fields in each row. None if it needs a header.
    fields: int | None = None
    delimiters: str = _DELIMITERS  # that a table without a header may have, the likeliest first
    # If so, a row may be short, and spaces divide only a line that has no other delimiter.
    has_phrases: bool = False
    # If so, only titles may stand above the header, since a row of data could pass for it.
    header_is_first: bool = False


class TableRow(NamedTuple):
    line: int  # on which it starts
    names: Sequence[str]  # the header's, in lower case; none if there is no header
    cells: Sequence[Any]

    def by_name(self) -> dict[str, Any]:
        return dict(zip(self.names, self.cells, strict=False))


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def find_header(lines: Iterable[str], shape: TableShape) -> Header | None:
    """A title may stand above it."""
    first = list(islice(lines, HEADER_LINES))
    for number, line in enumerate(first, 1):
        delimiters = dict.fromkeys(_DELIMITERS + shape.delimiters)
        if shape.has_phrases and any(mark in line for mark in _DELIMITERS):
            delimiters = dict.fromkeys(_DELIMITERS)
        for delimiter in sorted(delimiters, key=lambda mark: mark not in line):
            names = [cell.strip().lower() for cell in _cells(line, delimiter)]
            if shape.is_header(names):
                above = (_cells(x, delimiter) for x in first[: number - 1] if shape.header_is_first)
                if any(sum(map(bool, x)) >= max(2, sum(map(bool, names))) for x in above):
                    return None
                return Header(number, delimiter, names)
    return None


def table_rows(file: str, lines: Iterator[str], shape: TableShape) -> Iterator[TableRow]:
    """Each row that is not empty."""
    first = list(islice(lines, HEADER_LINES))
    if header := find_header(first, shape):
        return _named_rows(file, chain(first[header.line :], lines), header, shape)
    if shape.fields is not None:
        return _unnamed_rows(file, first, lines, shape)
    start = next((line.strip() for line in first if line.strip()), "")
    raise InputError(f"{file} starts with {start[:80]!r}, and has no header with {shape.wanted}.")


def _named_rows(
    file: str, lines: Iterator[str], header: Header, shape: TableShape
) -> Iterator[TableRow]:
    names = header.names
    if repeated := [name for place, name in enumerate(names) if name and name in names[:place]]:
        raise InputError(f"{file}, line {header.line}: two columns are named {repeated[0]}.")
    needed = max(place for place, name in enumerate(names, 1) if name)
    for line, cells in _split_rows(file, lines, header.delimiter, header.line, len(names)):
        too_many = any(cell.strip() for cell in cells[len(names) :])
        too_few = len(cells) < needed and not (
            shape.has_phrases or shape.is_header(names[: len(cells)])
        )
        if too_many or too_few:
            raise InputError(
                f"{file}, line {line}: {len(cells)} fields, where the header has {len(names)}. "
                f"A text with {header.delimiter!r} or a line break must stand in double quotes."
            )
        if [cell.strip().lower() for cell in cells] != names:  # as in files joined end to end
            yield TableRow(line, names, (cells + [""] * len(names))[: len(names)])


def _unnamed_rows(
    file: str, first: list[str], rest: Iterator[str], shape: TableShape
) -> Iterator[TableRow]:
    fields = shape.fields or 0
    if first and _EXCEL_HINT.fullmatch(first[0]):
        first[0] = "\n"
    delimiter = _likeliest_delimiter(first, shape)
    if shape.has_phrases and delimiter == " ":
        yield from _spaced_rows(chain(first, rest), fields)
        return
    margin = _empty_columns_at_left(first, delimiter)
    for line, cells in _split_rows(file, chain(first, rest), delimiter):
        is_short = len(cells) < margin + fields and not shape.has_phrases
        if is_short or any(cell.strip() for cell in cells[:margin]):
            shown = delimiter.join(cells)
            raise InputError(f"{file}, line {line}: {shown!r:.60} is not {shape.wanted}.")
        yield TableRow(line, (), cells[margin:])


def _spaced_rows(lines: Iterable[str], fields: int) -> Iterator[TableRow]:
    """A line with further words is one cell, since nothing says where its phrases end."""
    for number, line in enumerate(lines, 1):
        if cells := line.split():
            has_more = any(map(str.isalpha, "".join(cells[fields:])))
            yield TableRow(number, (), [line.strip()] if has_more else cells)


def _likeliest_delimiter(lines: list[str], shape: TableShape) -> str:
    """The first that gives most lines the fields that they need. Comments have no say."""
    filled = [line.strip(" \r\n") for line in lines if line.strip() and line[:2] != "# "]
    needed = max(2, shape.fields or 0)
    for delimiter in shape.delimiters:
        if 2 * sum(len(_cells(line, delimiter)) >= needed for line in filled) > len(filled):
            return delimiter
    present = (mark for mark in shape.delimiters if any(mark in line for line in filled))
    return next(present, shape.delimiters[0])


def _empty_columns_at_left(lines: list[str], delimiter: str) -> int:
    """A spreadsheet's table need not start in its first column."""
    rows = ([bool(cell.strip()) for cell in _cells(line, delimiter)] for line in lines)
    return min((filled.index(True) for filled in rows if any(filled)), default=0)


def _cells(line: str, delimiter: str) -> list[str]:
    """Of one line's start, taken alone."""
    start = line[:10_000].replace("\t", " ").rstrip() if delimiter == " " else line[:10_000]
    return next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])


def _split_rows(
    file: str, lines: Iterator[str], delimiter: str, line: int = 0, width: int | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Tab-separated files are written with and without quoting. There, a row that is not properly
    quoted is taken as it stands. `width` is the header's, if there is one."""
    csv.field_size_limit(splitting.LARGEST_RECORD)
    taken: list[str] = []
    again: deque[str] = deque()

    def source() -> Iterator[str]:
        while (text := again.popleft() if again else next(lines, None)) is not None:
            taken.append(text)
            yield text.replace("\t", " ").rstrip() if delimiter == " " else text

    def read(with_backslashes: bool) -> list[str] | csv.Error | None:
        """The next row, from the lines that an attempt before this one took."""
        again.extendleft(reversed(taken))
        taken.clear()
        texts = map(_with_doubled_quotes, source()) if with_backslashes else source()
        reader = csv.reader(texts, delimiter=delimiter, strict=True, skipinitialspace=True)
        try:
            return next(reader, None)
        except csv.Error as error:
            return error

    def misfit(cells: list[str] | csv.Error | None) -> tuple[bool, bool, int]:
        is_row = isinstance(cells, list)
        return not is_row, isinstance(cells, list) and len(cells) != width, len(taken)

    while True:
        taken.clear()
        if (cells := read(with_backslashes=False)) is None:
            return
        if any('\\"' in text for text in taken):  # a quotation mark by Spark, or a path's end
            usual = misfit(cells)
            cells = read(with_backslashes=True)
            if not isinstance(cells, list) or usual <= misfit(cells):
                cells = read(with_backslashes=False)
        if not isinstance(cells, list):
            if delimiter != "\t":
                cause = "too long" if "limit" in str(cells) else "not closed where a field ends"
                raise InputError(f"{file}, line {line + 1}: a quoted text is {cause}.")
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\r\n").split("\t")
        if delimiter == "\t" and len(taken) > 1 and _could_be_rows(taken):
            raise InputError(
                f"{file}, line {line + 1}: a quote opens here and closes {len(taken) - 1} lines "
                "on, and the lines look like rows of their own. Save it as CSV or JSON Lines."
            )
        if any(cell.strip() for cell in cells):
            yield line + 1, cells
        line += len(taken)


def _with_doubled_quotes(line: str) -> str:
    return _BACKSLASHED.sub(lambda escape: '""' if escape[1] == '"' else escape[1], line)


def _could_be_rows(lines: list[str]) -> bool:
    tabs = {line.count("\t") for line in lines}
    return len(tabs) == 1 and tabs != {0} and not any(line.startswith("\t") for line in lines)
