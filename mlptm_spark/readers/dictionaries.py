"""A user's dictionary: a word and its translation in each row, or a published dictionary."""

import logging
import re
from itertools import product
from typing import NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import cell_strings, parse_list_cell
from mlptm_spark.readers.column_names import pair_columns
from mlptm_spark.readers.published_dictionaries import published_entries
from mlptm_spark.readers.small_tables import read_table
from mlptm_spark.readers.text_tables import TableRow, TableShape
from mlptm_spark.storage.locations import Location

log = logging.getLogger(__name__)

_SEPARATOR = re.compile(r"[,;/、，；\n]")
_NOTE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>|（[^（）]*）|【[^【】]*】")
_NESTED_NOTES = 3
_MOST_ALTERNATIVES = 300


class Entries(NamedTuple):
    """As they were typed. A side is empty if the row has none, as a title has not."""

    sources: list[str]
    targets: list[str]


def read_entries(file: Location, source_lang: str, target_lang: str) -> Entries:
    """Without a header the first two fields count. A header may name them, among others."""

    def is_header(names: list[str]) -> bool:
        return pair_columns(names, source_lang, target_lang) is not None

    shape = TableShape("a word and its translation", is_header, 2, "\t;,| ", has_phrases=True)
    rows = published_entries(file, target_lang) or read_table(file, shape)
    if not (rows := [row for row in rows if not str(row.cells[0]).startswith(("# ", "#!"))]):
        raise InputError(f"{file} has no word pair.")
    entries = Entries([], [])
    columns = pair_columns(list(rows[0].names), source_lang, target_lang) or (0, 1)
    for row in rows:
        for source, target in product(*(_alternatives(file, row, column) for column in columns)):
            entries.sources.append(source)
            entries.targets.append(target)
    unnamed = (str(row.cells[2:]) for row in rows if not row.names)
    if with_more := sum(any(map(str.isalpha, rest)) for rest in unnamed):
        log.warning(
            "%s: %s rows have text after their second field, which is not read", file, with_more
        )
    return entries


def _alternatives(file: Location, row: TableRow, column: int) -> list[str]:
    """A cell may list several, as `dog; hound` does. An empty cell has one that is empty."""
    cell = row.cells[column] if column < len(row.cells) else None
    if (values := cell_strings(parse_list_cell(cell))) is None:
        raise InputError(f"{file}, row {row.line}: {cell!r:.60} is not a word.")
    parts = (" ".join(part.split()) for value in values for part in _parts(value))
    if len(found := list(filter(None, parts))) > _MOST_ALTERNATIVES:
        raise InputError(f"{file}, row {row.line}: a cell may list {_MOST_ALTERNATIVES} words.")
    return found or [""]


def _parts(value: str) -> list[str]:
    """Without the notes in brackets, which give a word's gender, field or sense."""
    for _ in range(_NESTED_NOTES):
        value = _NOTE.sub(" ", value)
    return _SEPARATOR.split(value)
