"""The tables that a model gets from its last sample: groups' mixtures and pivot shares."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import add

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from scipy.sparse import csr_array

from mlptm_spark.model.mixtures import top_topics
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.sampling.flags import flags_by_side, flags_by_topic
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import Sample
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.training.blocks import TokenBlock
from mlptm_spark.training.partitions import Partitions


def write_sample_tables(
    draft: Draft, partitions: Partitions, model: TopicModel, mass: float
) -> DataFrame:
    """Write `doc_topics`, and a symmetric kind's pivot tables. Returns `doc_topics`."""
    rows = partial(_mixtures, model.topic_ids, model.alpha, mass)
    mixtures = partitions.rows_frame(rows, schemas.GROUP_TOPICS)
    groups = draft.write_frame("doc_topics", mixtures)
    if SAMPLERS[model.kind].symmetric:
        languages = model.vocabulary.languages
        by_group = partitions.rows_frame(partial(_group_pivots, languages), schemas.GROUP_PIVOTS)
        draft.write_frame("doc_pivots", by_group)
        by_topic = partitions.map(partial(_count_pivots, (len(languages), len(model.alpha))))
        draft.write_table("topic_pivots", _topic_pivots(model, by_topic.treeReduce(add)))
    return groups


def _mixtures(
    topic_ids: np.ndarray, alpha: np.ndarray, mass: float, block: TokenBlock, sample: Sample
) -> Iterator[tuple[str, list[int], list[float]]]:
    """Yield each group's row of `doc_topics`."""
    counts = count_by_group(block.layout, sample.topics, len(alpha))
    for group, group_id in enumerate(block.group_ids.to_pylist()):
        cells = slice(*counts.indptr[group : group + 2])
        weights = alpha.copy()
        weights[counts.indices[cells]] += counts.data[cells]
        topics, shares = top_topics(weights, topic_ids, mass)
        yield group_id, topics.tolist(), shares.tolist()


def _group_pivots(
    languages: Sequence[str], block: TokenBlock, sample: Sample
) -> Iterator[tuple[str, str, int, float]]:
    """Yield each side's row of `doc_pivots`: how many of its group's flags name it."""
    layout = block.layout
    group_ids = block.group_ids.to_pylist()
    flag_counts = flags_by_side(layout, sample.flags)
    groups = layout.group_of_side
    lengths = np.bincount(groups, flag_counts)
    for side in np.flatnonzero(lengths[groups]):
        lang = languages[layout.side_vocabularies[side]]
        share = flag_counts[side] / lengths[groups[side]]
        yield group_ids[groups[side]], lang, int(flag_counts[side]), float(share)


def _count_pivots(shape: tuple[int, int], block: TokenBlock, sample: Sample) -> csr_array:
    return flags_by_topic(block.layout, sample, shape).astype(np.int64)


def _topic_pivots(model: TopicModel, counts: csr_array) -> pa.Table:
    """The `topic_pivots` table, from counts (pivot's language, topic). Empty topics get no rows."""
    tokens = counts.toarray().T
    topics, numbers = np.nonzero(np.broadcast_to(tokens.any(axis=1, keepdims=True), tokens.shape))
    flagged = tokens[topics, numbers]
    langs = pa.array(model.vocabulary.languages).take(numbers)
    columns = [model.topic_ids[topics], langs, flagged, flagged / tokens.sum(axis=1)[topics]]
    return pa.table(columns, schema=schemas.TOPIC_PIVOTS)
