"""Every job's way from `LANG=PATH` to tokenized articles, in one pass over the files."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from pyspark import Broadcast
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError
from mlptm_spark.readers.duplicates import without_duplicates
from mlptm_spark.readers.files import file_name, read_or_name_damage, refuse_or_note
from mlptm_spark.readers.formats.base import (
    ARTICLE,
    END,
    HEADER,
    INVALID,
    OTHER_LANGUAGE,
    OTHER_NAMESPACE,
    REDIRECT,
    UNREADABLE,
    Format,
    ReadOptions,
)
from mlptm_spark.readers.parsing import PAGES, parse_pages, tokenize_pages
from mlptm_spark.readers.records import repartition_unsplit
from mlptm_spark.readers.sources import FileNotes, FileSet, find_sources, require_one_wiki
from mlptm_spark.readers.titles import is_case_sensitive
from mlptm_spark.settings.base import AUTO
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, JobScope, map_batches
from mlptm_spark.text.language_detection import UNDETERMINED, undetectable
from mlptm_spark.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_MOST_BROADCAST_IDS = 2_000_000
_SHOWN = 5  # of the other languages, in a message


@dataclass(frozen=True)
class Articles:
    frame: DataFrame  # the articles' rows of `parsing.PAGES`
    redirects: DataFrame  # lang, key, target, to_section
    blank_ids: DataFrame  # of the documents of `auto=PATH` that have no letter, and so no language
    formats: list[Format]  # by the column `format_index`
    wikis: dict[str, str | None]  # each language's database name, where its files give one
    from_wiki: set[str]  # the languages whose ids are page ids
    with_items: set[str]  # the languages whose articles name their Wikidata items
    case_sensitive: set[str]  # the languages in whose titles the first letter's case counts
    counts: dict[str, Counter[str]]  # by language, how many pages and tokens were read
    # Skipped and incomplete files, unreadable pages, and the documents of other languages.
    notes: dict[str, Any]


def read_articles(
    spark: SparkSession,
    inputs: Mapping[str, Sequence[str]],
    tokenizer: Tokenizer,
    scope: JobScope,
    options: ReadOptions,
    tokenize: bool = True,
) -> Articles:
    """A job that needs the words of only some articles turns `tokenize` off, and later calls
    `tokenize_articles`."""
    if changed := tokenizer.changed_libraries():
        log.warning("words may be divided otherwise than in training: %s", "; ".join(changed))
    options = replace(options, rules=tokenizer.rules, languages=tokenizer.languages)
    notes = FileNotes([], [])
    shared = scope.broadcast(spark, tokenizer) if tokenize else None
    sources = [s for x in sorted(inputs) for s in find_sources(spark, x, inputs[x], options, notes)]
    formats = [source.format for source in sources]
    pages, page_totals = _read_pages(spark, sources, shared, scope, notes)
    counts = _counts(inputs, page_totals)
    others = _other_languages(inputs[AUTO], sources, page_totals) if AUTO in inputs else {}
    headers = sum(row.pages for row in page_totals if row.kind == HEADER)
    if headers:
        log.info("%s further rows of headers are no documents", headers)
    unreadable = sorted(
        f"{file_name(row.file)}: {row.pages} unreadable, such as {row.fault.title} "
        f"({row.fault.words})"
        for row in page_totals
        if row.kind == UNREADABLE
    )
    for note in notes.incomplete + unreadable:
        log.warning("%s", note)
    wikis = {lang: _wiki(lang, page_totals) for lang in counts}
    case_sensitive = {form.lang for form in formats if form.case_sensitive}
    redirects = pages.where(F.col("kind") == REDIRECT).select(
        "lang", "key", F.col("words").alias("target"), F.col("mark").isNotNull().alias("to_section")
    )
    return Articles(
        frame=without_duplicates(pages.where(F.col("kind") == ARTICLE), formats, counts),
        redirects=redirects,
        blank_ids=pages.where(F.col("lang") == UNDETERMINED).select("id"),
        formats=formats,
        wikis=wikis,
        from_wiki={row.lang for row in page_totals if row.from_wiki},
        with_items={row.lang for row in page_totals if row["items"]},
        case_sensitive=case_sensitive | {x for x, wiki in wikis.items() if is_case_sensitive(wiki)},
        counts=counts,
        notes=notes._asdict() | {"unreadable_pages": unreadable, "header_rows": headers, **others},
    )


def count_languages(
    spark: SparkSession, paths: Sequence[str], options: ReadOptions
) -> Counter[tuple[str, str | None]]:
    """How many documents of `auto=PATH` are in each language: declared, `DETECTED` or `GUESSED`."""
    notes = FileNotes([], [])
    with JobScope() as scope:
        sources = find_sources(spark, AUTO, paths, options, notes)
        pages = _read_pages(spark, sources, None, scope, notes)[0].where(F.col("kind") == ARTICLE)
        counts = pages.groupBy("lang", "mark").count().collect()
    return Counter({(lang, mark): count for lang, mark, count in counts})


def chosen_articles(articles: Articles, chosen: DataFrame, scope: JobScope) -> Articles:
    """Just the articles whose `lang` and `id` are chosen."""
    chosen = scope.persist(chosen.select("lang", "id"))
    if chosen.count() <= _MOST_BROADCAST_IDS:  # then the texts need no shuffle
        chosen = F.broadcast(chosen)
    return replace(articles, frame=articles.frame.join(chosen, ["lang", "id"], "semi"))


def tokenize_articles(articles: Articles, tokenizer: Tokenizer, scope: JobScope) -> Articles:
    texts = articles.frame.select(*PAGES.names)
    shared = scope.broadcast(texts.sparkSession, tokenizer)
    tokenize = partial(tokenize_pages, articles.formats, shared)
    frame = scope.persist(map_batches(texts, tokenize, PAGES, TEXT_BATCH_BYTES))
    counts = {lang: found.copy() for lang, found in articles.counts.items()}
    for lang, kept, left_out in frame.groupBy("lang").sum("length", "left_out").collect():
        counts[lang].update(tokens=kept + left_out, stop_words_and_numbers=left_out)
    return replace(articles, frame=frame, counts=counts)


def _read_pages(
    spark: SparkSession,
    sources: list[FileSet],
    tokenizer: Broadcast[Tokenizer] | None,
    scope: JobScope,
    notes: FileNotes,
) -> tuple[DataFrame, list[Row]]:
    """The cached pages, and their totals."""

    def read() -> tuple[DataFrame, list[Row]]:
        frames = (_pages(spark, source, number, tokenizer) for number, source in enumerate(sources))
        pages = scope.persist(reduce(DataFrame.union, frames))
        return pages, _summarize_pages(pages)

    files = [file for source in sources for file in source.files]
    allow_incomplete = sources[0].format.options.allow_incomplete
    pages, page_totals = read_or_name_damage(read, files, allow_incomplete, notes.incomplete)
    _check_files(spark, sources, page_totals, notes)
    _check_text_columns(sources[0].format.options, page_totals)
    return pages, page_totals


def _pages(
    spark: SparkSession, source: FileSet, number: int, tokenizer: Broadcast[Tokenizer] | None
) -> DataFrame:
    form = source.format
    files = source.files
    records = repartition_unsplit(form.records(spark, files), filter(form.is_unsplittable, files))
    parse = partial(parse_pages, form, number, tokenizer)
    return map_batches(records, parse, PAGES, TEXT_BATCH_BYTES)


def _summarize_pages(pages: DataFrame) -> list[Row]:
    fault = F.when(F.col("kind").isin(UNREADABLE, INVALID), F.struct("line", "title", "words"))
    # A folder may have a file for each document, so only what is reported is told apart by file.
    named = F.col("kind").isin(UNREADABLE, INVALID, END)
    return (
        pages.groupBy("lang", "kind", "wiki", F.when(named, F.col("file")).alias("named"))
        .agg(
            F.min("file").alias("file"),
            F.count("*").alias("pages"),
            F.count("item").alias("items"),
            F.count("id").alias("with_id"),
            F.sum("length").alias("tokens"),
            F.sum("left_out").alias("left_out"),
            F.max("from_wiki").alias("from_wiki"),
            F.bit_and("absent_texts").alias("absent_texts"),
            F.min(fault).alias("fault"),
        )
        .collect()
    )


def _check_files(
    spark: SparkSession, sources: list[FileSet], page_totals: list[Row], notes: FileNotes
) -> None:
    seen = {(row.lang, file_name(row.file), row.kind): row.fault for row in page_totals}
    for lang, form, files in sources:
        for file in files:
            if fault := seen.get((lang, str(file), INVALID)):
                if fault.line:
                    raise InputError(f"{file}, line {fault.line}: {fault.words}.")
                raise InputError(f"{file}, {form.first_fault(form.records(spark, [file]))}.")
            if form.end_mark and not file.is_damaged and (lang, str(file), END) not in seen:
                problem = f"{file} is cut short: it ends without {form.end_mark}"
                refuse_or_note(problem, form.options.allow_incomplete, notes.incomplete)


def _check_text_columns(options: ReadOptions, page_totals: list[Row]) -> None:
    """A row may lack one of several texts, or a nested one. If all do, its name is wrong."""
    rows = [row for row in page_totals if row.kind in (ARTICLE, OTHER_LANGUAGE)]
    for place, name in enumerate(options.text_columns):
        if rows and all(row.absent_texts >> place & 1 for row in rows):
            raise InputError(f"{file_name(rows[0].file)}: no row has {name}. Check --text-column.")


def _wiki(lang: str, page_totals: list[Row]) -> str | None:
    found = {row.wiki: file_name(row.file) for row in page_totals if row.lang == lang and row.wiki}
    require_one_wiki(dict(sorted(found.items())))
    return next(iter(found), None)


def _other_languages(
    paths: Sequence[str], sources: list[FileSet], page_totals: list[Row]
) -> dict[str, dict[str, int]]:
    """The note on what `auto=PATH` left out. It is an error if that is everything."""
    options = sources[0].format.options
    languages = options.languages
    others = Counter[str]()
    kept = 0
    for row in page_totals:
        if row.kind == OTHER_LANGUAGE:
            others[row.lang] += row.pages
        elif row.kind == ARTICLE:
            kept += row.pages
    ordered = dict(sorted(others.items(), key=lambda entry: (-entry[1], entry[0])))
    shown = ", ".join(f"{count:,} in {lang!r:.20}" for lang, count in [*ordered.items()][:_SHOWN])
    if not kept and not (others and options.may_keep_none):
        raise InputError(
            f"{', '.join(paths)}: no document is in {', '.join(languages)}"
            + (f" (there are {shown})." if others else ".")
        )
    if others:
        log.warning("left out %s documents in other languages: %s", f"{others.total():,}", shown)
    if unknown := undetectable(languages):
        log.warning("%s cannot be detected, so only a column lang names it", ", ".join(unknown))
    return {"other_languages": ordered}


def _counts(inputs: Mapping[str, Sequence[str]], page_totals: list[Row]) -> dict[str, Counter[str]]:
    names = {
        ARTICLE: "articles",
        REDIRECT: "redirects",
        OTHER_NAMESPACE: "other_namespaces",
        UNREADABLE: "unreadable",
    }
    languages = {*inputs, *(row.lang for row in page_totals if row.kind == ARTICLE)} - {AUTO}
    counts: dict[str, Counter[str]] = {lang: Counter() for lang in sorted(languages)}
    for row in page_totals:
        if row.kind in names and row.lang in counts:
            # A redirect without an id comes from an article's own list, and was not read as a page.
            pages = row.with_id if row.kind == REDIRECT else row.pages
            counts[row.lang].update(
                {
                    "pages": pages,
                    names[row.kind]: pages,
                    "tokens": row.tokens + row.left_out,
                    "stop_words_and_numbers": row.left_out,
                }
            )
    for lang, found in counts.items():
        if not found["articles"]:
            raise InputError(
                f"{', '.join(inputs[lang])}: no article in the {found['pages']:,} pages read."
            )
    return counts
