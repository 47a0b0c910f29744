"""JSON Lines: the user's, and WikiExtractor's."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import from_json
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import INVALID, UNREADABLE, Format, Page, ReadOptions
from mlptm_spark.readers.formats.rows import row_page
from mlptm_spark.readers.records import assemble_records, read_records
from mlptm_spark.readers.text_lines import text_lines

_ONE_LINE_OBJECT = re.compile(r"\s*\{[ \t]*[^\s]")


class JsonLines(Format):
    name = "JSON Lines"
    record_name = "line"

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        if not _ONE_LINE_OBJECT.match(options.start_of(file)):
            return False
        return not file.plain_name.endswith(".txt") or JsonLines.is_document_table(file, options)

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        line = options.start_of(file).lstrip().partition("\n")[0]
        try:
            first = from_json(line, allow_partial="trailing-strings")
        except ValueError:
            return False
        return bool(options.columns_among(name.strip().lower() for name in first))

    def is_unsplittable(self, file: InputFile) -> bool:
        return self._needs_decoding([file]) or super().is_unsplittable(file)

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        if not self._needs_decoding(files):
            return read_records(spark, files)
        self.options.check_encoding(files)
        return assemble_records(spark, files, "\n", self._decoded)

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
