"""Every job's way from `LANG=PATH` to tokenized articles, in one pass over the files."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.corpus.files import InputFile, damaged, file_name, naming_damage, open_files
from mlptm_spark.corpus.formats import FORMATS
from mlptm_spark.corpus.formats.base import (
    ARTICLE,
    END,
    INVALID,
    OTHER_NAMESPACE,
    REDIRECT,
    UNREADABLE,
    Format,
)
from mlptm_spark.corpus.titles import title_key
from mlptm_spark.errors import InputError
from mlptm_spark.storage.frames import Cache, batch_of_rows, map_batches
from mlptm_spark.text.tokenizer import WITHOUT_SPACES, Tokenizer

log = logging.getLogger(__name__)

_PAGES = pa.schema(
    [
        *((name, pa.string()) for name in ("lang", "file", "kind", "id", "title", "key")),
        ("words", pa.string()),  # joined by spaces; for other kinds of page, `Page.text`
        ("length", pa.int32()),
        ("left_out", pa.int32()),
        ("revision", pa.int64()),
        ("from_wiki", pa.bool_()),
        ("text", pa.string()),
        ("values", pa.list_(pa.string())),
    ]
)


class Extras(NamedTuple):
    """What a job wants besides the words."""

    text: bool = False
    column: str | None = None  # of a table; its cells become `values`
    formats: tuple[type[Format], ...] = ()


class _Source(NamedTuple):
    lang: str
    format: Format
    files: list[InputFile]


@dataclass(frozen=True)
class Articles:
    frame: DataFrame  # lang, id, title, key, words, length; text and values, if asked for
    redirects: DataFrame  # lang, key, target
    wikis: dict[str, str | None]  # each language's database name, where its files give one
    from_wiki: set[str]  # the languages whose ids are page ids
    counts: dict[str, Counter[str]]  # by language
    notes: dict[str, list[str]]  # skipped files and unreadable pages, by name


def read_articles(
    spark: SparkSession,
    inputs: Mapping[str, Sequence[str]],
    tokenizer: Tokenizer,
    cache: Cache,
    extras: Extras | None = None,
) -> Articles:
    skipped: list[str] = []
    more = ["text", "values"] if extras else []
    extras = extras or Extras()
    formats = FORMATS + extras.formats
    sources = [s for x in sorted(inputs) for s in _sources(spark, x, inputs[x], formats, skipped)]
    for lang in sorted(inputs):
        if tokenizer.kind == "auto" and lang.partition("-")[0] in WITHOUT_SPACES:
            log.warning("%s is written without spaces: its words need segmenting beforehand", lang)
    with naming_damage([file for source in sources for file in source.files]):
        frames = [_pages(spark, source, tokenizer, extras) for source in sources]
        pages = cache.keep(reduce(DataFrame.union, frames))
        tallies = _tally(pages)
    _check_files(spark, sources, tallies)

    counts = _counts(sorted(inputs), tallies)
    for lang, found in counts.items():
        if not found["articles"]:
            raise InputError(
                f"{', '.join(inputs[lang])}: no article in the {found['pages']:,} pages read."
            )
    unreadable = sorted(
        f"{file_name(row.file)}: {row.pages} unreadable, such as {row.fault}"
        for row in tallies
        if row.kind == UNREADABLE
    )
    for note in unreadable:
        log.warning("%s", note)
    articles = _without_duplicates(pages.where(F.col("kind") == ARTICLE), counts)
    redirects = pages.where(F.col("kind") == REDIRECT)
    return Articles(
        frame=articles.select("lang", "id", "title", "key", "words", "length", *more),
        redirects=redirects.select("lang", "key", F.col("words").alias("target")),
        wikis=dict.fromkeys(counts) | {s.lang: s.format.wiki for s in sources if s.format.wiki},
        from_wiki={row.lang for row in tallies if row.from_wiki},
        counts=counts,
        notes={"skipped_files": skipped, "unreadable_pages": unreadable},
    )


def _sources(
    spark: SparkSession,
    lang: str,
    paths: Sequence[str],
    formats: Sequence[type[Format]],
    skipped: list[str],
) -> list[_Source]:
    by_format: dict[type[Format], list[InputFile]] = {}
    unknown = []
    for file in open_files(spark, paths):
        if found := next((each for each in formats if each.recognises(file.head)), None):
            by_format.setdefault(found, []).append(file)
        else:
            unknown.append(file)
    for file in sorted(unknown, key=lambda file: not file.named):
        names = [each.name for each in formats]
        cause = f"starts with {file.head[:30]!r}" if file.head else "is empty"
        problem = f"{file.location} {cause}: it is not {', '.join(names[:-1])} or {names[-1]}"
        if file.named or not by_format:
            raise InputError(f"{problem} (in UTF-8; plain, .gz or .bz2).")
        log.warning("%s, and is skipped", problem)
        skipped.append(str(file.location))
    return [_Source(lang, found(files), files) for found, files in by_format.items()]


def _pages(spark: SparkSession, source: _Source, tokenizer: Tokenizer, extras: Extras) -> DataFrame:
    source.format.column = extras.column and extras.column.strip().lower()
    parse = partial(_parse, source.lang, source.format, tokenizer, extras.text)
    return map_batches(source.format.records(spark, source.files), parse, _PAGES)


def _parse(
    lang: str, form: Format, tokenizer: Tokenizer, keeps_text: bool, batch: pa.RecordBatch
) -> pa.RecordBatch:
    rows = []
    for file, record in zip(batch["file"].to_pylist(), batch["record"], strict=True):
        for page in form.parse(record.as_py()):
            words, left_out = tokenizer.words(page.text, lang) if page.kind == ARTICLE else ([], 0)
            if page.kind == ARTICLE:
                text = " ".join(words)
            else:
                text = title_key(page.text) if page.kind == REDIRECT else page.text
            identity = (lang, file, page.kind, page.id, page.title, title_key(page.title or ""))
            sizes = (len(words), left_out, page.revision, page.from_wiki)
            rows.append((*identity, text, *sizes, page.text if keeps_text else None, page.values))
    return batch_of_rows(rows, _PAGES)


def _tally(pages: DataFrame) -> list[Row]:
    fault = F.when(F.col("kind") == UNREADABLE, F.format_string("%s (%s)", "title", "words"))
    return (
        pages.groupBy("lang", "file", "kind")
        .agg(
            F.count("*").alias("pages"),
            F.sum("length").alias("tokens"),
            F.sum("left_out").alias("left_out"),
            F.max("from_wiki").alias("from_wiki"),
            F.min(fault).alias("fault"),
        )
        .collect()
    )


def _check_files(spark: SparkSession, sources: list[_Source], tallies: list[Row]) -> None:
    seen = {(file_name(row.file), row.kind) for row in tallies}
    for _, form, files in sources:
        for file in files:
            name = str(file.location)
            if (name, INVALID) in seen:
                raise InputError(f"{name}, {form.first_fault(form.records(spark, [file]))}.")
            if form.end_mark and (name, END) not in seen:
                raise damaged(name, f"it ends without {form.end_mark}")


def _counts(languages: list[str], tallies: list[Row]) -> dict[str, Counter[str]]:
    names = {
        ARTICLE: "articles",
        REDIRECT: "redirects",
        OTHER_NAMESPACE: "other_namespaces",
        UNREADABLE: "unreadable",
    }
    counts: dict[str, Counter[str]] = {lang: Counter() for lang in languages}
    for row in tallies:
        if row.kind in names:
            counts[row.lang].update(
                {
                    "pages": row.pages,
                    names[row.kind]: row.pages,
                    "tokens": row.tokens + row.left_out,
                    "stop_words_and_numbers": row.left_out,
                }
            )
    return counts


def _without_duplicates(articles: DataFrame, counts: dict[str, Counter[str]]) -> DataFrame:
    """A wiki's page counts once, in its newest revision. In a table a repeat is a mistake."""
    repeats = (
        articles.groupBy("lang", "id")
        .agg(
            (F.count("*") - 1).alias("extra"),
            F.min("from_wiki").alias("from_wiki"),
            F.array_sort(F.collect_set("file")).alias("files"),
        )
        .where("extra > 0")
        .groupBy("lang", "from_wiki")
        .agg(F.sum("extra").alias("extra"), F.min(F.struct("id", "files")).alias("first"))
        .collect()
    )
    for row in repeats:
        if not row.from_wiki:
            files = " and ".join(map(file_name, row.first.files))
            raise InputError(
                f"{files}: the id {row.first.id!r} occurs more than once in {row.lang} "
                f"({row.extra:,} repeats in all). Give each document its own id."
            )
        counts[row.lang].update(articles=-row.extra, duplicates=row.extra)
    if not repeats:
        return articles
    newest = Window.partitionBy("lang", "id").orderBy(F.desc("revision"), "title", "words")
    return articles.withColumn("rank", F.row_number().over(newest)).where("rank = 1")
