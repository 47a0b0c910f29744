"""Tables of plain text, with columns `id`, `text` and perhaps `title`, in any letter case."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import from_json
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.files import InputFile, read_records, with_file
from mlptm_spark.corpus.formats.base import ARTICLE, INVALID, Format, Page
from mlptm_spark.errors import InputError

_COLUMNS = ("id", "text", "title", "url", "revid")
_WIKIMEDIA_URL = re.compile(
    r"https?://[\w.-]+\.wi(?:ki(?:pedia|media|voyage|news|source|books|quote|versity)|ktionary)\.org/"
)


class JsonLines(Format):
    name = "JSON Lines"
    record_name = "line"

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b"{")

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        return read_records(spark, files)

    def parse(self, record: bytes) -> Iterator[Page]:
        if not record.strip():
            return
        try:
            row = from_json(record)
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            yield Page(INVALID, text=f"not one JSON object in UTF-8 ({cause})")
        else:
            yield _page(row) if isinstance(row, dict) else Page(INVALID, text="not a JSON object")


class Parquet(Format):
    name = "Parquet"
    record_name = "row"

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b"PAR1")

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        paths = [file.location.pattern for file in files]
        table = spark.read.option("mergeSchema", "true").parquet(*paths)
        wanted = [name for name in table.columns if name.strip().lower() in _COLUMNS]
        if fault := _missing_column(table.columns):
            raise InputError(f"{files[0].location}: {fault}.")
        return with_file(table).select("file", F.struct(*wanted).alias("record"))

    def parse(self, record: Mapping[str, Any]) -> Iterator[Page]:
        yield _page(record)


def _missing_column(names: Sequence[str]) -> str | None:
    missing = {"id", "text"}.difference(name.strip().lower() for name in names)
    if not missing:
        return None
    return f"no {' or '.join(sorted(missing))} among the columns ({', '.join(names[:20])})"


def _page(record: Mapping[str, Any]) -> Page:
    if fault := _missing_column(list(record)):
        return Page(INVALID, text=fault)
    row = {name.strip().lower(): value for name, value in record.items()}
    identifier, text, title = _identifier(row["id"]), row["text"], row.get("title")
    if not identifier:
        return Page(INVALID, text=f"the id is {row['id']!r:.60}, not a string or a whole number")
    if not isinstance(text, str | None):
        return Page(INVALID, text=f"the text of {identifier} is {text!r:.60}, not a string")
    from_wiki = "revid" in row or bool(_WIKIMEDIA_URL.match(str(row.get("url"))))
    title = None if title is None else str(title)
    return Page(ARTICLE, identifier, title, text or "", from_wiki=from_wiki)


def _identifier(value: Any) -> str | None:
    """pandas writes whole numbers as floats once a column has held a gap: 7.0 is the id 7."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if type(value) in (str, int) else None
