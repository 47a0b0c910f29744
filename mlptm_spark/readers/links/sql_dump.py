"""A table as mysqldump writes it, a line at a time: many rows to a line, or one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

_CREATE = re.compile(
    rb"^CREATE TABLE (?:IF NOT EXISTS )?`(\w+)` \(((?:.*+\n){1,200}?)\)", re.MULTILINE
)
_COLUMN = re.compile(rb"^[ \t]*`(\w+)`", re.MULTILINE)
_DATABASE = re.compile(rb"^-- .*Database: (\w+)", re.MULTILINE)
_BANNER = re.compile(rb"^-- (?:MySQL|MariaDB) dump", re.MULTILINE)
_INSERT = re.compile(rb"(?:INSERT(?: IGNORE)?|REPLACE) INTO `\w+` (?:\([^()]*\) )?VALUES\s*")
# A string, a bare value, or a string after `_binary`, a character set or the X of hexadecimal.
_VALUE = rb"\s*+((?:[_xX]\w*+ ?[xX]?)?'(?>(?:[^'\\]++|\\.|'')*)'|[^,()']++)"
_INTRODUCER = re.compile(rb"_\w+\s*")
_HEXADECIMAL = re.compile(rb"0x([0-9a-fA-F]*)|[xX]'([0-9a-fA-F]*)'")
_ESCAPE = re.compile(rb"\\(.)|''", re.DOTALL)
_ESCAPED = {b"0": b"\0", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"Z": b"\x1a", None: b"'"}

FOOTER = b"-- Dump completed"


@dataclass(frozen=True)
class SqlTable:
    name: str
    columns: tuple[str, ...]
    database: str | None
    has_footer: bool

    @classmethod
    def from_head(cls, head: bytes) -> Self | None:
        if not (create := _CREATE.search(head)):
            return None
        columns = tuple(name.decode() for name in _COLUMN.findall(create[2]))
        database = _DATABASE.search(head)
        name = database[1].decode() if database else None
        return cls(create[1].decode(), columns, name, bool(_BANNER.search(head)))

    @cached_property
    def _row(self) -> re.Pattern[bytes]:
        return re.compile(rb"\s*+\(" + b",".join([_VALUE] * len(self.columns)) + rb"\)\s*+[,;]?")

    def rows(self, line: bytes) -> Iterator[tuple[bytes, ...]]:
        """The line's rows, their values as written. A row that is not whole raises ValueError."""
        line = line.strip()
        insert = _INSERT.match(line)
        if not insert and not line.startswith(b"("):
            return
        position = insert.end() if insert else 0
        while position < len(line):
            if not (row := self._row.match(line, position)):
                excerpt = line[position : position + 60].decode(errors="replace")
                raise ValueError(f"no whole row of {len(self.columns)} values at {excerpt!r}")
            yield row.groups()
            position = row.end()


def open_statements(line: bytes) -> int:
    """The INSERTs that a line opens, less those that it closes. A whole file sums to 0."""
    line = line.strip()
    opens = line.startswith((b"INSERT", b"REPLACE"))
    return opens - (line.endswith(b");") and (opens or line.startswith(b"(")))


def unquote(value: bytes) -> bytes:
    """The bytes that a value stands for, however it is written."""
    if not value.startswith(b"'"):
        introducer = _INTRODUCER.match(value)
        value = value[introducer.end() if introducer else 0 :].strip()
        if digits := _HEXADECIMAL.fullmatch(value):
            return bytes.fromhex((digits[1] or digits[2] or b"").decode())
        if not value.startswith(b"'"):
            return value
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), value[1:-1])
