"""The user's table of counterparts: a row a group, and a column a language.

A column is named `en_title`, `en_id`, or just `en`, whose cells are tried as both.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from mlptm_spark.engine.batches import Batches, batch_of_rows
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import cell_strings
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.foreign_formats import binary_format, unsplittable_json
from mlptm_spark.readers.formats.base import Page, ReadOptions
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.formats.parquet import Parquet, chosen_columns, columns_of, json_rows
from mlptm_spark.readers.links.rows import FAULT, LINK_ROWS, MEMBER, LinkRow
from mlptm_spark.readers.records import Record, assemble_records
from mlptm_spark.readers.text_lines import text_lines
from mlptm_spark.readers.text_tables import TableShape, find_header, table_rows
from mlptm_spark.readers.titles import title_key
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.storage.table_folders import refuse_commit
from mlptm_spark.text.languages.codes import standard_code

_COLUMN = re.compile(r"(?:(id|title)[_ .-])?(.+?)(?:[_ .-](id|title))?")
_JSON_KEY = re.compile(r'"([^"]+)"\s*:')


@dataclass(frozen=True)
class UserLinkTable:
    languages: tuple[str, ...]
    options: ReadOptions

    @classmethod
    def of(cls, file: InputFile, languages: Iterable[str], options: ReadOptions) -> Self:
        refuse_commit(file.location)
        table = cls(tuple(languages), options)
        start = options.start_of(file)
        if fault := binary_format(file.location.name, file.head) or unsplittable_json(start):
            raise InputError(f"{file} {fault}")
        if Parquet.recognises(file, options):
            fits = table._is_header(columns_of(file).names)
        elif JsonLines.recognises(file, options):
            fits = table._is_header(_JSON_KEY.findall(start))
        else:
            fits = bool(find_header(start.replace("\0", "").splitlines(), table._shape))
        if not fits:
            raise InputError(
                f"{file} has no CREATE TABLE statement, and no header with {table._shape.wanted}."
            )
        return table

    def read(self, runner: Runner, file: InputFile) -> Batches:
        reader = JsonLines("", [file], self.options)
        if Parquet.recognises(file, self.options):
            columns = columns_of(file)
            wanted = [name.strip().lower() for name in columns.names if self._column(name)]
            records = json_rows(runner, chosen_columns(file, columns, wanted, ()), [file], {})
        elif JsonLines.recognises(file, self.options):
            records = reader.lines(runner, [file])
        else:
            self.options.check_encoding([file])
            records = assemble_records(runner, [file], "\n", self._delimited)

        def parse(batch: list[Record]) -> pa.RecordBatch:
            rows = (record for _, _, record in batch if record.strip())
            return batch_of_rows((m for row in rows for m in self._members(reader, row)), LINK_ROWS)

        return records.map(parse)

    @property
    def _shape(self) -> TableShape:
        first = self.languages[0]
        wanted = f"a column for each language, such as {first}, {first}_title or {first}_id"
        return TableShape(wanted, self._is_header)

    def _column(self, name: str) -> tuple[str, str | None] | None:
        """Its language, and whether it holds an id or a title."""
        if not (parts := _COLUMN.fullmatch(name.strip().lower())):
            return None
        code = standard_code(parts[2].removesuffix("wiki"))
        own = (lang for lang in self.languages if standard_code(lang) == code)
        return next(((lang, parts[1] or parts[3]) for lang in own), None)

    def _is_header(self, names: list[str]) -> bool:
        return len({column[0] for name in names if (column := self._column(name))}) > 1

    def _delimited(self, name: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        for row in table_rows(name, text_lines(name, pieces, self.options.encoding), self._shape):
            yield row.line, json.dumps(row.by_name()).encode()

    def _members(self, reader: JsonLines, record: bytes) -> Iterator[LinkRow]:
        row = reader.object_of(record)
        if isinstance(row, Page):
            yield LinkRow(FAULT, key=row.text)
            return
        cells: dict[str, dict[str | None, str]] = {}
        for name, cell in row.items():
            if (column := self._column(name)) and (values := cell_strings(cell)):
                if len(values) > 1:
                    yield LinkRow(FAULT, key=f"{name} lists several documents: {cell!r:.60}")
                    return
                cells.setdefault(column[0], {})[column[1]] = values[0]
        item = fingerprint(record)
        for lang, given in cells.items():
            identifier = given.get("id") or (None if "title" in given else given[None])
            key = None if "id" in given else title_key(given.get("title") or given[None])
            yield LinkRow(MEMBER, lang, identifier, key, item=item)
