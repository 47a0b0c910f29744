"""Whether a new version may take the current one's place."""

from statistics import mean
from typing import Any

from pyspark.sql import SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.evaluate import withheld_figures
from mlptm_spark.settings.operating import RefreshSettings
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import open_output

# A warm-started model still scores well on the old pairs when the new links are wrong, so the gate
# also tests it on its own withheld pairs. MRRs on different pairs are hard to compare, so it fails
# only below this share of the current model's MRR.
_MIN_NEW_PAIRS_MRR_RATIO = 0.5


def require_withheld(corpus: Manifest) -> None:
    if (withheld := corpus["counts"]["groups"]["test"]) < 2:
        raise InputError(
            f"{withheld} groups are withheld, and the quality gate needs at least 2. "
            "Raise test_fraction under [prepare]."
        )


def judge(
    spark: SparkSession, current: Location | None, new: Location, settings: RefreshSettings
) -> Manifest:
    """Both are version folders. `own` has the new model's figures on its own withheld groups."""
    (own,) = _figures(spark, new, [new])
    checks = []
    if current and not settings.skip_gate:
        before, after = _figures(spark, current, [current, new])
        if "perplexity" in before:
            limit = before["perplexity"] * (1 + settings.perplexity_tolerance)
            checks.append(_check("perplexity", before, after, limit, after["perplexity"] <= limit))
        if "mrr" in before:
            limit = before["mrr"] - settings.mrr_tolerance
            checks.append(_check("mrr", before, after, limit, after["mrr"] >= limit))
            limit = before["mrr"] * _MIN_NEW_PAIRS_MRR_RATIO
            passed = own.get("mrr", 0) >= limit
            checks.append(_check("mrr", before, own, limit, passed) | {"name": "mrr_of_new_pairs"})
    return {"passed": all(check["passed"] for check in checks), "checks": checks, "own": own}


def _figures(
    spark: SparkSession, tested_on: Location, versions: list[Location]
) -> list[dict[str, float]]:
    """Perplexity over all languages, and the mean MRR of all directions."""
    corpus = open_output(tested_on / "corpus", "corpus")
    return [
        ({"perplexity": found["perplexity"]["all"]} if found["perplexity"] else {})
        | ({"mrr": mean(found["mrr"].values())} if found["mrr"] else {})
        for found in withheld_figures(spark, [(x / "model").uri for x in versions], corpus)
    ]


def _check(
    name: str, before: dict[str, float], after: dict[str, float], limit: float, passed: bool
) -> dict[str, Any]:
    figures = {"current": before[name], "new": after.get(name, 0.0), "limit": limit}
    return {"name": name, **figures, "passed": passed}
