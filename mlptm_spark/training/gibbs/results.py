"""The tables that a model gets from its last sample: groups' mixtures and pivot shares."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.engine.runner import Dataset
from mlptm_spark.model.mixtures import group_mixtures
from mlptm_spark.sampling.by_group.flags import flags_by_side, flags_by_topic
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.sampling.diagonals import select_groups
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.rounds import ReplicaState

_MAX_PART_WEIGHTS = 30_000_000  # groups times topics: a mixture may list every topic

Replica = tuple[TokenBlock, ReplicaState]


def write_mixtures(
    draft: Draft, replicas: Dataset[Replica], topic_ids: np.ndarray, alpha: np.ndarray, mass: float
) -> None:
    """Write `doc_topics`."""
    parts = partial(_mixtures, topic_ids, alpha, mass)
    replicas.write(draft.folder / "doc_topics", parts, schemas.GROUP_TOPICS)


def write_pivots(
    draft: Draft, replicas: Dataset[Replica], topic_ids: np.ndarray, languages: Sequence[str]
) -> None:
    """Write a symmetric kind's `doc_pivots` and `topic_pivots`."""
    parts = partial(_group_pivots, languages)
    replicas.write(draft.folder / "doc_pivots", parts, schemas.GROUP_PIVOTS)
    by_topic = replicas.map(partial(_count_pivots, (len(languages), len(topic_ids)))).combine(sum)
    draft.write_table("topic_pivots", topic_pivots(topic_ids, languages, by_topic))


def _mixtures(
    topic_ids: np.ndarray, alpha: np.ndarray, mass: float, replica: Replica
) -> Iterator[pa.Table]:
    block, state = replica
    step = max(1, _MAX_PART_WEIGHTS // len(alpha))
    for first in range(0, block.layout.groups, step):
        layout, sample = select_groups(block.layout, state.sample, first, first + step)
        counts = count_by_group(layout, sample.topics, len(alpha))
        yield group_mixtures(block.group_ids[first : first + step], counts, topic_ids, alpha, mass)


def _group_pivots(languages: Sequence[str], replica: Replica) -> Iterator[pa.Table]:
    """Each side's row of `doc_pivots`: how many of its group's flags name it."""
    block, state = replica
    layout = block.layout
    flag_counts = flags_by_side(layout, state.sample.flags)
    groups = layout.group_of_side
    lengths = np.bincount(groups, flag_counts)
    sides = np.flatnonzero(lengths[groups])
    columns = [
        block.group_ids.take(groups[sides]),
        pa.array(languages).take(layout.side_vocabularies[sides]),
        flag_counts[sides],
        flag_counts[sides] / lengths[groups[sides]],
    ]
    yield pa.table(columns, schemas.GROUP_PIVOTS.names)


def _count_pivots(shape: tuple[int, int], replica: Replica) -> csr_array:
    block, state = replica
    return flags_by_topic(block.layout, state.sample, shape).astype(np.int64)


def topic_pivots(topic_ids: np.ndarray, languages: Sequence[str], counts: csr_array) -> pa.Table:
    """The `topic_pivots` table, from counts (pivot's language, topic). Empty topics get no rows."""
    tokens = counts.toarray().T
    topics, numbers = np.nonzero(np.broadcast_to(tokens.any(axis=1, keepdims=True), tokens.shape))
    flagged = tokens[topics, numbers]
    langs = pa.array(languages).take(numbers)
    columns = [topic_ids[topics], langs, flagged, flagged / tokens.sum(axis=1)[topics]]
    return pa.table(columns, schema=schemas.TOPIC_PIVOTS)
