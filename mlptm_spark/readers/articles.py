"""Every job's way from `LANG=PATH` to tokenized articles."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from mlptm_spark.engine.batches import Batches, addressed, counted, only, summed
from mlptm_spark.engine.files import TASK_BYTES
from mlptm_spark.engine.runner import Runner, union
from mlptm_spark.errors import InputError
from mlptm_spark.jit.threads import beside_other_threads
from mlptm_spark.readers.duplicates import count_copies, without_duplicates
from mlptm_spark.readers.files import read_or_name_damage, refuse_or_note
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
from mlptm_spark.readers.formats.tables import TableRows
from mlptm_spark.readers.page_totals import PageTotal, head_of, page_totals
from mlptm_spark.readers.parsing import (
    PAGES,
    TOKENIZED,
    by_language,
    parse_pages,
    tokenized_columns,
)
from mlptm_spark.readers.records import shared_out
from mlptm_spark.readers.sources import FileNotes, FileSet, find_sources, require_one_wiki
from mlptm_spark.readers.titles import is_case_sensitive
from mlptm_spark.settings.base import AUTO
from mlptm_spark.storage.driver import has_jvm
from mlptm_spark.text.languages.detection import UNDETERMINED, undetectable
from mlptm_spark.text.words.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_WORTH_PROCESSES = 200 << 20  # bytes to parse; each process takes a second to start
_SHOWN = 5  # of the other languages, in a message


@dataclass(frozen=True)
class Articles:
    batches: Batches  # one in each place: the articles' rows of `parsing.PAGES`, with an address
    # The same rows without their texts, which are slow to pass through Spark.
    heads: Batches
    pages: Batches  # of all kinds, as they were parsed, but without the articles' texts
    formats: list[Format]  # by the column `format_index`
    wikis: dict[str, str | None]  # each language's database name, where its files give one
    from_wiki: set[str]  # the languages whose ids are page ids
    with_items: set[str]  # the languages whose articles name their Wikidata items
    case_sensitive: set[str]  # the languages in whose titles the first letter's case counts
    counts: dict[str, Counter[str]]  # by language, how many pages and tokens were read
    # Skipped and incomplete files, unreadable pages, and the documents of other languages.
    notes: dict[str, Any]


def read_articles(
    runner: Runner, inputs: Mapping[str, Sequence[str]], tokenizer: Tokenizer, options: ReadOptions
) -> Articles:
    """The articles with their words."""
    return tokenize_articles(read_texts(runner, inputs, tokenizer, options), tokenizer)


def read_texts(
    runner: Runner, inputs: Mapping[str, Sequence[str]], tokenizer: Tokenizer, options: ReadOptions
) -> Articles:
    """The articles with their texts in place of their words."""
    if changed := tokenizer.changed_libraries():
        log.warning("words may be divided otherwise than in training: %s", "; ".join(changed))
    options = replace(options, rules=tokenizer.rules, languages=tokenizer.languages)
    notes = FileNotes([], [])
    sources = [
        source
        for lang in sorted(inputs)
        for source in find_sources(runner.spark, lang, inputs[lang], options, notes)
    ]
    formats = [source.format for source in sources]
    pages, heads, totals = _read_pages(runner, sources, notes)
    counts = _counts(inputs, totals)
    others = _other_languages(inputs[AUTO], sources, totals) if AUTO in inputs else {}
    headers = sum(row.pages for row in totals if row.kind == HEADER)
    if headers:
        log.info("%s further rows of headers are no documents", headers)
    unreadable = _unreadable(totals)
    for note in notes.incomplete + unreadable:
        log.warning("%s", note)
    wikis = {lang: _wiki(lang, totals) for lang in counts}
    case_sensitive = {form.lang for form in formats if form.case_sensitive}
    size = sum(row.size for row in totals)
    articles, own_heads = (each.map(partial(only, kind=ARTICLE)) for each in (pages, heads))
    if copies := count_copies(own_heads, sum(own["articles"] for own in counts.values())):
        articles = without_duplicates(articles, copies, formats, counts, size).keep()
        own_heads = articles.map(head_of)
    return Articles(
        batches=addressed(articles, PAGES),
        heads=addressed(own_heads, PAGES),
        pages=heads,
        formats=formats,
        wikis=wikis,
        from_wiki={row.lang for row in totals if row.from_wiki},
        with_items={row.lang for row in totals if row.items},
        case_sensitive=case_sensitive | {x for x, wiki in wikis.items() if is_case_sensitive(wiki)},
        counts=counts,
        notes=notes._asdict() | {"unreadable_pages": unreadable, "header_rows": headers, **others},
    )


def tokenize_articles(articles: Articles, tokenizer: Tokenizer) -> Articles:
    shared = articles.batches.runner.share(tokenizer)
    return with_words(articles, partial(tokenized_columns, articles.formats, shared), TOKENIZED)


def with_words(
    articles: Articles,
    read: Callable[[str, pa.RecordBatch], dict[str, Any]],
    columns: pa.Schema,
    further_counts: Sequence[str] = (),
) -> Articles:
    """`read` gives the `columns` for articles of one language: `TOKENIZED`, and further counts."""
    batches = articles.batches.map(partial(by_language, read, columns)).keep()
    counts = {lang: found.copy() for lang, found in articles.counts.items()}
    sums = batches.map(lambda batch: summed(batch, ["lang"], "length", "left_out", *further_counts))
    for row in (row for batch in sums.collect() for row in batch.to_pylist()):
        own = counts[row.pop("lang")]
        left_out = row.pop("left_out")
        own.update(tokens=row.pop("length") + left_out, stop_words_and_numbers=left_out)
        own.update(row)
    return replace(articles, batches=batches, counts=counts)


def count_languages(
    runner: Runner, paths: Sequence[str], options: ReadOptions
) -> Counter[tuple[Any, ...]]:
    """The documents of `auto=PATH` by language and mark: none, `DETECTED` or `GUESSED`."""
    notes = FileNotes([], [])
    _, heads, _ = _read_pages(
        runner, find_sources(runner.spark, AUTO, paths, options, notes), notes
    )
    return counted(heads.map(partial(only, kind=ARTICLE)), "lang", "mark")


def _read_pages(
    runner: Runner, sources: list[FileSet], notes: FileNotes
) -> tuple[Batches, Batches, list[PageTotal]]:
    """The pages, the same without the articles' texts, and their totals."""

    def read() -> Batches:
        return union(_pages(runner, source, number) for number, source in enumerate(sources)).keep()

    files = [file for source in sources for file in source.files]
    runner.admit(sum(file.text_size for file in files))
    options = sources[0].format.options
    pages = read_or_name_damage(runner, read, files, options.allow_incomplete, notes.incomplete)
    heads = pages.map(head_of).keep()
    totals = heads.flat_map(page_totals).collect()
    _check_files(runner, sources, totals, notes)
    _check_text_columns(options, totals)
    return pages, heads, totals


