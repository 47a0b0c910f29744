"""Lists of documents, each named by its language and its id."""

from collections.abc import Sequence

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import as_id
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS, language_cell
from mlptm_spark.readers.small_tables import read_table
from mlptm_spark.readers.text_tables import TableShape
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.text.languages.detection import declared_language


def read_document_list(
    spark: Session, paths: Sequence[str], languages: tuple[str, ...]
) -> set[tuple[str, str]]:
    """Each row has a language and then an id. A header may put `lang` and `id` anywhere.

    A language need not be among the `languages`, since `auto=PATH` leaves such documents out too.
    """
    shape = TableShape("a language and an id", _is_header, 2, "\t;, ")
    listed = set()
    for file in (file for path in paths for file in find_files(spark, path)):
        for row in read_table(file, shape):
            cell = language_cell(row.by_name()) if row.names else str(row.cells[0])
            lang = declared_language(cell, languages)
            identifier = as_id(row.by_name()["id"] if row.names else row.cells[1])
            if not row.names and any(str(more).strip() for more in row.cells[2:]):
                raise InputError(
                    f"{file}, line {row.line}: there is more than a language and an id. "
                    "If an id has spaces, put a tab before it."
                )
            if lang is None or not identifier:
                raise InputError(
                    f"{file}, line {row.line}: it needs one of {', '.join(languages)}, and then an "
                    f"id, but has {' '.join(map(str, row.cells))!r:.60}."
                )
            listed.add((lang, identifier.strip()))
    return listed


def _is_header(names: list[str]) -> bool:
    return "id" in names and not set(LANGUAGE_COLUMNS).isdisjoint(names)
