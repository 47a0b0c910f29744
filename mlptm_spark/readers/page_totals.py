"""What the tasks report about the pages that they have parsed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import filtered, key_numbers, rows_of, with_columns
from mlptm_spark.readers.formats.base import ARTICLE, END, INVALID, UNREADABLE

_KEYS = ["lang", "kind", "wiki", "named"]


class PageTotal(NamedTuple):
    """Of some pages that are alike in their language, kind and wiki."""

    lang: str
    kind: str
    wiki: str | None
    file: str  # the first; pages that are reported by file have the same one
    pages: int
    items: int
    with_id: int
    from_wiki: bool
    absent_texts: int  # the bits of `Page.absent_texts` that all have
    first: tuple[int, str, str]  # the line, title and cause of the first, if they are faulty
    size: int  # in bytes


def head_of(pages: pa.RecordBatch) -> pa.RecordBatch:
    """Without the articles' texts, and with the further column `size`, in bytes."""
    others = pc.not_equal(pages["kind"], ARTICLE)
    blank = pa.repeat("", len(pages))
    words = pc.replace_with_mask(blank, others, pages["words"].filter(others))
    return with_columns(pages, words=words, size=pc.binary_length(pages["words"]))


def page_totals(pages: pa.RecordBatch) -> list[PageTotal]:
    """From their `head_of`."""
    # A folder may have a file for each document, so only what is reported is told apart by file.
    is_named = pc.is_in(pages["kind"], pa.array([UNREADABLE, INVALID, END]))
    keys = with_columns(pages, named=pc.if_else(is_named, pages["file"], None))
    numbers = key_numbers(keys, *_KEYS)
    totals = []
    for number in np.unique(numbers):
        own = filtered(pages, numbers == number)
        lang, kind, wiki = next(rows_of(own[:1], *_KEYS[:3]))
        faults = rows_of(
            own if kind in (UNREADABLE, INVALID) else own[:0], "line", "title", "words"
        )
        totals.append(
            PageTotal(
                *(lang, kind, wiki, pc.min(own["file"]).as_py()),
                *(len(own), len(own) - own["item"].null_count, len(own) - own["id"].null_count),
                pc.any(own["from_wiki"]).as_py(),
                int(np.bitwise_and.reduce(np.asarray(own["absent_texts"]))),
                min(((line, title or "", x) for line, title, x in faults), default=(0, "", "")),
                own.nbytes + (pc.sum(own["size"]).as_py() or 0),
            )
        )
    return totals
