"""CSV and TSV. A quoted text may hold line breaks, so a file is read from its start."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import parse_list_cell
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.foreign_formats import unsplittable_json
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.records import assemble_records
from mlptm_spark.readers.text_lines import text_lines
from mlptm_spark.readers.text_tables import (
    HEADER_LINES,
    TableRow,
    TableShape,
    find_header,
    table_rows,
)

NumberedRows = Iterator[tuple[int, dict[str, Any]]]


class Delimited(JsonLines):
    name = "CSV, TSV"

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        by_name = file.plain_name.endswith((".csv", ".tsv", ".tab")) and bool(file.head.strip())
        return by_name or Delimited.is_document_table(file, options)

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        lines = options.start_of(file).replace("\0", "").splitlines()
        return bool(find_header(lines, _document_shape(options)))

    def is_unsplittable(self, file: InputFile) -> bool:
        return True

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        self.options.check_encoding(files)
        return assemble_records(spark, files, "\n", self._assemble)

    def rows(self, name: str, lines: Iterator[str]) -> NumberedRows:
        rows = table_rows(name, lines, _document_shape(self.options))
        return ((row.line, row.by_name()) for row in rows)

    def _assemble(self, name: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        options = self.options
        for line, row in self.rows(name, text_lines(name, pieces, options.encoding)):
            id_column, text_column = options.columns_among(row) or ("", "")
            if id_column != text_column:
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


def _document_shape(options: ReadOptions) -> TableShape:
    return TableShape(options.wanted_columns, lambda names: bool(options.columns_among(names)))


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]
