"""What the tasks do with a file's records: parse them into pages, and articles into words."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast

from mlptm_spark.readers.formats.base import (
    ARTICLE,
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
            text = title_key(page.text) if page.kind == REDIRECT else page.text
            if strips and page.kind == ARTICLE:
                text = form.prose(text)
            lang = form.lang
            kind = page.kind
            if lang == AUTO and kind == ARTICLE:
                prose = text if strips else form.prose(text)
                lang = _language_of(page, file, prose, form.options)
                if form.options.languages and lang not in form.options.languages:
                    kind = OTHER_LANGUAGE
                    text = ""
            names = (lang, file, kind, page.id, page.title, title_key(page.title or ""))
            wiki = (page.wiki, page.item, page.mark, page.url)
            place = (format_index, line, page.revision, page.from_wiki)
            rows.append((*names, *wiki, *place, page.extra_values, None, text, 0, 0, None))
    pages = batch_of_rows(rows, PAGES)
    return _with_words(pages, pages["words"], form, tokenizer.value) if tokenizer else pages


def tokenize_pages(
    forms: Sequence[Format], tokenizer: Broadcast[Tokenizer], articles: pa.RecordBatch
) -> pa.RecordBatch:
    if halves := halves_if_large(articles):
        return pa.concat_batches([tokenize_pages(forms, tokenizer, half) for half in halves])
    batches = []
    for format_index in articles["format_index"].unique().to_pylist():
        own = articles.filter(pc.equal(articles["format_index"], format_index))
        batches.append(_with_words(own, prose_of(forms, own), forms[format_index], tokenizer.value))
    return pa.concat_batches(batches)


def prose_of(forms: Sequence[Format], articles: pa.RecordBatch) -> pa.Array:
    """Of articles that are not tokenized yet."""
    if forms[0].options.strips_at_once:
        return articles["words"]
    sources = zip(articles["format_index"].to_pylist(), articles["words"].to_pylist(), strict=True)
    return pa.array((forms[number].prose(text) for number, text in sources), pa.string())


def _language_of(page: Page, file: str, prose: str, options: ReadOptions) -> str:
    """A query is too short to be told from all languages, so it gets one of the model's."""
    declared = page.lang or (code_of_database(page.wiki) if page.wiki else "")
    if not declared and (folder := _LANGUAGE_FOLDER.search(file)):
        declared = folder[1]
    return declared_language(declared, options.languages) or detected_language(
        prose, options.languages, only_expected=options.queries
    )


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
