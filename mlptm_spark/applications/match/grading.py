"""Comparing the results of `match` with the gold answers."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mlptm_spark.applications.common.collection import Collection, keys_of
from mlptm_spark.applications.common.document_names import Key, document_names, named_by
from mlptm_spark.engine.batches import Batches, rows_of
from mlptm_spark.evaluation.gold import Pair
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks
from mlptm_spark.evaluation.metrics import first_hit_metrics
from mlptm_spark.settings.applications import SAME_ID, MatchSettings

log = logging.getLogger(__name__)


def match_metrics(
    matches: Batches,
    matched: int,
    sides: tuple[Sequence[Collection], Sequence[Collection]],
    gold_files: list[list[Pair]],
    settings: MatchSettings,
) -> dict[str, float]:
    """`sides` is the sources and the targets, and `matched` how many sources have a match."""
    sources, targets = (document_names(keys_of(side)) for side in sides)
    gold = _listed_pairs(gold_files, sources, targets, settings.gold)
    if SAME_ID in settings.gold:
        by_id = defaultdict(list)
        for (_, own), name in targets.items():
            by_id[own].append(name)
        gold += [
            (name, other) for (_, own), name in sorted(sources.items()) for other in by_id[own]
        ]
    columns = ("source_lang", "source_id", "target_lang", "target_id", "rank")
    rows = (row for batch in matches.stream() for row in rows_of(batch, *columns))
    named = ((sources[row[:2]], targets[row[2:4]], row[4]) for row in rows)
    hits = list(hit_ranks(named, gold, settings.gold).values())
    if settings.one_to_one:
        correct = sum(map(len, hits))
        return {"precision": correct / matched, "recall": correct / len(hits)}
    return first_hit_metrics(hits)


def _listed_pairs(
    gold_files: list[list[Pair]],
    left: Mapping[Key, str],
    right: Mapping[Key, str],
    gold_paths: Sequence[str],
) -> list[Pair]:
    """All files' pairs, with each source (`left`) and target under its own name.

    A file's first row is a header, whatever it says, if it names no document.
    """
    if not (listed := [pair for pairs in gold_files for pair in pairs]):
        return []
    sources, targets = (
        named_by(typed, side)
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
