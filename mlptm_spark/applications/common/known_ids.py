"""New documents that have the ids of earlier ones: their revisions, or strangers to them."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.collection import Collection, keys_of
from mlptm_spark.engine.batches import Batches, by_key, rows_of, with_columns
from mlptm_spark.engine.runner import Shared, union
from mlptm_spark.errors import InputError

_LEAST_OVERLAP = 0.5  # the share of the shorter one's words that a revision has in common
# Someone may well rewrite a document or two. More must be most of the batch, or else be many.
_FEW_STRANGERS = 2
_MANY_STRANGERS = 10


_TEXTS = pa.schema([(name, pa.string()) for name in ("lang", "id", "words")])


def with_settled_ids(
    new: Mapping[str, Collection], earlier: Batches, known_ids: str
) -> dict[str, Collection]:
    """The documents under the ids that `--known-ids` asks for. `earlier` has their `words`."""
    if known_ids == "replace" or not new:
        return dict(new)
    rows = union(each.rows() for each in new.values())
    size = sum(each.counts["documents"] for each in new.values())
    known = with_keys(earlier, rows.runner.share(key_array(keys_of(new.values()))))
    places = sum(each.blocks.places for each in new.values())
    now, before = (by_key(side, _TEXTS, ["lang", "id"], places) for side in (rows, known))
    revisions = sorted(now.zip(before).flat_map(_compared).collect())
    if known_ids == "auto":
        _refuse_strangers(revisions, size)
        return dict(new)
    taken = {lang: {x.id for x in revisions if x.lang == lang and x.differs} for lang in new}
    return {
        lang: replace(each, blocks=each.blocks.map(partial(_renamed, taken[lang])))
        for lang, each in new.items()
    }


def key_array(keys: Iterable[tuple[str, str]]) -> pa.Array:
    """Languages and ids, as `key_column` has them."""
    return pa.array([f"{lang} {own}" for lang, own in keys], pa.string())


def key_column(documents: pa.RecordBatch) -> pa.Array:
    return pc.binary_join_element_wise(documents["lang"], documents["id"], " ")


def with_keys(documents: Batches, keys: Shared[pa.Array]) -> Batches:
    return documents.map(lambda batch: batch.filter(pc.is_in(key_column(batch), keys.value)))


class _Revision(NamedTuple):
    lang: str
    id: str
    differs: bool
    is_stranger: bool


def _compared(both: tuple[pa.RecordBatch, ...]) -> Iterator[_Revision]:
    now, before = ({row[:2]: row[2] for row in rows_of(side, *_TEXTS.names)} for side in both)
    for (lang, own), earlier in before.items():
        first, second = (set(text.split()) for text in (earlier, now[lang, own]))
        is_stranger = len(first & second) < _LEAST_OVERLAP * min(len(first), len(second))
        yield _Revision(lang, own, earlier != now[lang, own], is_stranger)


def _refuse_strangers(revisions: list[_Revision], batch: int) -> None:
    found = [each for each in revisions if each.is_stranger]
    strangers = len(found)
    if strangers > _FEW_STRANGERS and 2 * strangers > (
        len(revisions) if strangers >= _MANY_STRANGERS else batch
    ):
        raise InputError(
            f"{strangers:,} of the {batch:,} documents, such as {found[0].lang} {found[0].id!r}, "
            "have the id of an earlier one that they do not resemble. Do the ids start again?",
            "To keep both, add --known-ids add. To replace, add --known-ids replace.",
        )


def _renamed(taken: set[str], numbered: tuple[int, pa.RecordBatch]) -> tuple[int, pa.RecordBatch]:
    """A new id follows from the text, so a job that is repeated adds nothing twice."""
    number, block = numbered
    ids = [
        f"{row['id']}~{zlib.crc32(row['words'].encode()):08x}" if row["id"] in taken else row["id"]
        for row in block.select(["id", "words"]).to_pylist()
    ]
    return number, with_columns(block, id=ids)
