"""What the tasks do with a file's records: parse them into pages, and articles into words."""

import re
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast

from mlptm_spark.errors import InputError
from mlptm_spark.readers.files import file_name
from mlptm_spark.readers.formats.base import (
    ARTICLE,
    DETECTED,
    GUESSED,
    OTHER_LANGUAGE,
    REDIRECT,
    Format,
    Page,
    ReadOptions,
)
from mlptm_spark.readers.titles import title_key
from mlptm_spark.settings.base import AUTO
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, batch_of_rows
from mlptm_spark.text.language_detection import declared_language, detected_language
from mlptm_spark.text.languages import code_of_database
from mlptm_spark.text.tokenizer import Tokenizer

Result = TypeVar("Result")

# Spark's `partitionBy("lang")` moves that column into the folders' names.
_LANGUAGE_FOLDER = re.compile(r"/lang(?:uage)?(?:=|%3D)([^/]+)/", re.IGNORECASE)
_TEXT_COLUMNS = ("lang", "file", "kind", "id", "title", "key", "wiki", "item", "mark", "url")
PAGES = pa.schema(
    [
        *((name, pa.string()) for name in _TEXT_COLUMNS),
        ("format_index", pa.int32()),  # the place of its format in the job's list
        ("line", pa.int64()),
        ("revision", pa.int64()),
        ("from_wiki", pa.bool_()),
        ("absent_texts", pa.int64()),
        ("values", pa.list_(pa.string())),  # `Page.extra_values`
        ("text", pa.string()),  # an article's prose, if the job keeps it
        # An article's tokens, joined by spaces. Other rows, and articles that are not tokenized
        # yet, have `Page.text` here: source text, a redirect's target or an error's cause.
        ("words", pa.string()),
        ("length", pa.int32()),
        ("left_out", pa.int32()),
        ("line_lengths", pa.list_(pa.int32())),
    ]
)


def parse_pages(
    form: Format, format_index: int, tokenizer: Broadcast[Tokenizer] | None, records: pa.RecordBatch
) -> pa.RecordBatch:
    """Without a tokenizer, articles keep their source text for `tokenize_pages`."""
    if halves := halves_if_large(records):
        return pa.concat_batches([parse_pages(form, format_index, tokenizer, x) for x in halves])
    strips = tokenizer or form.options.strips_at_once
    rows = []
    for file, record, line in zip(*(column.to_pylist() for column in records), strict=True):
        for page in form.parse(record):
            lang = form.lang
            try:
                if page.kind == ARTICLE:
                    lang, page = _read_article(page, file, form, bool(strips))
            except Exception as error:
                raise _failure(file, page.id, error) from error
            text = title_key(page.text) if page.kind == REDIRECT else page.text
            names = (lang, file, page.kind, page.id, page.title, title_key(page.title or ""))
            wiki = (page.wiki, page.item, page.mark, page.url)
            place = (format_index, line, page.revision, page.from_wiki, page.absent_texts)
            rows.append((*names, *wiki, *place, page.extra_values, None, text, 0, 0, None))
    pages = batch_of_rows(rows, PAGES)
    if not tokenizer:
        return pages
    return naming_failures(lambda own: _with_words(own, own["words"], form, tokenizer.value), pages)


