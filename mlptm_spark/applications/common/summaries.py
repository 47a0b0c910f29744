"""What the applications' printed results share."""

from collections.abc import Mapping

from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.terminal_tables import aligned_columns


def counts_and_metrics(counts: Mapping[str, int], result: Manifest) -> str:
    """An application's counts, then its metrics if it had gold answers."""
    rows = [[name, f"{count:,}"] for name, count in counts.items()]
    rows += [[name.replace("_", " "), f"{value:.3f}"] for name, value in result["metrics"].items()]
    return aligned_columns(rows)


def document_counts(collections: Mapping[str, Manifest]) -> dict[str, int]:
    """A summary's rows for each named collection: its size, and any documents it cannot use."""
    rows = {}
    for name, counts in collections.items():
        rows[name] = counts["documents"]
        if counts["without_known_words"]:
            rows[f"{name} with no known word"] = counts["without_known_words"]
    return rows
