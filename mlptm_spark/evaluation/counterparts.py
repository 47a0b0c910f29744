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

from mlptm_spark.evaluation.paired_scores import PairedScores
from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.similarity.divergence import jensen_shannon
from mlptm_spark.storage.frames import batch_of_rows, map_batches

_MIXTURES = pa.schema(
    [("lang", pa.string()), ("group_id", pa.string()), ("mixtures", pa.list_(pa.binary()))]
)


def reciprocal_ranks(
    first: np.ndarray, second: np.ndarray, *, are_mixtures: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """1 / the rank of each document's counterpart: from first to second, and from second to first.

    Both arrays are (documents, topics), and their rows i are counterparts. Ties count against the
    counterpart. Mixtures are compared by Jensen-Shannon divergence, and other vectors by cosine.
    """
    if are_mixtures:
        divergences = np.array([jensen_shannon(mixture, second) for mixture in first])
    else:
        divergences = cdist(first, second, "cosine")
        divergences[np.isnan(divergences)] = np.inf
    own = np.diag(divergences)
    return 1 / (divergences <= own[:, None]).sum(1), 1 / (divergences <= own).sum(0)


def counterpart_ranks(
    documents: DataFrame, models: Broadcast[Sequence[Encoder]], max_groups: int
) -> PairedScores:
    """Each model's reciprocal ranks, for each direction, such as `en>fr`.

    At most `max_groups` aligned groups take part, chosen by a hash of their ids.
    """
    aligned = documents.groupBy("group_id").count().where("count > 1")
    chosen = aligned.orderBy(F.xxhash64("group_id"), "group_id").limit(max_groups)
    sides = documents.join(chosen, "group_id", "semi").select("lang", "group_id", "tokens")
    mixtures: dict[str, dict[str, list[np.ndarray]]] = {}  # by language, group and model
    for lang, group_id, packed in map_batches(sides, partial(_encode, models), _MIXTURES).collect():
        mixtures.setdefault(lang, {})[group_id] = [np.frombuffer(m, np.float32) for m in packed]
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
    return PairedScores({name: each.mean(axis=0) for name, each in ranks.items()}, ranks)


def _encode(models: Broadcast[Sequence[Encoder]], batch: pa.RecordBatch) -> pa.RecordBatch:
    """Each document's vector by each model, as bytes, since the models' sizes may differ."""
    rows = []
    for lang, group, ids in zip(*batch.columns, strict=True):
        tokens = np.asarray(ids.values)
        vectors = [model.encode_document(lang.as_py(), tokens) for model in models.value]
        rows.append((lang.as_py(), group.as_py(), [np.float32(x).tobytes() for x in vectors]))
    return batch_of_rows(rows, _MIXTURES)
