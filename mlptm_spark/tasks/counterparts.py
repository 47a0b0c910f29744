"""How well mixtures find a document's counterpart in another language (Cai et al. 2015, 4.4)."""

from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.storage.frames import batch_of_rows, map_batches

_MIXTURES = pa.schema([("lang", pa.string()), ("group_id", pa.string()), ("mixture", pa.binary())])


def mean_reciprocal_ranks(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """In both directions, by Jensen-Shannon divergence. Equal rows are counterparts; ties lose."""
    between = np.array([_entropy((mixture + second) / 2) for mixture in first])
    divergences = between - _entropy(first)[:, None] / 2 - _entropy(second) / 2
    own = np.diag(divergences)
    forward, backward = (divergences <= own[:, None]).sum(1), (divergences <= own).sum(0)
    return float(np.mean(1 / forward)), float(np.mean(1 / backward))


def counterpart_mrr(
    documents: DataFrame, model: Broadcast[TopicModel], most_groups: int
) -> tuple[dict[str, float], dict[str, int]]:
    """The MRR and the number of pairs for each direction, such as `en>fr`."""
    aligned = documents.groupBy("group_id").count().where("count > 1")
    chosen = aligned.orderBy(F.xxhash64("group_id"), "group_id").limit(most_groups)
    sides = documents.join(chosen, "group_id", "semi").select("lang", "group_id", "tokens")
    mixtures: dict[str, dict[str, np.ndarray]] = {}
    for lang, group_id, mixture in map_batches(sides, partial(_mix, model), _MIXTURES).collect():
        mixtures.setdefault(lang, {})[group_id] = np.frombuffer(mixture, np.float32)
    ranks, pairs = {}, {}
    for a, b in combinations(sorted(mixtures), 2):
        groups = sorted(mixtures[a].keys() & mixtures[b].keys())
        if len(groups) > 1:
            first, second = (np.array([mixtures[lang][g] for g in groups]) for lang in (a, b))
            ranks[f"{a}>{b}"], ranks[f"{b}>{a}"] = mean_reciprocal_ranks(first, second)
            pairs[f"{a}>{b}"] = pairs[f"{b}>{a}"] = len(groups)
    return ranks, pairs


def _entropy(mixtures: np.ndarray) -> np.ndarray:
    return np.asarray(-(mixtures * np.log(mixtures)).sum(axis=-1, dtype=np.float64))


def _mix(model: Broadcast[TopicModel], batch: pa.RecordBatch) -> pa.RecordBatch:
    rows = [
        (
            lang.as_py(),
            group.as_py(),
            model.value.mixture(lang.as_py(), np.asarray(ids.values)).tobytes(),
        )
        for lang, group, ids in zip(*batch.columns, strict=True)
    ]
    return batch_of_rows(rows, _MIXTURES)
