"""What the tasks do with a file's records: parse them into pages, and articles into words."""

import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any, TypeVar

import pyarrow as pa

from mlptm_spark.engine.batches import batch_of_rows, joined, only, with_columns
from mlptm_spark.engine.runner import Shared
from mlptm_spark.errors import InputError
from mlptm_spark.jit.threads import beside_other_threads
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
from mlptm_spark.readers.records import Record
from mlptm_spark.readers.titles import title_key
from mlptm_spark.settings.base import AUTO
from mlptm_spark.text.languages.codes import code_of_database
from mlptm_spark.text.languages.detection import declared_language, detected_languages
from mlptm_spark.text.words.tokenizer import Tokenizer

Result = TypeVar("Result")

# Spark's `partitionBy("lang")` moves that column into the folders' names.
_LANGUAGE_FOLDER = re.compile(r"/lang(?:uage)?(?:=|%3D)([^/]+)/", re.IGNORECASE)
_LARGEST_BATCH = 16 << 20  # working on a batch of text takes up to 20 times its size
_WORTH_A_PROCESS = 2 << 20  # bytes of markup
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
        # yet, have `Page.text` here: their text, a redirect's target or an error's cause.
        ("words", pa.string()),
        ("length", pa.int32()),
        ("left_out", pa.int32()),
        ("line_lengths", pa.list_(pa.int32())),
    ]
)


TOKENIZED = pa.schema(map(PAGES.field, ("text", "words", "length", "left_out", "line_lengths")))


def parse_pages(form: Format, format_index: int, records: list[Record]) -> pa.RecordBatch:
    pages = [(file, line, page) for file, line, record in records for page in form.parse(record)]
    articles = [(file, page) for file, _, page in pages if page.kind == ARTICLE]
    read = _read_articles(articles, form)
    rows = []
    for file, line, parsed in pages:
        lang, page = next(read) if parsed.kind == ARTICLE else (form.lang, parsed)
        text = title_key(page.text) if page.kind == REDIRECT else page.text
        names = (lang, file, page.kind, page.id, page.title, title_key(page.title or ""))
        wiki = (page.wiki, page.item, page.mark, page.url)
        place = (format_index, line, page.revision, page.from_wiki, page.absent_texts)
        rows.append((*names, *wiki, *place, page.extra_values, None, text, 0, 0, None))
    return batch_of_rows(rows, PAGES)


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
        f"{file}: the document {identifier!r} cannot be divided into words ({cause}). "
        "That is a fault of mlptm-spark: please report it, and leave the document out."
    )


def by_language(
    read: Callable[[str, pa.RecordBatch], dict[str, Any]],
    columns: pa.Schema,
    articles: pa.RecordBatch,
) -> pa.RecordBatch:
    """The articles with the `columns` that `read` gives for some of one language."""
    empty = batch_of_rows([], columns)
    found = [with_columns(articles[:0], **dict(zip(columns.names, empty.columns, strict=True)))]
    for lang in articles["lang"].unique().to_pylist():
        own = only(articles, lang=lang)
        step = ceil(len(own) / ceil(own.nbytes / _LARGEST_BATCH))
        for part in (own[first : first + step] for first in range(0, len(own), step)):
            found.append(with_columns(part, **naming_failures(partial(read, lang), part)))
    return joined(found, found[0].schema)


def tokenized_columns(
    forms: Sequence[Format], tokenizer: Shared[Tokenizer], lang: str, articles: pa.RecordBatch
) -> dict[str, Any]:
    """Those of `TOKENIZED`."""
    prose = prose_of(forms, articles)
    words, length, left_out, line_lengths = tokenizer.value.tokenize_batch(prose, lang)
    text = prose if forms[0].options.keeps_text else articles["text"]
    return dict(zip(TOKENIZED.names, (text, words, length, left_out, line_lengths), strict=True))


def prose_of(forms: Sequence[Format], articles: pa.RecordBatch) -> pa.Array:
    """Of articles that are not tokenized yet."""
    if forms[0].options.strips_at_once:
        return articles["words"]
    strip = partial(_stripped, forms, articles["format_index"].to_pylist(), articles["words"])
    return beside_other_threads(strip) if articles["words"].nbytes > _WORTH_A_PROCESS else strip()


def _stripped(forms: Sequence[Format], numbers: list[int], texts: pa.Array) -> pa.Array:
    sources = zip(numbers, texts.to_pylist(), strict=True)
    return pa.array((forms[number].prose(text) for number, text in sources), pa.string())


def _read_articles(articles: list[tuple[str, Page]], form: Format) -> Iterator[tuple[str, Page]]:
    """Each one's language, and the article with the text that its row of `PAGES` holds."""
    options = form.options
    strips = options.strips_at_once
    texts = [_prose(*x, form) if strips or form.lang == AUTO else x[1].text for x in articles]
    languages: list[tuple[str, str | None]] = [(form.lang, None)] * len(articles)
    if form.lang == AUTO:
        languages = _languages_of(articles, texts, options)
    for (_, page), prose, (lang, mark) in zip(articles, texts, languages, strict=True):
        if form.lang == AUTO and not options.languages:
            page = page._replace(mark=mark)
        elif options.queries and mark:
            page = page._replace(extra_values=[mark])
        if form.lang == AUTO and options.languages and lang not in options.languages:
            yield lang, page._replace(kind=OTHER_LANGUAGE, text="")
            continue
        if options.for_searching and page.title and not prose.startswith(page.title):
            prose = f"{page.title}\n{prose}"
        yield lang, page._replace(text=prose) if strips else page


def _prose(file: str, page: Page, form: Format) -> str:
    try:
        return form.prose(page.text)
    except Exception as error:
        raise _failure(file, page.id, error) from error


def _languages_of(
    articles: list[tuple[str, Page]], texts: list[str], options: ReadOptions
) -> list[tuple[str, str | None]]:
    """With their marks. A query is too short to tell from all languages, so it gets a model's."""
    declared = [declared_language(_language_cell(*x), options.languages) for x in articles]
    unnamed = [text for text, lang in zip(texts, declared, strict=True) if not lang]
    found = detected_languages(unnamed, options.languages, options.queries) if unnamed else []
    detected = ((lang, DETECTED if is_sure else GUESSED) for lang, is_sure in found)
    return [(lang, None) if lang else next(detected) for lang in declared]


def _language_cell(file: str, page: Page) -> str:
    declared = page.lang or (code_of_database(page.wiki) if page.wiki else "")
    if not declared and (folder := _LANGUAGE_FOLDER.search(file)):
        return folder[1]
    return declared
