"""Texts as *passages*: their lines, cut again where a sentence ends."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.strings.spans import Spans, cut_after

_SENTENCE_ENDS = (". ", "! ", "? ", "。", "। ", "؟ ")
_SHORTEST_SENTENCE = 25  # characters; a shorter part of a line may be a name after an initial


class Passages(NamedTuple):
    texts: pa.Array  # none is empty
    documents: np.ndarray  # (passages,): the row of each one's text, ascending
    lines: np.ndarray  # (passages,): each one's line, counted through all texts
    characters: np.ndarray  # (passages,)
    may_be_boilerplate: np.ndarray  # bool (passages,)


def split_passages(texts: pa.Array) -> Passages:
    by_document = cut_after(texts, "\n")
    by_line = cut_after(by_document.values, _SENTENCE_ENDS)
    passages = pc.utf8_trim_whitespace(by_line.values)
    lengths = np.asarray(pc.utf8_length(passages))
    is_filled = lengths > 0
    line_of_passage = np.asarray(by_line.value_parent_indices())[is_filled]
    is_whole_line = np.bincount(line_of_passage)[line_of_passage] == 1
    return Passages(
        passages.filter(is_filled),
        np.asarray(by_document.value_parent_indices())[line_of_passage],
        line_of_passage,
        lengths[is_filled],
        is_whole_line | (lengths[is_filled] >= _SHORTEST_SENTENCE),
    )


def repeated_passages(passages: Passages, least_documents: int) -> pa.Array:
    """Those that may be boilerplate, and that so many documents have."""
    table = pa.table({"text": passages.texts, "document": passages.documents})
    counts = table.filter(passages.may_be_boilerplate).group_by("text")
    counts = counts.aggregate([("document", "count_distinct")])
    repeated = counts.filter(pc.field("document_count_distinct") >= least_documents)
    return repeated["text"].combine_chunks().sort()


def boilerplate_mask(passages: Passages, repeated: pa.Array) -> np.ndarray:
    """A text that has nothing else is a document that occurs often, and keeps its passages."""
    if not len(repeated):
        return np.zeros(len(passages.texts), bool)
    is_repeated = np.asarray(pc.is_in(passages.texts, repeated)) & passages.may_be_boilerplate
    has_other = np.bincount(passages.documents, ~is_repeated) > 0
    return np.asarray(is_repeated & has_other[passages.documents])


def openings(passages: Passages, kept: np.ndarray, height: int, characters: int) -> pa.Array:
    """(height,): the start of each text, with one of its `kept` passages in each line."""
    lengths = passages.characters.astype(np.int64) * kept
    before = np.cumsum(lengths) - lengths
    firsts = np.searchsorted(passages.documents, passages.documents)
    chosen = kept & (before - before[firsts] < characters)
    starts = np.searchsorted(passages.documents[chosen], np.arange(height + 1))
    joined = Spans.of(passages.texts).joined(np.flatnonzero(chosen), starts, "\n")
    return pc.utf8_slice_codeunits(joined, 0, 2 * characters)  # a text may have no sentences
