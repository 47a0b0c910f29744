"""How well mixtures find a document's counterpart in another language (Cai et al. 2015, 4.4)."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.spatial.distance import cdist

from mlptm_spark.evaluation.paired_scores import Paired
from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.similarity.divergence import jensen_shannon
from mlptm_spark.storage.frames import batch_of_rows, map_batches

_MIXTURES = pa.schema(
    [("lang", pa.string()), ("group_id", pa.string()), ("mixtures", pa.list_(pa.binary()))]
)


def reciprocal_ranks(
    first: np.ndarray, second: np.ndarray, *, are_mixtures: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """In both directions. Rows of one number are counterparts, and ties lose.

    Mixtures are compared by Jensen-Shannon divergence, and other vectors by their cosine.
    """
    if are_mixtures:
        divergences = np.array([jensen_shannon(mixture, second) for mixture in first])
    else:
        divergences = cdist(first, second, "cosine")
        divergences[np.isnan(divergences)] = np.inf
    own = np.diag(divergences)
    return 1 / (divergences <= own[:, None]).sum(1), 1 / (divergences <= own).sum(0)


def counterpart_ranks(
    documents: DataFrame, models: Broadcast[Sequence[Encoder]], most_groups: int
) -> Paired:
    """Reciprocal ranks for each direction, such as `en>fr`."""
    aligned = documents.groupBy("group_id").count().where("count > 1")
    chosen = aligned.orderBy(F.xxhash64("group_id"), "group_id").limit(most_groups)
    sides = documents.join(chosen, "group_id", "semi").select("lang", "group_id", "tokens")
    mixtures: dict[str, dict[str, list[np.ndarray]]] = {}
    for lang, group_id, found in map_batches(sides, partial(_mix, models), _MIXTURES).collect():
        mixtures.setdefault(lang, {})[group_id] = [np.frombuffer(m, np.float32) for m in found]
    ranks = {}
    for a, b in combinations(sorted(mixtures), 2):
        groups = sorted(mixtures[a].keys() & mixtures[b].keys())
        if len(groups) > 1:
            by_model = [
                reciprocal_ranks(
                    *(np.array([mixtures[x][g][n] for g in groups]) for x in (a, b)),
                    are_mixtures=isinstance(model, MixtureEncoder),
                )
                for n, model in enumerate(models.value)
            ]
            ranks[f"{a}>{b}"], ranks[f"{b}>{a}"] = np.transpose(by_model, (1, 2, 0))
    return Paired({name: found.mean(axis=0) for name, found in ranks.items()}, ranks)


def _mix(models: Broadcast[Sequence[Encoder]], batch: pa.RecordBatch) -> pa.RecordBatch:
    rows = []
    for lang, group, ids in zip(*batch.columns, strict=True):
        found = [
            model.encode_document(lang.as_py(), np.asarray(ids.values)) for model in models.value
        ]
        rows.append(
            (lang.as_py(), group.as_py(), [np.float32(mixture).tobytes() for mixture in found])
        )
    return batch_of_rows(rows, _MIXTURES)
