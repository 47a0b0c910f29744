"""JSON Lines: the user's, and WikiExtractor's."""

import codecs
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from mlptm_spark.engine.runner import Runner, union
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import INVALID, UNREADABLE, Format, Page, ReadOptions
from mlptm_spark.readers.formats.rows import ROW_PLACE, row_page
from mlptm_spark.readers.records import Records, assemble_records, read_records
from mlptm_spark.readers.text_lines import text_lines

_HAS_FIELDS = re.compile(rb'\{\s*".*\}\Z', re.DOTALL)
_ONE_LINE_OBJECT = re.compile(r"\s*\{[ \t]*[^\s]")


class JsonLines(Format):
    name = "JSON Lines"
    record_name = "line"

    def __init__(self, lang: str, files: Sequence[InputFile], options: ReadOptions) -> None:
        super().__init__(lang, files, options)
        # By its full name, what a file is called in the ids that its rows get.
        self.short_names = {str(file): file.relative for file in files}
        if len(set(self.short_names.values())) < len(files):
            root = posixpath.commonpath(self.short_names)
            self.short_names = {x: posixpath.relpath(x, root) for x in self.short_names}

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        if not _ONE_LINE_OBJECT.match(options.start_of(file)):
            return False
        return not file.plain_name.endswith(".txt") or JsonLines.is_document_table(file, options)

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        needs_id = file.plain_name.endswith(".txt")
        return bool(options.columns_among(_first_names(file, options), needs_id))

    def is_unsplittable(self, file: InputFile) -> bool:
        is_streamed = self._needs_decoding([file]) or self._lacks_ids(file)
        return is_streamed or super().is_unsplittable(file)

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        found = []
        if with_ids := [file for file in files if not self._lacks_ids(file)]:
            found.append(self.lines(runner, with_ids))
        if without := [file for file in files if self._lacks_ids(file)]:
            self.options.check_encoding(without)
            found.append(assemble_records(runner, without, "\n", self._numbered))
        return union(found)

    def lines(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        if not self._needs_decoding(files):
            return read_records(runner, files)
        self.options.check_encoding(files)
        return assemble_records(runner, files, "\n", self._decoded)

    def parse(self, record: bytes) -> Iterator[Page]:
        if record.strip():
            row = self.object_of(record)
            yield row if isinstance(row, Page) else row_page(row, self.options)

    def object_of(self, record: bytes) -> dict[str, Any] | Page:
        """The object, or a page that says what is wrong."""
        try:
            row = from_json(record.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            if self.options.allow_incomplete and cause.startswith("EOF"):
                return Page(UNREADABLE, title="a line that is cut short", text=cause)
            remedy = "; --encoding names another" if "unicode" in cause else ""
            return Page(INVALID, text=f"not one JSON object in UTF-8 ({cause}){remedy}")
        return row if isinstance(row, dict) else Page(INVALID, text="not a JSON object")

    def _needs_decoding(self, files: Sequence[InputFile]) -> bool:
        return self.options.encoding != "utf-8" or any(b"\0" in file.head for file in files)

    def _decoded(self, name: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        lines = text_lines(name, pieces, self.options.encoding)
        return enumerate(map(str.encode, lines), 1)

    def _lacks_ids(self, file: InputFile) -> bool:
        names = _first_names(file, self.options)
        return self.options.may_lack_ids and self.options.id_column not in names

    def _numbered(self, name: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        rows = ((line, row.strip()) for line, row in self._decoded(name, pieces) if row.strip())
        for number, (line, row) in enumerate(rows, 1):
            yield line, with_place(row, f"{self.short_names[name]}:{number}")


def with_place(row: bytes, place: str) -> bytes:
    """A JSON object with the further column `ROW_PLACE`."""
    if not _HAS_FIELDS.match(row):
        return row
    return b"%s,%s" % (row[:-1], json.dumps({ROW_PLACE: place}).encode()[1:])


def _first_names(file: InputFile, options: ReadOptions) -> list[str]:
    """The columns of the first row, as far as the file's head has it."""
    line = options.start_of(file).lstrip().partition("\n")[0]
    try:
        return [name.strip().lower() for name in from_json(line, allow_partial="trailing-strings")]
    except (ValueError, TypeError, AttributeError):
        return []
