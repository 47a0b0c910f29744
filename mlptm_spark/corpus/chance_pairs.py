"""Refusing documents whose ids are equal by chance, as in two files that number their rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.relatedness import LEAST_PAIRS, are_related
from mlptm_spark.corpus.withholding import hashed
from mlptm_spark.engine.batches import (
    Batches,
    key_numbers,
    ranked_within,
    rows_of,
    with_columns,
)
from mlptm_spark.engine.runner import Shared
from mlptm_spark.errors import InputError
from mlptm_spark.vectors.words import without_accents

_SAMPLED = 400  # documents of each language
_CHARACTERS = 10_000  # of each one's words
_NUMBER = re.compile(r"\d+")


def require_related_pairs(documents: Batches, members: Batches) -> None:
    """Tokenized documents with equal ids are counterparts. Their `members` share a place."""
    runner = documents.runner
    keys = members.map(lambda own: own.select(["lang", "id"]))
    drawn = _first_drawn(pa.concat_batches(keys.map(_drawn_pairs).collect()))
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    found = documents.flat_map(partial(_texts_of, runner.share(drawn["id"].unique())))
    for lang, identifier, words, excerpt in found.collect():
        numbers = _NUMBER.findall(excerpt or "")  # which the words lack
        texts[lang][identifier] = " ".join([without_accents(words) or "-", *numbers])

    # Two languages may show their link only through a third.
    linked = {lang: {lang} for lang in texts}
    unrelated = []
    for first, second in combinations(sorted(texts), 2):
        ids = sorted(texts[first].keys() & texts[second].keys(), key=lambda x: (len(x), x))
        ids = ids[:: max(1, len(ids) // _SAMPLED)]
        if second in linked[first] or len(ids) < LEAST_PAIRS:
            continue
        if are_related(*([texts[lang][x] for x in ids] for lang in (first, second))):
            joined = linked[first] | linked[second]
            linked |= dict.fromkeys(joined, joined)
        else:
            unrelated.append((first, second, ids[0]))
    for first, second, example in unrelated:
        if second not in linked[first]:
            raise InputError(
                f"The {first} and {second} documents that share an id, such as {example!r}, are no "
                "more alike than random pairs, so their ids seem to be equal by chance.",
                "If they are no counterparts, add --align none. If they are, add --align id.",
            )


def _drawn_pairs(keys: pa.RecordBatch) -> pa.RecordBatch:
    ids = key_numbers(keys, "id")
    paired = keys.filter(np.bincount(ids)[ids] > 1)
    return _first_drawn(with_columns(paired, draw=hashed(paired["id"], "pairs")))


def _first_drawn(keys: pa.RecordBatch) -> pa.RecordBatch:
    rows, ranks = ranked_within(keys, ["lang"], draw="ascending", id="ascending")
    return rows.filter(ranks < _SAMPLED)


def _texts_of(ids: Shared[pa.Array], documents: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    own = documents.filter(pc.is_in(documents["id"], ids.value))
    starts = pc.utf8_slice_codeunits(own["words"], 0, _CHARACTERS)
    return rows_of(with_columns(own, words=starts), "lang", "id", "words", "text")
