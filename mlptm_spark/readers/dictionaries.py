"""A user's dictionary: a word and its translation in each row."""

from typing import NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import cell_strings, parse_list_cell
from mlptm_spark.readers.column_names import pair_columns
from mlptm_spark.readers.small_tables import read_table
from mlptm_spark.readers.text_tables import TableShape
from mlptm_spark.storage.locations import Location


class Entries(NamedTuple):
    """As they were typed. A side that was left blank is empty."""

    sources: list[str]
    targets: list[str]


def read_entries(file: Location, source_lang: str, target_lang: str) -> Entries:
    """Without a header the first two fields count. A header may name them, among others."""

    def is_header(names: list[str]) -> bool:
        return pair_columns(names, source_lang, target_lang) is not None

    rows = read_table(file, TableShape("a word and its translation", is_header, 2, "\t;,| "))
    if not rows:
        raise InputError(f"{file} has no word pair.")
    entries = Entries([], [])
    columns = pair_columns(list(rows[0].names), source_lang, target_lang) or (0, 1)
    for row in rows:
        for side, column in zip(entries, columns, strict=True):
            cell = row.cells[column] if column < len(row.cells) else None
            if (words := cell_strings(parse_list_cell(cell))) is None:
                raise InputError(f"{file}, row {row.line}: {cell!r:.60} is not a word.")
            side.append(" ".join(", ".join(words).split()))
    return entries
