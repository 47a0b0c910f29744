"""A model's tables after topics are merged or split. Counts, priors and weights keep their sums."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from mlptm_spark.model.curation import Curation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import read_stability, write_topic_model
from mlptm_spark.reporting.curate.splitting import Split
from mlptm_spark.reporting.curate.topic_corpus import weights_of
from mlptm_spark.reporting.report.stored_facts import after_merges
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.training.gibbs.results import topic_pivots


def write_reshaped(
    model: TopicModel,
    output: Output,
    merged: Mapping[int, int],
    splits: Mapping[int, Split],
    curation: Curation,
    draft: Draft,
) -> Manifest:
    """Merge, then split. `merged` has the id that each topic goes into, and `curation` is the new.

    Returns the manifest's changed entries.
    """
    heirs = np.array([merged.get(topic, topic) for topic in model.topic_ids.tolist()], np.int32)
    whole = np.setdiff1d(heirs, list(splits))  # the topics that are not split
    ids = np.array([*whole, *(x for split in splits.values() for x in split.ids)], np.int32)
    olds = np.flatnonzero(np.isin(heirs, whole))
    cells = (np.ones(len(olds)), (olds, np.searchsorted(whole, heirs[olds])))
    merging = csr_array(cells, shape=(len(heirs), len(whole)))
    members = [((heirs == topic).astype(float), split) for topic, split in splits.items()]
    by_size = (csr_array(np.outer(own, split.shares)) for own, split in members)
    moves = hstack([merging, *by_size], format="csr")

    parts = (split.counts(model.counts @ own) for own, split in members)
    counts = hstack([model.counts @ merging, *parts], format="csr").sorted_indices()
    changed = replace(model, topic_ids=ids, counts=counts, alpha=model.alpha @ moves)
    for number, table in enumerate(output.parts("doc_topics") if output.has("doc_topics") else ()):
        before = weights_of(table, model.topic_ids)
        parts = (split.weights(table["group_id"], before @ own) for own, split in members)
        after = hstack([before @ merging, *parts], format="csr")
        draft.write_table("doc_topics", _mixtures(table["group_id"], after, ids), number)
    if output.has("topic_pivots"):
        draft.write_table("topic_pivots", _pivots(output.table("topic_pivots"), model, moves, ids))
    grown = set(heirs[heirs != model.topic_ids].tolist())
    if (
        output.has(schemas.STORED_FACTS) and not splits
    ):  # after a split, the report reads the corpus
        facts = after_merges(output.table(schemas.STORED_FACTS), set(ids.tolist()), grown)
        draft.write_table(schemas.STORED_FACTS, facts)
    stability = {x: own for x, own in read_stability(output).items() if x not in grown}
    return write_topic_model(changed, draft, stability, curation.parents)


def _mixtures(group_ids: pa.ChunkedArray, weights: csr_array, ids: np.ndarray) -> pa.Table:
    rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    order = np.lexsort((-weights.data, rows))
    starts = weights.indptr.astype(np.int32)
    lists = (
        pa.ListArray.from_arrays(starts, x[order]) for x in (ids[weights.indices], weights.data)
    )
    return pa.table([group_ids, *lists], schemas.GROUP_TOPICS.names)


def _pivots(pivots: pa.Table, model: TopicModel, moves: csr_array, ids: np.ndarray) -> pa.Table:
    """`moves` has the share of each of the model's topics that goes to each of `ids`."""
    languages = model.vocabulary.languages
    rows = model.vocabulary.language_indices(pivots["lang"])
    cells = (rows, np.searchsorted(model.topic_ids, pivots["topic"]))
    tokens = csr_array(
        (np.asarray(pivots["tokens"]), cells), shape=(len(languages), moves.shape[0])
    )
    return topic_pivots(ids, languages, (tokens @ moves).rint().astype(np.int64))
