"""Comparing a model with the earlier one that it started from, and giving its topics their ids."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from scipy.sparse import csr_array
from scipy.sparse.linalg import norm

from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.storage import schemas
from mlptm_spark.training.chain_state import NO_ID
from mlptm_spark.training.earlier_model import EarlierModel

_SAME_TOPIC = 0.9  # above this cosine with its earlier self, a topic is reported as kept
_OTHER_TOPIC = 0.5  # below it, a kind that learns its topics gives the topic a new id
_BATCH_TOPICS = 500  # only this many topics' cosines with all earlier ones are in memory at once


def assign_topic_ids(
    model: TopicModel, inherited: list[int] | None, earlier: EarlierModel | None, first_new: int
) -> TopicModel:
    """Return the model with its topics' ids: `inherited` ones, or new ones from `first_new` on."""
    ids = np.array(inherited or [NO_ID] * len(model.alpha))
    if earlier and SAMPLERS[model.kind].learns_topics:
        ids[_cosines(replace(model, topic_ids=ids), earlier)[0] < _OTHER_TOPIC] = NO_ID
    new = ids == NO_ID
    ids[new] = first_new + np.arange(new.sum())
    return replace(model, topic_ids=ids)


def topic_drift(model: TopicModel, earlier: EarlierModel) -> pa.Table:
    """The `drift` table: whether each topic was kept, drifted, appeared or went."""
    old = earlier.model
    shares = dict(zip(model.topic_ids.tolist(), model.topic_shares.tolist(), strict=True))
    old_shares = dict(zip(old.topic_ids.tolist(), old.topic_shares.tolist(), strict=True))
    rows = []
    for topic, cosine, nearest in zip(shares, *_cosines(model, earlier), strict=True):
        row = {"topic": topic, "change": "appeared", "share": shares[topic]}
        if topic in old_shares:
            # An empty topic has no words to compare.
            empty = not (shares[topic] or old_shares[topic])
            same = empty or (cosine > _SAME_TOPIC and nearest == topic)
            row |= {"change": "kept" if same else "drifted", "similarity": float(cosine)}
        rows.append(row | {"nearest_before": int(nearest), "share_before": old_shares.get(topic)})
    rows += [
        {"topic": topic, "change": "went", "share_before": share}
        for topic, share in old_shares.items()
        if topic not in shares
    ]
    return pa.Table.from_pylist(rows, schemas.DRIFT).sort_by("topic")


def drift_summary(topics: pa.Table, earlier: EarlierModel, groups: DataFrame) -> dict[str, Any]:
    """The manifest's `drift`. `topics` is `topic_drift`'s table; `groups` has the `group_id`s."""
    changes: dict[str, list[int]] = {name: [] for name in ("kept", "drifted", "appeared", "went")}
    for row in topics.to_pylist():
        changes[row["change"]].append(row["topic"])
    known = earlier.old_index[earlier.old_index >= 0]
    old_groups = earlier.output.frame(groups.sparkSession, "doc_topics", schemas.GROUP_TOPICS)
    return {
        "topics": changes | {"kept": len(changes["kept"])},
        "words": {
            "appeared": len(earlier.old_index) - len(known),
            "went": len(earlier.model.vocabulary) - len(np.unique(known)),
        },
        "groups": {
            "appeared": groups.join(old_groups, "group_id", "anti").count(),
            "went": old_groups.join(groups, "group_id", "anti").count(),
        },
    }


def _cosines(model: TopicModel, earlier: EarlierModel) -> tuple[np.ndarray, np.ndarray]:
    """For each topic: its cosine with the earlier topic of its id, and the nearest one's id.

    A topic's vector is its word counts, in the languages that both models have. The cosine is 0 if
    no earlier topic has its id.
    """
    old_ids = earlier.model.topic_ids
    both = set(model.vocabulary.languages) & set(earlier.model.vocabulary.languages)
    new_norms, old_norms = (_norms(each, both) for each in (model, earlier.model))
    by_topic: csr_array = model.counts.T.tocsr()
    same_id = np.zeros(len(model.alpha))
    nearest = np.zeros(len(model.alpha), int)
    for first in range(0, len(same_id), _BATCH_TOPICS):
        batch = slice(first, first + _BATCH_TOPICS)
        cosines = (by_topic[batch] @ earlier.counts).toarray() / old_norms / new_norms[batch, None]
        same_id[batch] = (cosines * (model.topic_ids[batch, None] == old_ids)).sum(axis=1)
        nearest[batch] = old_ids[cosines.argmax(axis=1)]
    return same_id, nearest


def _norms(model: TopicModel, languages: set[str]) -> np.ndarray:
    """The Euclidean norm of each topic's word counts in these languages, kept above 0."""
    by_language = (model.counts[model.vocabulary.span(x)] for x in sorted(languages))
    squares = sum(norm(counts, axis=0) ** 2 for counts in by_language)
    return np.asarray(np.maximum(np.sqrt(squares), 1e-12))
