"""What every format of documents does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.corpus.files import InputFile

ARTICLE = "article"
REDIRECT = "redirect"
OTHER_NAMESPACE = "other_namespace"
UNREADABLE = "unreadable"  # counted and named; the run goes on
INVALID = "invalid"  # stops the run
END = "end"  # the mark that a file is whole


class Page(NamedTuple):
    kind: str
    id: str | None = None
    title: str | None = None
    text: str = ""  # an article's prose, a redirect's target, or what is wrong
    revision: int = 0
    from_wiki: bool = False  # whether the id is a page id, which means nothing in another wiki
    values: Sequence[str] = ()  # of `Format.column`


class Format(ABC):
    """Made on the driver for one language's files. `parse` runs in the tasks."""

    name: ClassVar[str]
    record_name: ClassVar[str] = "record"
    end_mark: ClassVar[str | None] = None

    wiki: str | None = None  # the database's name, such as enwiki, where the files give it
    column: str | None = None  # one more that the job wants, in lower case

    def __init__(self, files: Sequence[InputFile]) -> None:  # noqa: B027 (most need nothing)
        """Take what `parse` needs from the files' heads. Keep no location: they do not pickle."""

    @staticmethod
    @abstractmethod
    def recognises(head: bytes) -> bool: ...

    @abstractmethod
    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        """Columns `file` and `record` (binary)."""

    @abstractmethod
    def parse(self, record: bytes) -> Iterator[Page]: ...

    def first_fault(self, records: DataFrame) -> str:
        """The place and cause of one file's first invalid record."""
        numbered = records.rdd.zipWithIndex()
        faults = numbered.flatMap(
            lambda pair: [
                (pair[1] + 1, page.text)
                for page in self.parse(bytes(pair[0].record))
                if page.kind == INVALID
            ]
        )
        number, cause = faults.first()
        return f"{self.record_name} {number}: {cause}"
