"""What every format of documents does."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, ClassVar, NamedTuple, Self

from mlptm_spark.engine.runner import Runner
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.records import Record, Records
from mlptm_spark.readers.text_lines import refuse_misdeclared_utf8
from mlptm_spark.settings.base import ReadingSettings, as_entries
from mlptm_spark.text.words.tokenizer import RULES

ARTICLE = "article"
REDIRECT = "redirect"
OTHER_NAMESPACE = "other_namespace"
OTHER_LANGUAGE = "other_language"  # an article of `auto=PATH` that the job has no use for
HEADER = "header"  # a further row of a table's header
UNREADABLE = "unreadable"  # counted and named; the run goes on
INVALID = "invalid"  # stops the run
END = "end"  # the mark that a file is whole
TO_SECTION = "to_a_section"  # the mark of a redirect that leads to a part of an article
# The marks of an article whose language was detected. A query has them as its `extra_values`.
DETECTED = "detected"
GUESSED = "guessed"  # the detector is not sure

_QUERY_IDS = ("id", "query_id", "qid")
_QUERY_TEXTS = ("text", "query", "question")


class Page(NamedTuple):
    kind: str  # one of the constants above, from ARTICLE to END
    id: str | None = None
    title: str | None = None
    text: str = ""  # an article's source text, a redirect's target, or what is wrong
    revision: int = 0
    from_wiki: bool = False  # whether the id is a page id, which means nothing in another wiki
    extra_values: Sequence[str] = ()  # from the cell in `ReadOptions.extra_column`
    wiki: str | None = None  # the database's name, such as enwiki
    item: str | None = None  # in Wikidata
    mark: str | None = None  # one of `ReadOptions.marks`, or a redirect's `TO_SECTION`
    lang: str = ""  # what a row's cell says, if the job reads `auto=PATH`
    url: str | None = None
    absent_texts: int = 0  # a bit for each of `ReadOptions.text_columns` that a row lacks


@dataclass(frozen=True)
class ReadOptions:
    """The user's options, and what a job wants besides the words. Names are in lower case."""

    encoding: str = "utf-8"
    id_column: str = "id"
    text_columns: tuple[str, ...] = ("text",)
    title_column: str = "title"
    allow_incomplete: bool = False
    extra_column: str | None = None  # a further column to read, such as labels
    # Or several, each of which gives one of `Page.extra_values`; see `joined_cell`.
    grouping_columns: tuple[str, ...] = ()
    keeps_categories: bool = False  # after those, the row's other short cells: see `categories`
    keeps_cells: bool = False  # or all, as one JSON object
    keeps_text: bool = False
    strips_at_once: bool = True  # or else an article keeps its source text until it is tokenized
    queries: bool = False
    for_searching: bool = False  # if so, a document's title is a part of its text
    may_keep_none: bool = False  # whether all documents may be empty, or in other languages
    marks: tuple[str, ...] = ()  # which marks to detect: disambiguation, stub or both
    languages: tuple[str, ...] = ()  # that `auto=PATH` keeps; without any, it keeps all
    rules: int = RULES  # the tokenizer's, which also say how wikitext is stripped

    @classmethod
    def of(cls, settings: ReadingSettings, column: str | None = None, **needs: Any) -> Self:
        identifier, title = (x.strip().lower() for x in (settings.id_column, settings.title_column))
        texts = tuple(dict.fromkeys(x.strip().lower() for x in as_entries(settings.text_column)))
        column = column and column.strip().lower()
        return cls(
            settings.encoding, identifier, texts, title, settings.allow_incomplete, column, **needs
        )

    @property
    def may_lack_ids(self) -> bool:
        return self.id_column == ReadOptions.id_column and not self.queries

    def columns_among(
        self, names: Iterable[str], needs_id: bool = False
    ) -> tuple[str | None, tuple[str, ...]] | None:
        """The id's column, if any, and the texts'. A row need have only one of several texts.

        Queries may keep the usual names where documents do not.
        """
        present = set(names)

        def has(name: str) -> bool:
            return name in present or name.partition(".")[0] in present

        choices = [(self.id_column, self.text_columns)]
        if self.queries:
            usual = (self.text_columns, *zip(_QUERY_TEXTS))
            choices += product((self.id_column, *_QUERY_IDS), usual)
        for identifier, texts in choices:
            if any(map(has, texts)) and has(identifier):
                return identifier, texts
        if self.may_lack_ids and not needs_id and any(map(has, self.text_columns)):
            return None, self.text_columns
        return None

    @property
    def wanted_columns(self) -> str:
        texts = " and ".join(self.text_columns)
        if self.may_lack_ids:
            return f"the column {texts}, or another that --text-column names"
        return (
            f"the columns {self.id_column} and {texts}, or others that --id-column "
            "and --text-column name"
        )

    def start_of(self, file: InputFile) -> str:
        """The first characters of a user's file, good enough to tell its format."""
        wide = file.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return file.head.decode("utf-16" if wide else self.encoding, errors="replace")

    def check_encoding(self, files: Iterable[InputFile]) -> None:
        for file in files:
            refuse_misdeclared_utf8(str(file), file.head, self.encoding)


class Format(ABC):
    """Made on the driver for one language's files. `parse` runs in the tasks."""

    name: ClassVar[str]
    record_name: ClassVar[str] = "record"
    end_mark: ClassVar[str | None] = None  # the text that a complete file ends with, if any
    is_dump: ClassVar[bool] = False
    one_per_file: ClassVar[bool] = False  # whether each file is one document
    # Whether titles that differ only in their first letter's case are different pages.
    case_sensitive = False

    def __init__(self, lang: str, files: Sequence[InputFile], options: ReadOptions) -> None:
        """Take what `parse` needs from the files' heads. Keep no location: they do not pickle."""
        self.lang = lang
        self.options = options

    @staticmethod
    @abstractmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        """Whether the file has this format, judged by its `plain_name` and its `head`."""

    @staticmethod
    def is_document_table(file: InputFile, options: ReadOptions) -> bool:
        """Whether a file that it recognises is worth reading where dumps lie beside it."""
        return file.named_by_user

    @staticmethod
    def wiki_of(file: InputFile) -> str | None:
        """The database's name, where the head gives it."""
        return None

    def is_unsplittable(self, file: InputFile) -> bool:
        """Whether one of Spark's tasks must read all of the file."""
        hadoop_splits = file.location.name.endswith(".bz2") and file.location.spark_opens
        return bool(file.compression) and not hadoop_splits

    @abstractmethod
    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        """The files cut into records, by one of the functions in `readers/records.py`."""

    @abstractmethod
    def parse(self, record: bytes) -> Iterator[Page]:
        """The record's pages. A document is `Page(ARTICLE, id, title, text)`, and a bad record is
        `Page(INVALID, text=cause)`."""

    def prose(self, text: str) -> str:
        """What a reader sees of an article's source text."""
        return text

    def first_fault(self, records: Records) -> str:
        """The place and cause of one file's first invalid record."""

        def faults(batch: list[Record]) -> tuple[int, list[tuple[int, str]]]:
            pages = (
                (n, page) for n, record in enumerate(batch, 1) for page in self.parse(record[2])
            )
            return len(batch), [*islice(((n, x.text) for n, x in pages if x.kind == INVALID), 1)]

        before = 0
        for size, found in records.map(faults).collect():
            for number, cause in found:
                return f"{self.record_name} {before + number}: {cause}"
            before += size
        return "it changed while it was read"
