"""Topic coherence: the mean NPMI of pairs of top words, over the groups in which they occur.

Within a language both words are its own. Across two, a pair has one word of each, and only the
groups that have both languages count.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from operator import add

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csc_array

from mlptm_spark.model.encoder import Encoder
from mlptm_spark.storage.frames import language_number, spark_schema

TOP = 10
_SLOTS = TOP + 1  # a language's top words, then a mark that every one of its articles bears
_PACKED = pa.schema([("together", pa.binary())])


def coherences(
    documents: DataFrame, model: Encoder, languages: Sequence[str]
) -> dict[str, np.ndarray]:
    """Each topic's NPMI for `en`, `fr` and `en-fr`; NaN where it has no pair of words."""
    sizes = [span.stop - span.start for span in map(model.vocabulary.span, languages)]
    slots = np.full((len(model.topic_ids), len(languages), _SLOTS), -1)  # word ids
    for number, lang in enumerate(languages):
        slots[:, number, TOP] = sizes[number]
        for topic, (words, _) in enumerate(model.top_words(lang, TOP)):
            slots[topic, number, : len(words)] = words

    sides = documents.groupBy("group_id").agg(
        F.collect_list(
            F.struct(language_number(languages), F.array_distinct("tokens").alias("words"))
        )
    )
    packed = sides.mapInArrow(partial(_count, slots), spark_schema(_PACKED))
    together = packed.rdd.map(lambda row: np.frombuffer(row[0], np.int64)).treeReduce(add)
    together = together.reshape(len(slots), len(languages), _SLOTS, len(languages), _SLOTS)

    named = {lang: (n, n) for n, lang in enumerate(languages)}
    named |= {
        f"{languages[a]}-{languages[b]}": (a, b) for a, b in combinations(range(len(languages)), 2)
    }
    return {
        name: _mean_npmi(together[:, a, :, b], slots[:, a], slots[:, b], a == b)
        for name, (a, b) in named.items()
    }


def _count(slots: np.ndarray, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """For each topic, how many groups hold each two of its slots."""
    topics, languages, _ = slots.shape
    stride = slots.max() + 2  # so that the id -1 names a column that stays empty
    columns = (np.arange(languages)[:, None] * stride + slots + 1).reshape(topics, -1)
    together = np.zeros((topics, columns.shape[1], columns.shape[1]), np.int64)
    for batch in batches:
        groups = batch.column(1)
        sides = groups.flatten()
        group_of_side = np.asarray(groups.value_parent_indices())
        language = np.asarray(sides.field("language"))
        words = sides.field("words")
        side_of_word = np.r_[words.value_parent_indices(), np.arange(len(sides))]
        ids = np.r_[words.flatten(), slots[0, language, TOP]]
        cells = (group_of_side[side_of_word], language[side_of_word] * stride + ids + 1)
        holds = csc_array(
            (np.ones(len(ids), np.float32), cells), shape=(len(groups), languages * stride)
        )
        for topic in range(topics):
            chosen = holds[:, columns[topic]].toarray()
            together[topic] += (chosen.T @ chosen).astype(np.int64)
    yield pa.record_batch([[together.tobytes()]], schema=_PACKED)


def _mean_npmi(
    together: np.ndarray, first: np.ndarray, second: np.ndarray, same: bool
) -> np.ndarray:
    """`together` is (topics, slots of the first language, slots of the second)."""
    groups = together[:, TOP:, TOP:]
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = together[:, :TOP, :TOP] / groups
        apart = together[:, :TOP, TOP:] / groups * together[:, TOP:, :TOP] / groups
        npmi = np.select([joint == 0, joint == 1], [-1, 1], np.log(joint / apart) / -np.log(joint))
        pairs = (first[:, :TOP, None] >= 0) & (second[:, None, :TOP] >= 0)
        if same:
            pairs &= ~np.eye(TOP, dtype=bool)
        return np.asarray(np.where(pairs, npmi, 0).sum(axis=(1, 2)) / pairs.sum(axis=(1, 2)))
