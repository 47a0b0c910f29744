"""A table beside `.txt` or `.html` files that gives their titles and labels, as `metadata.csv`."""

import logging
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import cell_strings, joined_cell, parse_list_cell
from mlptm_spark.readers.compression import ENDING
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.rows import categories
from mlptm_spark.readers.small_tables import read_table
from mlptm_spark.readers.text_tables import TableShape

log = logging.getLogger(__name__)

_FILE_COLUMNS = ("file_name", "filename", "file", "path")


class Metadata(NamedTuple):
    title: str | None = None
    extra_values: Sequence[str] = ()  # of `ReadOptions.extra_column`


def is_metadata(file: InputFile) -> bool:
    return file.plain_name.startswith("metadata.")


def read_metadata(
    table: InputFile, documents: Sequence[InputFile], options: ReadOptions
) -> dict[str, Metadata]:
    """By the document's full name. It is empty if the table has nothing that the job uses."""
    keys = (*_FILE_COLUMNS, options.id_column)
    shape = TableShape("a column file_name", lambda names: not set(keys).isdisjoint(names))
    try:
        rows = [row.by_name() for row in read_table(table.location, shape, options.encoding)]
    except InputError as error:
        if options.extra_column and options.extra_column in options.start_of(table).lower():
            raise
        log.warning("no titles or labels are taken from it: %s", error)
        return {}
    by_path = {}
    for row in rows:
        paths = cell_strings(next(row[key] for key in keys if key in row))
        titles = cell_strings(row.get(options.title_column))
        values = cell_strings(parse_list_cell(row.get(options.extra_column or "")))
        if options.grouping_columns:
            values = [joined_cell(row.get(name)) or "" for name in options.grouping_columns]
            values += categories({x: row[x] for x in row if x not in keys}, options)
        if paths and (titles or values):
            path = posixpath.normpath(paths[0].replace("\\", "/"))
            by_path[path] = Metadata(titles[0] if titles else None, values or ())
    found = {}
    unused = set(by_path)
    for document in documents:
        path = ENDING.sub("", str(document).removeprefix(f"{table.location.parent}/"))
        if (key := path if path in by_path else path.rpartition(".")[0]) in by_path:
            found[str(document)] = by_path[key]
            unused.discard(key)
    if unused:
        log.warning("%s: rows that name no file: %s, such as %s", table, len(unused), min(unused))
    return found
