"""Topic coherence: the mean normalized pointwise mutual information (NPMI) of pairs of top words.

Two words co-occur if one group contains both. Coherence within a language pairs its own top words.
Coherence across two languages pairs a word of each, and counts only the groups that have both.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.engine.batches import Batches, by_key, key_numbers, places_for, with_columns
from mlptm_spark.engine.runner import Shared
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.storage import schemas

TOP = 10  # words of a topic in each language; as slots count from 0, also the pseudo-word's slot
# A topic has a slot for each top word of a language, and a last one for a pseudo-word that every
# article of that language contains. Its counts give the numbers of groups that NPMI divides by.
_SLOTS = TOP + 1
# If few documents have counterparts, nearly every pair of words would score -1. They get no score.
_FEW_SHARED_GROUPS = 300
_FEW_SHARED_SHARE = 0.1
_GROUPS_AT_ONCE = 5000
_SIDES = pa.schema(map(schemas.DOCUMENTS.field, ("group_id", "lang", "tokens")))


def coherences(
    documents: Batches, model: Encoder, languages: Sequence[str]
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

    shared = documents.runner.share((pa.array(languages), slots))
    sides = documents.map(partial(_top_words_of, shared)).keep()
    places = places_for(documents.runner, sides.map(len).reduce(add))
    groups = by_key(sides, _SIDES, ["group_id"], places)
    together = groups.map(partial(_count_pairs, shared)).reduce(add)
    together = together.reshape(len(slots), len(languages), _SLOTS, len(languages), _SLOTS)
    pairs = {lang: (n, n) for n, lang in enumerate(languages)}
    pairs |= {f"{x}-{y}": (a, b) for (a, x), (b, y) in combinations(enumerate(languages), 2)}
    both = together[0, :, TOP, :, TOP]  # the groups that have both languages
    usual = _FEW_SHARED_SHARE * np.minimum.outer(np.diag(both), np.diag(both))
    together = together * (both >= np.minimum(usual, _FEW_SHARED_GROUPS))[:, None, :, None]
    return {
        name: _mean_npmi(together[:, a, :, b], slots[:, a], slots[:, b], a == b)
        for name, (a, b) in pairs.items()
    }


def _top_words_of(
    shared: Shared[tuple[pa.Array, np.ndarray]], sides: pa.RecordBatch
) -> pa.RecordBatch:
    """Rows of `_SIDES` with just the distinct words that have a slot, the pseudo-word included."""
    languages, slots = shared.value
    has_slot = np.zeros((len(languages), slots.max() + 2), bool)  # the last is for the id -1
    has_slot[np.arange(len(languages))[:, None], slots] = True
    language = np.asarray(pc.index_in(sides["lang"], languages))
    rows = np.r_[sides["tokens"].value_parent_indices(), np.arange(len(sides))]
    ids = np.r_[sides["tokens"].flatten(), slots[0, language, TOP]]
    kept = has_slot[language[rows], ids]
    cells = (np.ones(kept.sum(), bool), (rows[kept], ids[kept]))
    found = csr_array(cells, shape=(len(sides), has_slot.shape[1]))
    words = pa.ListArray.from_arrays(np.int32(found.indptr), np.int32(found.indices))
    return with_columns(sides, tokens=words).select(_SIDES.names)


def _count_pairs(shared: Shared[tuple[pa.Array, np.ndarray]], sides: pa.RecordBatch) -> np.ndarray:
    """(topics, languages * _SLOTS, languages * _SLOTS): the groups that contain both slots' words.

    The slots are (topics, languages, _SLOTS) word ids, with -1 for an empty one.
    """
    languages, slots = shared.value
    stride = slots.max() + 2  # so that the id -1 names a column that stays empty
    columns = (np.arange(len(languages))[:, None] * stride + slots + 1).reshape(len(slots), -1)
    together = np.zeros((len(slots), columns.shape[1], columns.shape[1]), np.int64)
    groups = key_numbers(sides, "group_id")
    side = np.asarray(sides["tokens"].value_parent_indices())
    language = np.asarray(pc.index_in(sides["lang"], languages), np.int64)
    cells = (groups[side], language[side] * stride + np.asarray(sides["tokens"].flatten()) + 1)
    shape = (groups.max(initial=0) + 1, len(languages) * stride)
    contains = csr_array((np.ones(len(side), np.float32), cells), shape=shape)
    for first in range(0, shape[0], _GROUPS_AT_ONCE):
        own = contains[first : first + _GROUPS_AT_ONCE].tocsc()
        for topic, chosen in enumerate(columns):
            dense = own[:, chosen].toarray()
            together[topic] += (dense.T @ dense).astype(np.int64)
    return together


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
