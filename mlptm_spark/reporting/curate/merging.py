"""A model's tables after some of its topics are merged. Their counts and priors add up."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import write_topic_model
from mlptm_spark.reporting.report.stored_facts import REPORT_FACTS, after_merges
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output

# The tables that are written here, and what holds figures of the topics as they were.
CHANGED_TABLES = (
    *("topic_words", "topics", "doc_topics", "topic_pivots", REPORT_FACTS),
    *("withheld_scores", schemas.OWN_LEXICON),
)


def write_merged(
    model: TopicModel, output: Output, merged: Mapping[int, int], draft: Draft
) -> Manifest:
    """`merged` has the id that each topic goes into. Returns the manifest's changed entries."""
    heirs = np.array([merged.get(topic, topic) for topic in model.topic_ids.tolist()], np.int32)
    ids, columns = np.unique(heirs, return_inverse=True)
    moves = csr_array((np.ones(len(heirs)), (np.arange(len(heirs)), columns)))
    counts = csr_array(model.counts @ moves).sorted_indices()
    changed = replace(model, topic_ids=ids, counts=counts, alpha=model.alpha @ moves)

    def new_columns(topics: pa.Array) -> np.ndarray:
        return np.asarray(columns[np.searchsorted(model.topic_ids, topics)])

    for number, part in enumerate(output.parts("doc_topics") if output.has("doc_topics") else ()):
        topics, weights = (part[name].combine_chunks() for name in ("topics", "weights"))
        cells = (np.asarray(topics.value_parent_indices()), new_columns(topics.flatten()))
        summed = csr_array((np.asarray(weights.flatten()), cells), shape=(len(part), len(ids)))
        draft.write_table("doc_topics", _mixtures(part["group_id"], summed, ids), number)
    if output.has("topic_pivots"):
        pivots = output.table("topic_pivots")
        draft.write_table("topic_pivots", _pivots(pivots, ids[new_columns(pivots["topic"])]))
    if output.has(REPORT_FACTS):
        grown = set(heirs[heirs != model.topic_ids].tolist())
        facts = after_merges(output.table(REPORT_FACTS), set(ids.tolist()), grown)
        draft.write_table(REPORT_FACTS, facts)
    return write_topic_model(changed, draft)


def _mixtures(group_ids: pa.ChunkedArray, weights: csr_array, ids: np.ndarray) -> pa.Table:
    rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    order = np.lexsort((-weights.data, rows))
    starts = weights.indptr.astype(np.int32)
    lists = (
        pa.ListArray.from_arrays(starts, x[order]) for x in (ids[weights.indices], weights.data)
    )
    return pa.table([group_ids, *lists], schemas.GROUP_TOPICS.names)


def _pivots(pivots: pa.Table, heirs: np.ndarray) -> pa.Table:
    table = pivots.to_pandas().assign(topic=heirs)
    summed = table.groupby(["topic", "lang"], as_index=False)["tokens"].sum()
    summed["share"] = summed["tokens"] / summed.groupby("topic")["tokens"].transform("sum")
    return pa.table({name: summed[name] for name in summed}, schemas.TOPIC_PIVOTS)
