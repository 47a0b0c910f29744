"""New documents that have the ids of earlier ones: their revisions, or strangers to them."""

import zlib
from collections.abc import Mapping
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import ReadCollection
from mlptm_spark.errors import InputError

_LEAST_OVERLAP = 0.5  # the share of the shorter one's words that a revision has in common
# Someone may well rewrite a document or two. More must be most of the batch, or else be many.
_FEW_STRANGERS = 2
_MANY_STRANGERS = 10


def with_settled_ids(
    new: Mapping[str, ReadCollection], earlier: DataFrame, known_ids: str
) -> dict[str, ReadCollection]:
    """The documents under the ids that `--known-ids` asks for. `earlier` has their `words`."""
    if known_ids == "replace" or not new:
        return dict(new)
    rows = reduce(DataFrame.union, (each.rows() for each in new.values()))
    before = earlier.select("lang", "id", F.col("words").alias("before"))
    pairs = rows.join(before, ["lang", "id"])
    if known_ids == "auto":
        _refuse_strangers(pairs, sum(each.counts["documents"] for each in new.values()))
        return dict(new)
    taken = pairs.where("words != before").select("lang", "id").collect()
    return {
        lang: each.with_blocks(
            each.blocks.mapValues(partial(_renamed, {x.id for x in taken if x.lang == lang}))
        )
        for lang, each in new.items()
    }


def _refuse_strangers(pairs: DataFrame, batch: int) -> None:
    def words(column: str) -> Column:
        return F.array_remove(F.array_distinct(F.split(column, " ")), "")

    shared = F.size(F.array_intersect(words("words"), words("before")))
    is_stranger = shared < _LEAST_OVERLAP * F.least(F.size(words("words")), F.size(words("before")))
    first = F.min(F.when(is_stranger, F.struct("lang", "id")))
    known, strangers, example = pairs.agg(F.count("*"), F.count_if(is_stranger), first).collect()[0]
    if strangers > _FEW_STRANGERS and 2 * strangers > (
        known if strangers >= _MANY_STRANGERS else batch
    ):
        raise InputError(
            f"{strangers:,} of the {batch:,} documents, such as {example.lang} {example.id!r}, "
            "have the id of an earlier one that they do not resemble. Do the ids start again?",
            "To keep both, add --known-ids add. To replace, add --known-ids replace.",
        )


def _renamed(taken: set[str], block: pa.RecordBatch) -> pa.RecordBatch:
    """A new id follows from the text, so a job that is repeated adds nothing twice."""
    ids = [
        f"{row['id']}~{zlib.crc32(row['words'].encode()):08x}" if row["id"] in taken else row["id"]
        for row in block.select(["id", "words"]).to_pylist()
    ]
    return block.set_column(block.schema.get_field_index("id"), "id", pa.array(ids))
