"""Ids that occur more than once in a language."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import (
    Batches,
    by_key,
    counted,
    key_numbers,
    places_for,
    ranked_within,
    with_columns,
)
from mlptm_spark.errors import InputError
from mlptm_spark.readers.formats.base import Format
from mlptm_spark.readers.parsing import PAGES
from mlptm_spark.settings.base import AUTO

log = logging.getLogger(__name__)


_KEYS = pa.schema(map(PAGES.field, ("lang", "id")))
_PLACE_BYTES = 32 << 20


def count_copies(articles: Batches, count: int) -> Counter[tuple[Any, ...]]:
    """By language, how many of so many articles repeat another's id."""
    places = places_for(articles.runner, count)
    return counted(by_key(articles, _KEYS, _KEYS.names, places).map(_copies), "lang")


def without_duplicates(
    articles: Batches,
    copies: Counter[tuple[Any, ...]],
    formats: Sequence[Format],
    counts: dict[str, Counter[str]],
    size: int,
) -> Batches:
    """A row that is repeated counts once, and so does a wiki's page, in its newest revision. Any
    other repeated id is an error.

    The `copies` move from each language's `articles` in `counts` to its `duplicates`. `size`
    is the articles' bytes.
    """
    together = by_key(articles, PAGES, _KEYS.names, ceil(size / _PLACE_BYTES))
    dumps = {number for number, form in enumerate(formats) if form.is_dump}
    options = formats[0].options
    compared = together
    if options.keeps_cells or options.keeps_categories:
        compared = together.map(partial(_without_cells, len(options.grouping_columns)))
    if found := compared.flat_map(partial(_different_documents, dumps)).collect():
        lang, identifier, files = min(first for first, _ in found)
        advice = "Give each document its own id."
        if any(form.lang == AUTO for form in formats):
            advice += " If these are translations, one was detected wrongly: add a column lang."
        raise InputError(
            f"{files}: the id {identifier!r} occurs more than once in {lang} "
            f"({sum(extra for _, extra in found):,} repeats in all). {advice}"
        )
    for (lang,), extra in sorted(copies.items()):
        log.warning(
            "%s %s documents occur again, and count once, in their newest form", extra, lang
        )
        counts[lang].update(articles=-extra, duplicates=extra)
    return together.map(_newest)


def _copies(keys: pa.RecordBatch) -> pa.RecordBatch:
    numbers = key_numbers(keys, *_KEYS.names)
    return keys.take(np.delete(np.arange(len(keys)), np.unique(numbers, return_index=True)[1]))


def _without_cells(kept: int, articles: pa.RecordBatch) -> pa.RecordBatch:
    """Columns that are only carried along do not tell documents apart."""
    return with_columns(articles, values=pc.list_slice(articles["values"], 0, kept))


def _newest(articles: pa.RecordBatch) -> pa.RecordBatch:
    measured = with_columns(articles, length=pc.binary_length(articles["words"]))
    order = {"revision": "descending", "length": "descending", "title": "ascending"}
    rows, ranks = ranked_within(measured, _KEYS.names, **order, words="ascending")
    return with_columns(rows, length=np.zeros(len(rows), np.int32)).filter(ranks == 0)


def _different_documents(
    dumps: set[int], articles: pa.RecordBatch
) -> Iterator[tuple[tuple[str, str, str], int]]:
    """The first such id with its language and files, and how many repeats there are, if any."""
    numbers = key_numbers(articles, *_KEYS.names)
    by_id = defaultdict(list)
    for row in articles.filter(np.bincount(numbers)[numbers] > 1).to_pylist():
        by_id[row["lang"], row["id"]].append(row)
    if found := {key: rows for key, rows in by_id.items() if not _is_one_page(rows, dumps)}:
        files = " and ".join(sorted({row["file"] for row in found[min(found)]}))
        yield (*min(found), files), sum(len(rows) - 1 for rows in found.values())


def _is_one_page(rows: list[dict[str, Any]], dumps: set[int]) -> bool:
    """A table may hold a page twice, but also its passages, or anything else, under one id.

    Its rows are one page only if they have one title, and each revision has one text, or if they
    are all alike.
    """
    if len({(row["title"], row["words"], *row["values"]) for row in rows}) == 1:
        return True
    in_tables = [row for row in rows if row["format_index"] not in dumps]
    titles = {row["title"] for row in in_tables} - {None}
    texts = {(row["revision"], row["words"]) for row in in_tables}
    is_wikis = all(row["from_wiki"] for row in rows)
    return is_wikis and len(titles) <= 1 and len(texts) == len(dict(texts))
