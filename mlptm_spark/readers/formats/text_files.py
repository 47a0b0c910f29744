"""A document a file. Its id is its path in the given folder, and its label is its subfolder."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import BinaryIO, ClassVar

from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers import splitting
from mlptm_spark.readers.compression import ENDING
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.foreign_formats import binary_format
from mlptm_spark.readers.formats.base import ARTICLE, INVALID, Format, Page, ReadOptions
from mlptm_spark.readers.formats.file_metadata import Metadata
from mlptm_spark.readers.formats.rows import categories
from mlptm_spark.readers.records import Records, unpack_files
from mlptm_spark.readers.text_lines import content_lines
from mlptm_spark.text.html.pages import page_text
from mlptm_spark.text.words.cleaning import markdown_as_html

_FRONT_MATTER = re.compile(r"(---|\+\+\+)\s*?\n(\w+ ?[:=].*?)\n\1\s", re.DOTALL)
_DECLARED_TITLE = re.compile(r"""^title ?[:=] *["']?(.+?)["']?\s*$""", re.MULTILINE)
_DUMP_INDEX = re.compile(rb"\d+:\d+:.*\n\d+:\d+:")


class TextFiles(Format):
    name = ".txt"
    one_per_file = True
    endings: ClassVar[tuple[str, ...]] = (".txt",)

    def __init__(self, lang: str, files: Sequence[InputFile], options: ReadOptions) -> None:
        super().__init__(lang, files, options)
        self._ids = {str(file): ENDING.sub("", file.relative).rpartition(".")[0] for file in files}
        self.metadata: dict[str, Metadata] = {}  # by the file's full name

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        is_index = "index" in file.plain_name and _DUMP_INDEX.match(file.head)
        return is_text(file, TextFiles.endings) and not is_index

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        self.options.check_encoding(files)
        for file in files:
            if file.size > splitting.LARGEST_RECORD:
                raise self._too_large(str(file))
        return unpack_files(runner, files, self._document)

    def parse(self, record: bytes) -> Iterator[Page]:
        identifier, content, (given_title, given_values) = json.loads(record)
        folder, _, name = identifier.rpartition("/")
        try:
            title, text = self._title_and_text(content)
        except ValueError as error:
            yield Page(INVALID, text=str(error))
            return
        values = given_values or ([folder] if folder else [])
        if columns := self.options.grouping_columns:
            cells = zip_longest(columns, given_values[: len(columns)], fillvalue="")
            values = [cell or folder * (column == "label") for column, cell in cells]
            values += categories({"label": folder}, self.options) + given_values[len(columns) :]
        yield Page(ARTICLE, identifier, given_title or title or name, text, extra_values=values)

    def _title_and_text(self, content: str) -> tuple[str | None, str]:
        """Raises ValueError for a file that is not what its name says."""
        return None, content

    def _document(self, name: str, content: BinaryIO) -> Iterator[tuple[int, bytes]]:
        lines = []
        size = 0
        for line in content_lines(name, content.read(), self.options.encoding):
            lines.append(line)
            size += len(line)
            if size > splitting.LARGEST_RECORD:
                raise self._too_large(name)
        record = [self._ids[name], "".join(lines), self.metadata.get(name, Metadata())]
        yield 1, json.dumps(record).encode()

    def _too_large(self, name: str) -> InputError:
        limit = splitting.LARGEST_RECORD >> 20
        return InputError(
            f"{name} is larger than {limit} MB, and a {self.name} file is one document."
        )


class HtmlFiles(TextFiles):
    name = ".html"
    endings = (".html", ".htm", ".xhtml")

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return is_text(file, HtmlFiles.endings)

    def _title_and_text(self, content: str) -> tuple[str | None, str]:
        return page_text(content, ends_unseen=self.options.rules > 4)


class MarkdownFiles(TextFiles):
    name = ".md"
    endings = (".md", ".markdown")

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return is_text(file, MarkdownFiles.endings)

    def _title_and_text(self, content: str) -> tuple[str | None, str]:
        settings = _FRONT_MATTER.match(content)
        title = _DECLARED_TITLE.search(settings[2]) if settings else None
        html = markdown_as_html(content[settings.end() if settings else 0 :])
        return title[1] if title else None, page_text(html)[1]


def is_text(file: InputFile, endings: tuple[str, ...]) -> bool:
    is_binary = binary_format(file.location.name, file.head)
    return file.plain_name.endswith(endings) and not is_binary
