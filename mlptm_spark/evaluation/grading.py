"""Matching a job's results with the gold answers, and warning where the two hardly overlap.

`gold_paths` is always the value of --gold, which is needed only for messages.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence

from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import LanguageAndId, Pair
from mlptm_spark.readers.cell_parsing import strip_point_zero

log = logging.getLogger(__name__)


def answers_for(
    answers: Mapping[LanguageAndId, list[str]],
    documents: Sequence[tuple[str, str]],
    gold_paths: Sequence[str],
) -> dict[int, list[str]]:
    """The gold answers of each document that has any, keyed by its index in `documents`.

    A document is a language and an id. If no id matches exactly, ids are compared without the `.0`
    that a spreadsheet may have added.
    """
    by_plain_id = {(lang, strip_point_zero(x)): found for (lang, x), found in answers.items()}
    own_ids = {own_id for _, own_id in documents}
    is_exact = any(own_id in own_ids for _, own_id in answers)
    known = {}
    for number, (lang, own_id) in enumerate(documents):
        table, key = (answers, own_id) if is_exact else (by_plain_id, strip_point_zero(own_id))
        if values := table.get((lang, key)) or table.get((None, key)):
            known[number] = list(map(strip_point_zero, values))
    check_overlap(len(known), len(documents), gold_paths)
    return known


def hit_ranks(
    results: Iterable[tuple[str, str, int]], pairs: Sequence[Pair], gold_paths: Sequence[str]
) -> dict[str, list[int]]:
    """For each question of the gold pairs, the ranks of its right answers among the results.

    A result is a question, an answer and its rank.
    """
    right = set(pairs)
    ranks: dict[str, list[int]] = {question: [] for question, _ in pairs}
    answered = 0
    for question, answer, rank in results:
        answered += rank == 1 and question in ranks
        if (question, answer) in right:
            ranks[question].append(rank)
    check_overlap(answered, len(ranks), gold_paths)
    return ranks


def check_overlap(shared: int, total: int, gold_paths: Sequence[str]) -> None:
    """Warn if only `shared` of `total` items have both a result and a gold answer; fail if none."""
    if not shared:
        raise InputError(
            f"--gold {', '.join(gold_paths)}: none of its entries is among the results."
        )
    if shared < total:
        log.warning("%s of %s have both a result and a gold answer", f"{shared:,}", f"{total:,}")


def check_answers_exist(answers: set[str], known: Iterable[str], gold_paths: Sequence[str]) -> None:
    """Warn of gold answers that the job could not give, which lower every metric; fail if all."""
    if not (unknown := sorted(answers.difference(known))):
        return
    if len(unknown) == len(answers):
        raise InputError(
            f"--gold {', '.join(gold_paths)}: the job could give none of its answers, such as "
            f"{unknown[0]!r}. Check its columns, and how the answers are spelled."
        )
    log.warning(
        "%s of %s gold answers, such as %r, are none that the job could give, and count as misses",
        *(f"{len(unknown):,}", f"{len(answers):,}", unknown[0]),
    )
