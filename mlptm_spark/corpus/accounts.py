"""What `prepare` read, kept and dropped: for the manifest, and for the terminal."""

from collections import Counter
from typing import Any

from mlptm_spark.corpus.clean_articles import PASSAGE_REASONS
from mlptm_spark.corpus.selection import COPY
from mlptm_spark.corpus.withholding import TEST, TRAIN
from mlptm_spark.corpus.word_counts import KEPT
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.terminal_tables import aligned_columns, as_label
from mlptm_spark.text.wiki.page_marks import DISAMBIGUATION, STUB

_DROP_REASONS = (
    "link_conflict",
    DISAMBIGUATION,
    STUB,
    COPY,
    "too_short",
    "too_few_languages",
    "not_sampled",
)


def language_counts(
    read: Counter[str], fates: Counter[str], verdicts: Counter[str], written: Counter[str]
) -> dict[str, Any]:
    """At each level, from pages to tokens, what was read is kept or dropped."""
    tokens = written[TRAIN] + written[TEST] + written["withheld"]
    stopped = read["stop_words_and_numbers"]
    passages = {reason: read[f"{reason}_passages"] for reason in PASSAGE_REASONS}
    in_passages = {f"in_{x}_passages": read[f"{x}_tokens"] for x in PASSAGE_REASONS}
    others = read["tokens"] - sum(in_passages.values()) - stopped - tokens
    page_reasons = ("redirects", "other_namespaces", "duplicates", "unreadable")
    word_reasons = ("below_min_df", "above_max_df", "too_general", "beyond_max_words")
    return {
        "read": {
            "pages": read["pages"],
            "articles": read["articles"],
            "passages": read["passages"],
            "words": verdicts.total(),
            "tokens": read["tokens"],
        },
        "kept": {
            "articles": fates[TRAIN] + fates[TEST],
            "test_articles": fates[TEST],
            "empty_articles": written["empty"],
            "passages": read["passages"] - sum(passages.values()),
            "words": verdicts[KEPT],
            "tokens": tokens,
            "test_tokens": written[TEST] + written["withheld"],
        },
        "dropped": {
            "pages": {reason: read[reason] for reason in page_reasons},
            "articles": {reason: fates[reason] for reason in _DROP_REASONS},
            "passages": passages,
            "words": {reason: verdicts[reason] for reason in word_reasons},
            "tokens": {
                **in_passages,
                "stop_words_and_numbers": stopped,
                "of_dropped_words_or_articles": others,
            },
        },
    }


def summary(result: Manifest) -> str:
    counts = result["counts"]
    languages = list(counts["languages"].values())
    rows = [["", *counts["languages"]]]

    def add(label: str, values: list[int]) -> None:
        if any(values):
            rows.append([label, *(f"{value:,}" for value in values)])

    for level, reasons in languages[0]["dropped"].items():
        add(f"{level} read", [each["read"][level] for each in languages])
        for reason in reasons:
            dropped_here = [each["dropped"][level][reason] for each in languages]
            add(f"  dropped: {as_label(reason)}", dropped_here)
        add("  kept", [each["kept"].get(level, 0) for each in languages])
        add("  of them withheld", [each["kept"].get(f"test_{level}", 0) for each in languages])
        add("  of them empty", [each["kept"].get(f"empty_{level}", 0) for each in languages])
    lines = [aligned_columns(rows)]
    if links := dict(counts["links"]):
        read = links.pop("rows")
        used = links.pop("used", 0)
        dropped = "".join(f", {n:,} {as_label(reason)}" for reason, n in sorted(links.items()) if n)
        lines.append(f"Links: {read:,} read, {used:,} used{dropped}.")
    if others := sum(counts.get("other_languages", {}).values()):
        lines.append(f"Documents left out, in rare languages or in none: {others:,}.")
    if skipped := counts["skipped_files"]:
        lines.append(f"Files skipped: {len(skipped):,}.")
    lines += [f"Incomplete: {problem}." for problem in counts.get("incomplete", [])]
    groups = counts["groups"]
    lines.append(f"Groups: {groups['train']:,} for training, {groups['test']:,} withheld.")
    return "\n".join(lines)