def naming_failures(read: Callable[[pa.RecordBatch], Result], articles: pa.RecordBatch) -> Result:
    """If `read` fails on one of the articles, the error says which. They have `file` and `id`."""
    try:
        return read(articles)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if len(articles) == 1:
            raise _failure(articles["file"][0].as_py(), articles["id"][0].as_py(), error) from error
        for half in (articles[: len(articles) // 2], articles[len(articles) // 2 :]):
            if len(half):
                naming_failures(read, half)
        raise


def _failure(file: str, identifier: str | None, error: Exception) -> InputError:
    cause = traceback.format_exception_only(error)[-1].strip()
    return InputError(
        f"{file_name(file)}: the document {identifier!r} cannot be divided into words ({cause}). "
        "That is a fault of mlptm-spark: please report it, and leave the document out."
    )


def tokenize_pages(
    forms: Sequence[Format], tokenizer: Broadcast[Tokenizer], articles: pa.RecordBatch
) -> pa.RecordBatch:
    if halves := halves_if_large(articles):
        return pa.concat_batches([tokenize_pages(forms, tokenizer, half) for half in halves])
    batches = []
    for format_index in articles["format_index"].unique().to_pylist():
        own = articles.filter(pc.equal(articles["format_index"], format_index))
        batches.append(naming_failures(partial(_tokenized, forms, tokenizer.value), own))
    return pa.concat_batches(batches)


def _tokenized(
    forms: Sequence[Format], tokenizer: Tokenizer, own: pa.RecordBatch
) -> pa.RecordBatch:
    return _with_words(own, prose_of(forms, own), forms[own["format_index"][0].as_py()], tokenizer)


def prose_of(forms: Sequence[Format], articles: pa.RecordBatch) -> pa.Array:
    """Of articles that are not tokenized yet."""
    if forms[0].options.strips_at_once:
        return articles["words"]
    sources = zip(articles["format_index"].to_pylist(), articles["words"].to_pylist(), strict=True)
    return pa.array((forms[number].prose(text) for number, text in sources), pa.string())


def _read_article(page: Page, file: str, form: Format, strips: bool) -> tuple[str, Page]:
    """Its language, and the article with the text that its row of `PAGES` holds."""
    options = form.options
    lang = form.lang
    prose = form.prose(page.text) if strips or lang == AUTO else page.text
    if lang == AUTO:
        lang, mark = _language_of(page, file, prose, options)
        if not options.languages:
            page = page._replace(mark=mark)
        elif options.queries and mark:
            page = page._replace(extra_values=[mark])
        if options.languages and lang not in options.languages:
            return lang, page._replace(kind=OTHER_LANGUAGE, text="")
    if options.for_searching and page.title and not prose.startswith(page.title):
        prose = f"{page.title}\n{prose}"
    return lang, page._replace(text=prose) if strips else page


def _language_of(page: Page, file: str, prose: str, options: ReadOptions) -> tuple[str, str | None]:
    """With its mark. A query is too short to be told from all languages, so it gets a model's."""
    declared = page.lang or (code_of_database(page.wiki) if page.wiki else "")
    if not declared and (folder := _LANGUAGE_FOLDER.search(file)):
        declared = folder[1]
    if lang := declared_language(declared, options.languages):
        return lang, None
    lang, is_sure = detected_language(prose, options.languages, only_expected=options.queries)
    return lang, DETECTED if is_sure else GUESSED


def _with_words(
    pages: pa.RecordBatch, prose: pa.Array, form: Format, tokenizer: Tokenizer
) -> pa.RecordBatch:
    is_article = pc.equal(pages["kind"], ARTICLE)
    words = prose
    lengths = np.zeros(len(pages), np.int32)
    left_out = np.zeros(len(pages), np.int32)
    line_lengths = pages["line_lengths"]
    for lang in pages["lang"].filter(is_article).unique().to_pylist():
        is_own = pc.and_(is_article, pc.equal(pages["lang"], lang))
        tokenized = tokenizer.tokenize_batch(pc.if_else(is_own, prose, ""), lang)
        words = pc.if_else(is_own, tokenized.words, words)
        lengths += np.int32(tokenized.lengths)
        left_out += np.int32(tokenized.left_out)
        line_lengths = pc.if_else(is_own, tokenized.line_lengths, line_lengths)
    changed = {
        "text": prose if form.options.keeps_text else pages["text"],
        "words": words,
        "length": lengths,
        "left_out": left_out,
        "line_lengths": line_lengths,
    }
    return pa.record_batch([changed.get(name, pages[name]) for name in PAGES.names], schema=PAGES)


def halves_if_large(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    half = len(batch) // 2
    return [batch[:half], batch[half:]] if half and batch.nbytes > TEXT_BATCH_BYTES else []
