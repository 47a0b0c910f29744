"""Whether a new version may take the current one's place."""

from statistics import mean
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.engine.batches import as_batch, key_numbers, summed
from mlptm_spark.engine.choosing import runner_of
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.evaluate import withheld_figures
from mlptm_spark.settings.operating import RefreshSettings
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import open_output

# A warm-started model still scores well on the old pairs when the new links are wrong, so the gate
# also tests it on its own withheld pairs. MRRs on different pairs are hard to compare, so it fails
# only below this share of the current model's MRR.
_MIN_NEW_PAIRS_MRR_RATIO = 0.5
# Without counterparts there is no MRR, and perplexity misses topics that split by language.
_MIN_SHARED_TOPICS_RATIO = 0.8  # of the current model's
_MIN_LANGUAGE_SHARE = 0.4  # of a language's share of all tokens, for it to use a topic


def require_withheld(corpus: Manifest) -> None:
    if (withheld := corpus["counts"]["groups"]["test"]) < 2:
        raise InputError(
            f"{withheld} groups are withheld, and the quality gate needs at least 2. "
            "Raise test_fraction under [prepare]."
        )


def judge(
    current: Location | None, new: Location, settings: RefreshSettings, spark: Session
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
        if "dictionary" in open_output(new / "model").manifest:
            before, after = ({"shared_topics": _shared_topics(x)} for x in (current, new))
            limit = before["shared_topics"] * _MIN_SHARED_TOPICS_RATIO
            passed = after["shared_topics"] >= limit
            checks.append(_check("shared_topics", before, after, limit, passed))
    return {"passed": all(check["passed"] for check in checks), "checks": checks, "own": own}


def _figures(
    spark: Session, tested_on: Location, versions: list[Location]
) -> list[dict[str, float]]:
    """Perplexity over all languages, and the mean MRR of all directions."""
    corpus = open_output(tested_on / "corpus", "corpus")
    with runner_of(spark, tested_on.uri) as runner:
        figures = withheld_figures(runner, [(x / "model").uri for x in versions], corpus)
    return [
        ({"perplexity": found["perplexity"]["all"]} if found["perplexity"] else {})
        | ({"mrr": mean(found["mrr"].values())} if found["mrr"] else {})
        for found in figures
    ]


def _shared_topics(version: Location) -> float:
    """The share of the tokens that are in topics which every language uses."""
    output = open_output(version / "model", "model")
    if not output.has("topic_words"):
        return 0.0
    cells = output.parts("topic_words", ["topic", "lang", "count"])
    sums = pa.concat_batches([summed(as_batch(part), ["topic", "lang"], "count") for part in cells])
    places = (key_numbers(sums, "topic"), key_numbers(sums, "lang"))
    tokens = csr_array((np.asarray(sums["count"]), places)).toarray()
    expected = np.outer(tokens.sum(axis=1), tokens.sum(axis=0)) / tokens.sum()
    return float(
        tokens[(tokens >= _MIN_LANGUAGE_SHARE * expected).all(axis=1)].sum() / tokens.sum()
    )


def _check(
    name: str, before: dict[str, float], after: dict[str, float], limit: float, passed: bool
) -> dict[str, Any]:
    figures = {"current": before[name], "new": after.get(name, 0.0), "limit": limit}
    return {"name": name, **figures, "passed": passed}
