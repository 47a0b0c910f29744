"""Several models' scores on the same documents, and whether they differ by more than chance."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import wilcoxon

from mlptm_spark.engine.batches import Batches, hashes, only

_MAX_TESTED = 100_000  # documents a language, since the test ranks them on the driver


class PairedScores(NamedTuple):
    """Several models' scores, by language or direction such as `en>fr`. Larger is better."""

    means: dict[str, np.ndarray]  # (models,)
    by_document: dict[str, np.ndarray]  # (documents, models)


def per_token(scores: Batches) -> PairedScores:
    """The mean log-likelihood of a token, overall and in each document.

    `scores` has the columns `lang`, `group_id`, `tokens`, and `scores` with a document's
    log-likelihood under each model. Scores by document are kept only if there are several models.
    """
    sums: dict[str, np.ndarray] = {}
    drawn: dict[str, np.ndarray] = {}
    for lang, total, rows in sorted(scores.flat_map(_by_language).collect(), key=itemgetter(0)):
        sums[lang] = sums.get(lang, 0) + total
        drawn[lang] = _first_drawn(np.vstack([drawn.get(lang, rows[:0]), rows]))
    by_document = {lang: rows[:, 1:] for lang, rows in drawn.items() if len(rows)}
    overall = {"all": np.sum(list(sums.values()), axis=0)} if sums else {}
    return PairedScores({x: row[1:] / row[0] for x, row in (overall | sums).items()}, by_document)


def _by_language(batch: pa.RecordBatch) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The sums of the tokens and of the scores, and some documents' mean scores after a hash."""
    batch = batch.filter(pc.greater(batch["tokens"], 0))
    for lang in batch["lang"].unique().to_pylist():
        own = only(batch, lang=lang)
        tokens = np.asarray(own["tokens"])[:, None]
        scores = np.asarray(own["scores"].flatten()).reshape(len(own), -1)
        rows = np.c_[hashes(own, "group_id"), scores / tokens]
        total = np.c_[tokens, scores].sum(axis=0)
        yield lang, total, _first_drawn(rows) if scores.shape[1] > 1 else rows[:0]


def _first_drawn(rows: np.ndarray) -> np.ndarray:
    return rows[np.argsort(rows[:, 0])[:_MAX_TESTED]]


def comparisons(
    metric: str, paired: PairedScores, names: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """The two-sided Wilcoxon signed-rank test, for each language and pair of models."""
    for languages, scores in paired.by_document.items():
        for first, second in combinations(range(len(names)), 2):
            differences = scores[:, first] - scores[:, second]
            better = None
            p_value = 1.0
            if untied := np.count_nonzero(differences):
                p_value = float(wilcoxon(differences).pvalue)
                rank_sum = wilcoxon(differences, alternative="greater").statistic
                if excess := rank_sum - untied * (untied + 1) / 4:
                    better = names[first if excess > 0 else second]
            yield {
                "metric": metric,
                "languages": languages,
                "first": names[first],
                "second": names[second],
                "documents": len(scores),
                "better": better,
                "p_value": p_value,
            }
