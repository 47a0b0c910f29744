"""Several models' scores on the same documents, and whether they differ by more than chance."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.stats import wilcoxon

_MAX_TESTED = 100_000  # documents a language, since the test ranks them on the driver


class PairedScores(NamedTuple):
    """Several models' scores, by language or direction such as `en>fr`. Larger is better."""

    means: dict[str, np.ndarray]  # (models,)
    by_document: dict[str, np.ndarray]  # (documents, models)


def per_token(scores: DataFrame, models: int) -> PairedScores:
    """The mean log-likelihood of a token, overall and in each document.

    `scores` has the columns `lang`, `group_id`, `tokens`, and `scores` with a document's
    log-likelihood under each of the `models`. Scores by document are collected only if there are
    several models.
    """
    scores = scores.where("tokens > 0")
    each = [F.col("scores")[number] for number in range(models)]
    rows = sorted(scores.groupBy("lang").agg(F.sum("tokens"), *map(F.sum, each)).collect())
    sums = {lang: np.array(found) for lang, *found in rows}
    by_document: dict[str, np.ndarray] = {}
    for lang in sums if models > 1 else ():
        chosen = scores.where(F.col("lang") == lang).orderBy(F.xxhash64("group_id"), "group_id")
        means = chosen.limit(_MAX_TESTED).select(*(score / F.col("tokens") for score in each))
        by_document[lang] = np.array(means.collect())
    overall = {"all": np.sum(list(sums.values()), axis=0)} if sums else {}
    return PairedScores({x: row[1:] / row[0] for x, row in (overall | sums).items()}, by_document)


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
