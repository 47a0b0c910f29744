"""CSV and TSV. A quoted text may hold line breaks, so a file is read from its start."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import parse_list_cell
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.foreign_formats import unsplittable_json
from mlptm_spark.readers.formats.base import HEADER, Page, ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.formats.rows import ROW_PLACE, missing_columns
from mlptm_spark.readers.records import Records, assemble_records
from mlptm_spark.readers.text_lines import text_lines
from mlptm_spark.readers.text_tables import (
    HEADER_LINES,
    TableRow,
    TableShape,
    find_header,
    table_rows,
)

NumberedRows = Iterator[tuple[int, dict[str, Any]]]

_ENDINGS = (".csv", ".tsv", ".tab")
_HEADER_RECORD = b"header"
_FURTHER_HEADERS = 2  # rows that a survey tool may write below the names of the columns
_SURVEY_CELL = re.compile(r'\{"ImportId"\s*:|Open-Ended Response$')  # Qualtrics, SurveyMonkey


class Delimited(JsonLines):
    name = "CSV, TSV"

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        by_name = file.plain_name.endswith(_ENDINGS) and bool(file.head.strip())
        return by_name or Delimited.is_document_table(file, options)

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        lines = options.start_of(file).replace("\0", "").splitlines()
        needs_id = not file.plain_name.endswith(_ENDINGS)  # any prose may have a line "text"
        return bool(find_header(lines, _document_shape(options, needs_id)))

    def is_unsplittable(self, file: InputFile) -> bool:
        return True

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        self.options.check_encoding(files)
        return assemble_records(runner, files, "\n", self._assemble)

    def rows(self, name: str, lines: Iterator[str]) -> NumberedRows:
        first = list(islice(lines, HEADER_LINES))
        has_ids = bool(find_header(first, _document_shape(self.options, needs_id=True)))
        rows = table_rows(name, chain(first, lines), _document_shape(self.options, has_ids))
        return ((row.line, row.by_name()) for row in rows)

    def parse(self, record: bytes) -> Iterator[Page]:
        return iter([Page(HEADER)]) if record == _HEADER_RECORD else super().parse(record)

    def _assemble(self, name: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        options = self.options
        rows = self.rows(name, text_lines(name, pieces, options.encoding))
        first = list(islice(rows, _FURTHER_HEADERS))
        headers = max((n for n, (_, row) in enumerate(first, 1) if _is_header(row)), default=0)
        yield from ((line, _HEADER_RECORD) for line, _ in first[:headers])
        for number, (line, row) in enumerate(chain(first[headers:], rows), 1):
            id_column, text_columns = options.columns_among(row) or (None, ())
            if not row.keys() >= {id_column, *text_columns} - {None}:
                raise InputError(f"{name}: {missing_columns(list(row), options)}.")
            if id_column is None:
                row[ROW_PLACE] = f"{self.short_names[name]}:{number}"
            elif id_column not in text_columns:
                row[id_column] = row[id_column].strip()
            if options.extra_column in row:
                row[options.extra_column] = parse_list_cell(row[options.extra_column])
            yield line, json.dumps(row, ensure_ascii=False).encode()


class QueryLines(Delimited):
    """An id, a tab and a text, or a table whose header starts with `id`."""

    name = "TSV (id, tab, text)"
    _WANTED = "an id, a tab and a text"

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        start = options.start_of(file)
        return bool(file.head.strip()) and "\0" not in start and not unsplittable_json(start)

    def rows(self, name: str, lines: Iterator[str]) -> NumberedRows:
        rows = table_rows(name, lines, TableShape(self._WANTED, self._is_header, 2, "\t"))
        first = list(islice(rows, HEADER_LINES))
        # A few rows may have a tab in their text. If most are wide, the file has further columns.
        wide = [row.cells[2:] for row in first if not row.names and len(row.cells) > 2]
        if 2 * len(wide) > len(first) and any(map(_filled, wide)):
            raise InputError(
                f"{name}, line {first[0].line}: there are more fields than an id and a text. "
                "Add a header that names the columns id and text."
            )
        return ((row.line, self._query(name, row)) for row in chain(first, rows))

    def _is_header(self, names: list[str]) -> bool:
        return bool(self.options.columns_among(names)) or (len(names) > 1 and names[0] == "id")

    def _query(self, name: str, row: TableRow) -> dict[str, Any]:
        if self.options.columns_among(row.names):
            return row.by_name()
        others = _filled(row.names[1:])
        if len(others) > 1 or others in (["lang"], ["language"]):
            raise InputError(
                f"{name}: which of the columns {', '.join(_filled(row.names))} holds the queries? "
                "Name it text or query, or give --text-column."
            )
        text = " ".join(_filled(row.cells[1:]))
        # Without a header, a row with no text may be a spreadsheet's title.
        if not row.cells[0].strip() or not (row.names or text):
            shown = "\t".join(row.cells)
            raise InputError(f"{name}, line {row.line}: {shown!r:.60} is not {self._WANTED}.")
        return {"id": row.cells[0], "text": text}


def _document_shape(options: ReadOptions, needs_id: bool) -> TableShape:
    def is_header(names: list[str]) -> bool:
        return bool(options.columns_among(names, needs_id))

    return TableShape(options.wanted_columns, is_header, header_is_first=not needs_id)


def _is_header(row: dict[str, Any]) -> bool:
    """Whether a survey tool wrote the row, or it spells out the names of several columns."""
    letters = ([re.sub(r"[\W_]", "", x.lower()) for x in pair] for pair in row.items())
    repeated = sum(name == cell and name[:1].isalpha() for name, cell in letters)
    return repeated > 2 or any(map(_SURVEY_CELL.match, row.values()))


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]
