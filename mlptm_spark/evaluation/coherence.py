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

from mlptm_spark.engine.batches import (
    Batches,
    by_key,
    joined,
    key_numbers,
    only,
    places_for,
    with_columns,
)
from mlptm_spark.engine.runner import Shared
from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import bit_count
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.storage import schemas
from mlptm_spark.strings.tokens import Tokens

TOP = 10  # words of a topic in each language; as slots count from 0, also the pseudo-word's slot
# A topic has a slot for each top word of a language, and a last one for a pseudo-word that every
# article of that language contains. Its counts give the numbers of groups that NPMI divides by.
_SLOTS = TOP + 1
# If few documents have counterparts, nearly every pair of words would score -1. They get no score.
_FEW_SHARED_GROUPS = 300
_FEW_SHARED_SHARE = 0.1
_GROUPS_AT_ONCE = 4096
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
    found = []
    for number, lang in enumerate(languages.to_pylist()):
        own = only(sides.select(_SIDES.names), lang=lang)
        pseudo_word = slots[0, number, TOP]
        is_top = np.isin(np.arange(pseudo_word), slots[:, number])
        counts = Tokens.of_lists(own["tokens"], pseudo_word).where(is_top).counts()
        ids = np.insert(counts.indices, counts.indptr[1:], pseudo_word).astype(np.int32)
        starts = (counts.indptr + np.arange(len(own) + 1)).astype(np.int32)
        found.append(with_columns(own, tokens=pa.ListArray.from_arrays(starts, ids)))
    return joined(found, _SIDES)


def _count_pairs(shared: Shared[tuple[pa.Array, np.ndarray]], sides: pa.RecordBatch) -> np.ndarray:
    """(topics, languages * _SLOTS, languages * _SLOTS): the groups that contain both slots' words.

    The slots are (topics, languages, _SLOTS) word ids, with -1 for an empty one.
    """
    languages, slots = shared.value
    stride = slots.max() + 2  # so that the id -1 names a word that no group has
    keys = np.arange(len(languages))[:, None] * stride + slots + 1
    distinct, numbers = np.unique(keys, return_inverse=True)
    number_of_key = np.zeros(len(languages) * stride, np.int32)
    number_of_key[distinct] = np.arange(len(distinct))
    groups = key_numbers(sides, "group_id")
    order = np.argsort(groups)
    own = sides.take(order)
    lengths = np.asarray(own["tokens"].value_lengths())
    firsts = np.asarray(pc.index_in(own["lang"], languages), np.int32) * stride + 1
    words = number_of_key[np.repeat(firsts, lengths) + np.asarray(own["tokens"].flatten())]
    return _together(np.repeat(groups[order], lengths), words, numbers.reshape(len(slots), -1))


@kernel
def _together(groups: np.ndarray, words: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """From cells that are sorted by group. For some groups at a time, a word has a bit for each."""
    together = np.zeros((len(slots), slots.shape[1], slots.shape[1]), np.int64)
    bits = np.zeros((slots.max() + 1, _GROUPS_AT_ONCE // 64), np.uint64)
    cell = 0
    while cell < len(groups):
        bits[:] = 0
        first = groups[cell]
        while cell < len(groups) and groups[cell] - first < _GROUPS_AT_ONCE:
            group = groups[cell] - first
            bits[words[cell], group >> 6] |= np.uint64(1) << np.uint64(group & 63)
            cell += 1
        for topic in range(len(slots)):
            for a in range(slots.shape[1]):
                for b in range(a + 1):
                    one, other = bits[slots[topic, a]], bits[slots[topic, b]]
                    both = np.int64(0)
                    for at in range(len(one)):
                        both += np.int64(bit_count(one[at] & other[at]))
                    together[topic, b, a] = together[topic, a, b] = together[topic, a, b] + both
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
