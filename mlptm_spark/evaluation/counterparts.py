"""How well mixtures find a document's counterpart in another language (Cai et al. 2015, 4.4)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import Batches, by_key, hashes, rows_of
from mlptm_spark.engine.runner import Shared
from mlptm_spark.evaluation.paired_scores import PairedScores
from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.vectors.divergence import jensen_shannon

_ROUNDING = 1e-3
_GROUPS = pa.schema([("group_id", pa.string())])


def reciprocal_ranks(
    first: np.ndarray, second: np.ndarray, *, are_mixtures: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """1 / the rank of each document's counterpart: from first to second, and from second to first.

    Both arrays are (documents, topics), and their rows i are counterparts. Ties count against the
    counterpart. Mixtures are compared by Jensen-Shannon divergence, and other vectors by cosine.
    """
    if are_mixtures:
        divergences = _close_divergences(first, second)
    else:
        with np.errstate(invalid="ignore"):
            units = [x / np.linalg.norm(x, axis=1, keepdims=True) for x in (first, second)]
        divergences = np.nan_to_num(-np.einsum("ik,jk->ij", *units, dtype=float), nan=np.inf)
    own = np.diag(divergences)
    return 1 / (divergences <= own[:, None]).sum(1), 1 / (divergences <= own).sum(0)


def _close_divergences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Infinite where it is surely above those of both documents' counterparts.

    It is at least ln 2 times the squared Hellinger distance, which a matrix product gives.
    """
    own = jensen_shannon(first, second)
    least = np.log(2) * (1 - np.sqrt(first) @ np.sqrt(second).T) - _ROUNDING
    divergences = np.full(least.shape, np.inf)
    for row, mixture in enumerate(first):
        close = np.flatnonzero(least[row] <= np.maximum(own, own[row]))
        divergences[row, close] = jensen_shannon(mixture, second[close])
    return divergences


def counterpart_ranks(
    documents: Batches, models: Shared[Sequence[Encoder]], max_groups: int
) -> PairedScores:
    """Each model's reciprocal ranks, for each direction, such as `en>fr`.

    At most `max_groups` aligned groups take part, chosen by a hash of their ids.
    """
    runner = documents.runner
    groups = by_key(documents, _GROUPS, ["group_id"], runner.slots)
    drawn = groups.flat_map(partial(_first_aligned, max_groups)).collect()
    chosen = runner.share(pa.array([x for _, x in sorted(drawn)[:max_groups]], pa.string()))
    mixtures: dict[str, dict[str, list[np.ndarray]]] = {}  # by language, group and model
    for lang, group_id, vectors in documents.flat_map(partial(_encode, models, chosen)).collect():
        mixtures.setdefault(lang, {})[group_id] = vectors
    ranks = {}
    for a, b in combinations(sorted(mixtures), 2):
        shared = sorted(mixtures[a].keys() & mixtures[b].keys())
        if len(shared) > 1:
            by_model = [
                reciprocal_ranks(
                    *(np.array([mixtures[x][g][n] for g in shared]) for x in (a, b)),
                    are_mixtures=isinstance(model, MixtureEncoder),
                )
                for n, model in enumerate(models.value)
            ]
            ranks[f"{a}>{b}"], ranks[f"{b}>{a}"] = np.transpose(by_model, (1, 2, 0))
    return PairedScores({name: each.mean(axis=0) for name, each in ranks.items()}, ranks)


def _first_aligned(count: int, sides: pa.RecordBatch) -> list[tuple[int, str]]:
    """So many of the groups that have several sides, each after its hash."""
    drawn = Counter(zip(hashes(sides, "group_id").tolist(), sides[0].to_pylist(), strict=True))
    return sorted(group for group, size in drawn.items() if size > 1)[:count]


def _encode(
    models: Shared[Sequence[Encoder]], groups: Shared[pa.Array], batch: pa.RecordBatch
) -> Iterator[tuple[str, str, list[np.ndarray]]]:
    """The language, the group and each model's vector, of the documents of these groups."""
    own = batch.filter(pc.is_in(batch["group_id"], groups.value))
    for (lang, group), ids in zip(rows_of(own, "lang", "group_id"), own["tokens"], strict=True):
        vectors = (model.encode_document(lang, np.asarray(ids.values)) for model in models.value)
        yield lang, group, [np.asarray(vector, np.float32) for vector in vectors]