def _pages(runner: Runner, source: FileSet, number: int) -> Batches:
    _, form, files = source
    records = form.records(runner, files)
    size = sum(file.text_size for file in files)
    large = (file for file in files if file.text_size > 2 * TASK_BYTES)
    if any(not has_jvm(runner.spark) or form.is_unsplittable(file) for file in large):
        records = shared_out(records, size)
    parse = partial(parse_pages, form, number)
    return records.map(partial(beside_other_threads, parse) if size > _WORTH_PROCESSES else parse)


def _check_files(
    runner: Runner, sources: list[FileSet], totals: list[PageTotal], notes: FileNotes
) -> None:
    ended = {row.file for row in totals if row.kind == END}
    latest_first = sorted(totals, key=lambda row: row.first, reverse=True)
    faults = {row.file: row.first for row in latest_first if row.kind == INVALID}
    for _, form, files in sources:
        if isinstance(form, TableRows) and (fault := faults.get(form.path)):
            raise InputError(f"{form.path}, row {fault[0]}: {fault[2]}.")
        for file in files:
            if fault := faults.get(str(file)):
                line, _, cause = fault
                if line:
                    raise InputError(f"{file}, line {line}: {cause}.")
                raise InputError(f"{file}, {form.first_fault(form.records(runner, [file]))}.")
            if form.end_mark and not file.is_damaged and str(file) not in ended:
                problem = f"{file} is cut short: it ends without {form.end_mark}"
                refuse_or_note(problem, form.options.allow_incomplete, notes.incomplete)


def _unreadable(totals: list[PageTotal]) -> list[str]:
    notes = []
    rows = sorted((row.file, row.first, row.pages) for row in totals if row.kind == UNREADABLE)
    for file, own in groupby(rows, itemgetter(0)):
        _, firsts, pages = zip(*own, strict=True)
        notes.append(f"{file}: {sum(pages)} unreadable, such as {firsts[0][1]} ({firsts[0][2]})")
    return notes


def _check_text_columns(options: ReadOptions, totals: list[PageTotal]) -> None:
    """A row may lack one of several texts, or a nested one. If all do, its name is wrong."""
    rows = [row for row in totals if row.kind in (ARTICLE, OTHER_LANGUAGE)]
    for place, name in enumerate(options.text_columns):
        if rows and all(row.absent_texts >> place & 1 for row in rows):
            raise InputError(f"{rows[0].file}: no row has {name}. Check --text-column.")


def _wiki(lang: str, totals: list[PageTotal]) -> str | None:
    found = {row.wiki: row.file for row in totals if row.lang == lang and row.wiki}
    require_one_wiki(dict(sorted(found.items())))
    return next(iter(found), None)


def _other_languages(
    paths: Sequence[str], sources: list[FileSet], totals: list[PageTotal]
) -> dict[str, dict[str, int]]:
    """The note on what `auto=PATH` left out. It is an error if that is everything."""
    options = sources[0].format.options
    languages = options.languages
    others = Counter[str]()
    kept = 0
    for row in totals:
        if row.kind == OTHER_LANGUAGE:
            others[row.lang] += row.pages
        elif row.kind == ARTICLE:
            kept += row.pages
    ordered = dict(sorted(others.items(), key=lambda entry: (-entry[1], entry[0])))
    shown = ", ".join(
        f"{count:,} " + ("without words" if lang == UNDETERMINED else f"in {lang!r:.20}")
        for lang, count in [*ordered.items()][:_SHOWN]
    )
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


def _counts(
    inputs: Mapping[str, Sequence[str]], totals: list[PageTotal]
) -> dict[str, Counter[str]]:
    names = {
        ARTICLE: "articles",
        REDIRECT: "redirects",
        OTHER_NAMESPACE: "other_namespaces",
        UNREADABLE: "unreadable",
    }
    languages = {*inputs, *(row.lang for row in totals if row.kind == ARTICLE)} - {AUTO}
    counts: dict[str, Counter[str]] = {lang: Counter() for lang in sorted(languages)}
    for row in totals:
        if row.kind in names and row.lang in counts:
            # A redirect without an id comes from an article's own list, and was not read as a page.
            pages = row.with_id if row.kind == REDIRECT else row.pages
            counts[row.lang].update(
                {"pages": pages, names[row.kind]: pages, "tokens": 0, "stop_words_and_numbers": 0}
            )
    for lang, found in counts.items():
        if not found["articles"]:
            raise InputError(
                f"{', '.join(inputs[lang])}: no article in the {found['pages']:,} pages read."
            )
    return counts
