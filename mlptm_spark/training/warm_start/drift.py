"""Comparing a model with the earlier one that it started from, and giving its topics their ids."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.engine.runner import Dataset, Runner
from mlptm_spark.storage import schemas
from mlptm_spark.training.corpus_sample import id_hashes
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.chain_state import NO_ID
from mlptm_spark.training.gibbs.pieces import ByPiece, Pieces
from mlptm_spark.training.warm_start.earlier_model import EarlierModel

_SAME_TOPIC = 0.9  # above this cosine with its earlier self, a topic is reported as kept
_OTHER_TOPIC = 0.5  # below it, a kind that learns its topics gives the topic a new id
_BATCH_TOPICS = 500  # only this many topics' cosines with all earlier ones are dense at once
_MIN_NORM = 1e-12
_DECIMALS = 9  # of a cosine: its last bits depend on the number of shards


class Likeness(NamedTuple):
    """How each topic compares with the earlier ones.

    A topic's vector is its word counts, in the languages that both models have.
    """

    cosines: np.ndarray  # (topics,): with the earlier topic that it inherits from, or 0
    nearest: np.ndarray  # (topics,): the id of the earlier topic with the highest cosine


def compare_topics(
    runner: Runner,
    shards: Dataset[ByPiece],
    pieces: Pieces,
    earlier: EarlierModel,
    inherited: list[int],
) -> Likeness:
    vocabulary = earlier.vocabulary
    languages = (pieces.language(piece, vocabulary.starts) for piece in range(pieces.size))
    compared = [vocabulary.languages[x] in earlier.old_vocabulary.languages for x in languages]
    with ExitStack() as scope:
        both = shards.zip(earlier.counts(runner, pieces, scope))
        likeness = partial(_likeness, np.array(inherited), earlier.topic_ids, earlier.norms(runner))
        return both.map(partial(_products, compared)).combine(likeness)


def assign_topic_ids(
    inherited: list[int], cosines: np.ndarray | None, first_new: int
) -> np.ndarray:
    """The `inherited` ids, and new ones from `first_new` on.

    With `cosines`, a topic that has become another one gets a new id too.
    """
    ids = np.array(inherited)
    if cosines is not None:
        ids[cosines < _OTHER_TOPIC] = NO_ID
    new = ids == NO_ID
    ids[new] = first_new + np.arange(new.sum())
    return ids


def topic_drift(
    topic_ids: np.ndarray, tokens: np.ndarray, likeness: Likeness, earlier: EarlierModel
) -> pa.Table:
    """The `drift` table: whether each topic was kept, drifted, appeared or went."""
    shares = _shares(topic_ids, tokens)
    old_shares = _shares(earlier.topic_ids, earlier.topics["tokens"].to_numpy())
    rows = []
    for topic, cosine, nearest in zip(shares, *likeness, strict=True):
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


def drift_summary(
    runner: Runner, topics: pa.Table, earlier: EarlierModel, blocks: Dataset[TokenBlock]
) -> dict[str, Any]:
    """The manifest's `drift`. `topics` is `topic_drift`'s table."""
    changes: dict[str, list[int]] = {name: [] for name in ("kept", "drifted", "appeared", "went")}
    for row in topics.to_pylist():
        changes[row["change"]].append(row["topic"])
    known = earlier.old_index[earlier.old_index >= 0]
    places = runner.slots
    schema = pa.schema([schemas.GROUP_TOPICS.field("group_id")])
    old_ids = runner.read(earlier.output, "doc_topics", schema).map(lambda table: table["group_id"])
    new_ids = blocks.map(lambda block: block.group_ids)
    with ExitStack() as scope:
        new, old = (
            ids.send(partial(_by_hash, places), places, scope) for ids in (new_ids, old_ids)
        )
        appeared, went = np.sum(new.zip(old).map(_count_unshared).collect(), axis=0).tolist()
    return {
        "topics": changes | {"kept": len(changes["kept"])},
        "words": {
            "appeared": len(earlier.old_index) - len(known),
            "went": len(earlier.old_vocabulary) - len(np.unique(known)),
        },
        "groups": {"appeared": appeared, "went": went},
    }


def _shares(topic_ids: np.ndarray, tokens: np.ndarray) -> dict[int, float]:
    return dict(zip(topic_ids.tolist(), (tokens / tokens.sum()).tolist(), strict=True))


def _products(compared: list[bool], both: tuple[Any, ...]) -> tuple[csr_array, np.ndarray]:
    """A shard's part of the dot products (topics, earlier topics), and of the squared norms."""
    shard, earlier = both
    products: Any = 0
    squares: Any = 0
    for piece, counts in shard.items():
        products = counts.T.tocsr() @ earlier[piece] + products
        squares = (
            compared[piece] * np.bincount(counts.indices, counts.data**2, counts.shape[1]) + squares
        )
    return products, squares


def _likeness(
    inherited: np.ndarray,
    old_ids: np.ndarray,
    old_norms: np.ndarray,
    parts: list[tuple[csr_array, np.ndarray]],
) -> Likeness:
    products: csr_array = sum(part for part, _ in parts)
    norms = np.maximum(np.sqrt(sum(squares for _, squares in parts)), _MIN_NORM)
    likeness = Likeness(np.zeros(len(inherited)), np.zeros(len(inherited), int))
    for first in range(0, len(inherited), _BATCH_TOPICS):
        batch = slice(first, first + _BATCH_TOPICS)
        cosines = products[batch].toarray() / np.maximum(old_norms, _MIN_NORM) / norms[batch, None]
        cosines = cosines.round(_DECIMALS)
        likeness.cosines[batch] = (cosines * (inherited[batch, None] == old_ids)).sum(axis=1)
        likeness.nearest[batch] = old_ids[cosines.argmax(axis=1)]
    return likeness


def _by_hash(places: int, ids: pa.Array) -> Iterator[tuple[int, list[str]]]:
    chosen = id_hashes(ids) % places
    for place in np.unique(chosen).tolist():
        yield place, pc.filter(ids, chosen == place).to_pylist()


def _count_unshared(both: tuple[Any, ...]) -> tuple[int, int]:
    new, old = ({name for names in messages for name in names} for _, messages in both)
    return len(new - old), len(old - new)
