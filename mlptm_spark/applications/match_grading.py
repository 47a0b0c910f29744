"""Comparing the results of `match` with the gold answers."""

import logging
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import Collection
from mlptm_spark.applications.document_names import DocumentNames
from mlptm_spark.evaluation.gold import Pair
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks, known_ids
from mlptm_spark.evaluation.metrics import first_hit_metrics
from mlptm_spark.settings.applications import SAME_ID, MatchSettings

log = logging.getLogger(__name__)


def match_metrics(
    matches: DataFrame,
    matched: int,
    sides: tuple[Sequence[Collection], Sequence[Collection]],
    gold_files: list[list[Pair]],
    settings: MatchSettings,
) -> dict[str, float]:
    """`sides` is the sources and the targets, and `matched` how many sources have a match."""
    sources, targets = map(DocumentNames, sides)

    def named(pairs: DataFrame) -> DataFrame:
        pairs = sources.named(pairs, "source_lang", "source_id")
        return targets.named(pairs, "target_lang", "target_id")

    gold = _listed_pairs(gold_files, sources, targets, settings.gold)
    if SAME_ID in settings.gold:
        left = sources.keys.toDF("source_lang", "source_id")
        right = targets.keys.toDF("target_lang", "target_id")
        pairs = left.join(right, F.col("source_id") == F.col("target_id"))
        gold += [(row.source_id, row.target_id) for row in named(pairs).collect()]
    hits = list(hit_ranks(named(matches), "source_id", "target_id", gold, settings.gold).values())
    if settings.one_to_one:
        correct = sum(map(len, hits))
        return {"precision": correct / matched, "recall": correct / len(hits)}
    return first_hit_metrics(hits)


def _listed_pairs(
    gold_files: list[list[Pair]],
    left: DocumentNames,
    right: DocumentNames,
    gold_paths: Sequence[str],
) -> list[Pair]:
    """All files' pairs, with each source (`left`) and target named as `DocumentNames` names it.

    A file's first row is a header, whatever it says, if it names no document.
    """
    if not (listed := [pair for pairs in gold_files for pair in pairs]):
        return []
    sources, targets = (
        known_ids(side.names(), typed) | side.respelled(typed)
        for side, typed in zip((left, right), zip(*listed, strict=True), strict=True)
    )
    gold = []
    for first, *rest in gold_files:
        if rest and first[0] not in sources and first[1] not in targets:
            log.warning("the gold row %r, %r names no document, and is taken for a header", *first)
        else:
            gold.append(first)
        gold += rest
    check_answers_exist({target for _, target in gold}, targets, gold_paths)
    return [(sources.get(source, source), targets.get(target, target)) for source, target in gold]
