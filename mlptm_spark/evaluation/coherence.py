"""Topic coherence: the mean normalized pointwise mutual information (NPMI) of pairs of top words.

Two words co-occur if one group contains both. Coherence within a language pairs its own top words.
Coherence across two languages pairs a word of each, and counts only the groups that have both.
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
from mlptm_spark.storage.frames import language_index, spark_schema

TOP = 10  # words of a topic in each language; as slots count from 0, also the pseudo-word's slot
# A topic has a slot for each top word of a language, and a last one for a pseudo-word that every
# article of that language contains. Its counts give the numbers of groups that NPMI divides by.
_SLOTS = TOP + 1
# If few documents have counterparts, nearly every pair of words would score -1. They get no score.
_FEW_SHARED_GROUPS = 300
_FEW_SHARED_SHARE = 0.1
_PACKED = pa.schema([("together", pa.binary())])


def coherences(
    documents: DataFrame, model: Encoder, languages: Sequence[str]
) -> dict[str, np.ndarray]:
    """(topics,) NPMI under keys such as `en`, `fr` and `en-fr`; NaN for a topic with no word pair.

    `documents` has the columns `lang`, `group_id` and `tokens`, in the model's word ids.
    """
    sizes = [span.stop - span.start for span in map(model.vocabulary.span, languages)]
    slots = np.full((len(model.topic_ids), len(languages), _SLOTS), -1)  # word ids
    for number, lang in enumerate(languages):
        slots[:, number, TOP] = sizes[number]
        for topic, (words, _) in enumerate(model.top_words(lang, TOP)):
            slots[topic, number, : len(words)] = words

    sides = documents.groupBy("group_id").agg(
        F.collect_list(
            F.struct(language_index(languages), F.array_distinct("tokens").alias("words"))
        )
    )
    packed = sides.mapInArrow(partial(_count_pairs, slots), spark_schema(_PACKED))
    together = packed.rdd.map(lambda row: np.frombuffer(row[0], np.int64)).treeReduce(add)
    together = together.copy().reshape(len(slots), len(languages), _SLOTS, len(languages), _SLOTS)

    pairs = {lang: (n, n) for n, lang in enumerate(languages)}
    pairs |= {f"{x}-{y}": (a, b) for (a, x), (b, y) in combinations(enumerate(languages), 2)}
    groups = together[0, :, TOP, :, TOP]  # that have both languages
    usual = _FEW_SHARED_SHARE * np.minimum.outer(np.diag(groups), np.diag(groups))
    together *= (groups >= np.minimum(usual, _FEW_SHARED_GROUPS))[:, None, :, None]
    return {
        name: _mean_npmi(together[:, a, :, b], slots[:, a], slots[:, b], a == b)
        for name, (a, b) in pairs.items()
    }


def _count_pairs(slots: np.ndarray, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Count, for each topic and each two of its slots, the partition's groups that contain both.

    `slots` is (topics, languages, _SLOTS) word ids, with -1 for an empty slot. The one row that is
    yielded holds the bytes of (topics, languages * _SLOTS, languages * _SLOTS) counts.
    """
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
        contains = csc_array(
            (np.ones(len(ids), np.float32), cells), shape=(len(groups), languages * stride)
        )
        for topic in range(topics):
            chosen = contains[:, columns[topic]].toarray()
            together[topic] += (chosen.T @ chosen).astype(np.int64)
    yield pa.record_batch([[together.tobytes()]], schema=_PACKED)


def _mean_npmi(
    together: np.ndarray, first: np.ndarray, second: np.ndarray, same_language: bool
) -> np.ndarray:
    """(topics,): the mean NPMI of the first language's top words with the second's.

    `together` is (topics, _SLOTS, _SLOTS) counts of groups. `first` and `second` are the two
    languages' (topics, _SLOTS) word ids.
    """
    groups = together[:, TOP:, TOP:]
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = together[:, :TOP, :TOP] / groups
        independent = together[:, :TOP, TOP:] / groups * together[:, TOP:, :TOP] / groups
        pmi = np.log(joint / independent)
        npmi = np.select([joint == 0, joint == 1], [-1, 1], pmi / -np.log(joint))
        pairs = (first[:, :TOP, None] >= 0) & (second[:, None, :TOP] >= 0)
        if same_language:
            pairs &= ~np.eye(TOP, dtype=bool)
        return np.asarray(np.where(pairs, npmi, 0).sum(axis=(1, 2)) / pairs.sum(axis=(1, 2)))
