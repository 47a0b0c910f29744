"""`match --one-to-one`: the pairs that are each other's best, and how sure each is."""

import numpy as np
import pyarrow as pa

from mlptm_spark.engine.batches import Batches, by_key, places_for, ranked_within, with_columns
from mlptm_spark.storage import schemas

# `unrelated_score` is what a target would score that has nothing to do with the source.
CANDIDATES = pa.schema([*schemas.MATCHES, ("unrelated_score", pa.float64())])
_WITH_MARGIN = CANDIDATES.append(pa.field("margin", pa.float64()))
_HALF_CONFIDENCE_MARGIN = 0.05  # the margin over the runner-up that gives a confidence of 0.5


def mutual_best(candidates: Batches, count: int, is_js: bool, min_confidence: float) -> Batches:
    """Of about `count` candidates, those that are each other's best, with their `confidence`.

    Each pair of languages is taken by itself, since a story may well be told in several. A pair's
    margin is its score less that of its source's or its target's runner-up, whichever is closer. A
    source with no runner-up is compared with an unrelated target. With `js` the unrelated score is
    a floor for every source's runner-up, since any two mixtures are a bit alike.
    """
    places = places_for(candidates.runner, count)

    def of_targets(rows: pa.RecordBatch) -> pa.RecordBatch:
        rows, is_best, runner_up = _rivals(rows, "target_id")
        margin = np.nan_to_num(np.asarray(rows["score"]) - runner_up, nan=np.inf)
        return with_columns(rows, margin=np.where(is_best, margin, 0))

    def of_sources(rows: pa.RecordBatch) -> pa.RecordBatch:
        rows, is_best, runner_up = _rivals(rows, "source_id")
        unrelated = np.asarray(rows["unrelated_score"])
        runner_up = np.fmax(runner_up, np.where(is_js | np.isnan(runner_up), unrelated, np.nan))
        margin = np.clip(np.asarray(rows["score"]) - runner_up, 0, rows["margin"]) * is_best
        confidence = 1 - _HALF_CONFIDENCE_MARGIN / (_HALF_CONFIDENCE_MARGIN + margin)
        is_sure = (confidence > 0) & (confidence >= min_confidence)
        kept = with_columns(rows, confidence=confidence).filter(is_sure)
        kept, ranks = ranked_within(kept, ["source_lang", "source_id"], rank="ascending")
        return with_columns(kept, rank=ranks + 1)

    judged = by_key(candidates, CANDIDATES, ["target_id"], places).map(of_targets)
    return by_key(judged, _WITH_MARGIN, ["source_id"], places).map(of_sources)


def _rivals(rows: pa.RecordBatch, role: str) -> tuple[pa.RecordBatch, np.ndarray, np.ndarray]:
    """The rows in a new order, whether each is its document's best, and its next score or NaN."""
    rows, ranks = ranked_within(rows, ["source_lang", "target_lang", role], score="descending")
    following = np.where(np.roll(ranks, -1) > 0, np.roll(rows["score"], -1), np.nan)
    return rows, ranks == 0, following
