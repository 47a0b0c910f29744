"""The settings of the jobs that hand a model to people and to other tools."""

from typing import Annotated

from pydantic import Field, field_validator

from mlptm_spark.errors import suggestion
from mlptm_spark.settings.base import (
    Destination,
    Entries,
    Inputs,
    Model,
    Path,
    ReadingSettings,
    Settings,
    Usage,
    option,
)

_FORMATS = ["csv", "word2vec", "pyldavis"]
PERIODS = ("day", "week", "month", "year")
TREND_COLUMNS = ("topic", "topic_label", "documents", "share", "low", "high")


class CurateSettings(Settings):
    """Rename, merge, split and hide a model's topics, as a new model."""

    example = "--model model --edits edits.toml --output curated"
    shows_topics = True

    model: Model
    edits: Annotated[Path, Usage("FILE.toml", "files")] = option(
        "the edits: hide = [ids], show = [ids], merge = [[ids]], split = { ID = N } and a table "
        "[labels]"
    )
    corpus: Annotated[Path | None, Usage("CORPUS", "execution")] = option(
        "where the model's training corpus now is, for a split", default=None
    )
    output: Annotated[Path, Usage("MODEL", "destination")] = option("the folder to write")


class TrendsSettings(ReadingSettings):
    """Count each topic's share of a collection, by language, by any column and over time."""

    example = "--model model --input auto=news.jsonl --by lang date:month --output trends"
    shows_topics = True

    model: Model
    input: Inputs = Field(min_length=1)
    by: Annotated[Entries, Usage("COLUMN", repeats=True)] = option(
        "the columns to group by; lang is each document's language, and COLUMN:day, :week, :month "
        "or :year groups dates",
        min_length=1,
    )
    output: Destination
    date_format: Annotated[str | None, Usage("FORMAT")] = option(
        "how the dates are written, in the codes of Python's strptime (default: any usual form)",
        default=None,
    )

    @field_validator("by")
    @classmethod
    def _name_columns(cls, typed: list[str]) -> list[str]:
        entries = [name.strip().lower() for entry in typed for name in entry.split(",")]
        parts = [split_period(entry) for entry in entries]
        columns = [column for column, _ in parts]
        for column in columns:
            if not column:
                raise ValueError("a column has no name")
            if columns.count(column) > 1:
                raise ValueError(f"{column} is given twice")
            if column in TREND_COLUMNS:
                raise ValueError(f"the result has its own column {column}; rename yours")
        if sum(period is not None for _, period in parts) > 1:
            raise ValueError("it takes one column of dates")
        return entries


def split_period(entry: str) -> tuple[str, str | None]:
    """`date:month` as its two parts. Any other text is a column's name."""
    column, _, period = entry.rpartition(":")
    return (
        (column.strip(), period.strip()) if period.strip() in PERIODS and column else (entry, None)
    )


class ReportSettings(Settings):
    """Write one web page that shows a model's topics, languages side by side."""

    example = "--model model --output report.html"
    shows_topics = True

    model: Model
    output: Annotated[Path, Usage("FILE.html", "destination")] = option(
        "the page to write; a name that does not end in .html is a folder, which gets report.html"
    )
    corpus: Annotated[Path | None, Usage("CORPUS", "earlier")] = option(
        "where the model's training corpus now is, for coherence and examples", default=None
    )
    top: int = option(
        "the number of words to show for each topic and language", default=15, ge=1, le=100
    )
    skip_passages: bool = option(
        "put no passage of the corpus's texts into the page; titles and links stay", default=False
    )


class ExportSettings(Settings):
    """Write a model for spreadsheets, gensim and pyLDAvis."""

    example = "--model model --format csv word2vec --output exported"
    shows_topics = True

    model: Model
    output: Destination
    format: Annotated[Entries, Usage("|".join(_FORMATS), repeats=True)] = option(
        "what to write", default=_FORMATS, min_length=1
    )
    top: int = option(
        "the number of words that the CSV lists for each topic and language", default=20, ge=1
    )
    max_words: int | None = option(
        "write vectors and pyLDAvis arrays only for the N commonest words of each language",
        default=None,
        ge=1,
    )

    @field_validator("format")
    @classmethod
    def _name_formats(cls, typed: list[str]) -> list[str]:
        names = {name.strip().lower() for entry in typed for name in entry.split(",")}
        if unknown := sorted(names.difference(_FORMATS)):
            raise ValueError(f"there is no {unknown[0]!r}. {suggestion(unknown[0], _FORMATS)[:-1]}")
        return [name for name in _FORMATS if name in names]
