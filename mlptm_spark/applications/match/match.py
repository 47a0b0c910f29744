"""The `match` job: find each document's counterparts in another language."""

import logging

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.common.collection import Collection, read_collections
from mlptm_spark.applications.common.embedding import MATCHING
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.applications.common.summaries import counts_and_metrics, document_counts
from mlptm_spark.applications.match.csls_matching import csls_matches
from mlptm_spark.applications.match.grading import match_metrics
from mlptm_spark.applications.match.model_matching import model_matches
from mlptm_spark.applications.match.one_to_one import mutual_best
from mlptm_spark.engine.batches import counted, with_columns, write_batches
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import read_pairs
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import SAME_ID, MatchSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.manifests import Manifest

log = logging.getLogger(__name__)

_ROLES = ("source", "target")
_ONE_TO_ONE_CANDIDATES = 10  # targets that a source gets with --one-to-one, for each language


def match(runner: Runner, settings: MatchSettings) -> Manifest:
    """Write each source document's likeliest counterparts, and return the manifest."""
    spark = runner.spark
    model_set = ModelSet.open(spark, [settings.model], [*settings.source, *settings.target])
    if settings.method == "js":
        require_mixtures(model_set.models[0], "--method js")
    files = [file for path in settings.gold if path != SAME_ID for file in find_files(spark, path)]
    first_languages = (next(iter(settings.source)), next(iter(settings.target)))
    gold_files = [read_pairs(file, *first_languages) for file in files]
    one_to_one = settings.one_to_one
    with job_output(spark, settings, "match") as draft:
        model = runner.share(model_set.models[0])
        options = ReadOptions.of(settings)
        with draft.timing("read"):
            sources = [*read_collections(runner, settings.source, model, options).values()]
            targets = sources
            if settings.target != settings.source:
                read = read_collections(runner, settings.target, model, options)
                targets = [*read.values()]
        top = _ONE_TO_ONE_CANDIDATES * len(targets) if one_to_one else settings.top
        only_across = targets is sources and len(sources) > 1
        if only_across and settings.method != "auto":
            raise InputError(
                f"--method {settings.method} cannot match a collection with itself. Use auto."
            )

        counts = {
            "source": Collection.total_counts(sources),
            "target": Collection.total_counts(targets),
        }
        with draft.timing("match"):
            sides = [sources, targets]
            is_js = settings.method == "js"
            if settings.method == "auto":
                embedder = model_set.embedder(settings.lexicon, sources + targets, MATCHING)
                found = csls_matches(
                    runner.share(embedder), sides, top, settings.all_pairs, only_across
                )
                matches = found.map(_as_candidates)
            else:
                matches = model_matches(model, sides, is_js, top)
            if one_to_one:
                count = top * counts["source"]["documents"]
                matches = mutual_best(matches, count, is_js, settings.min_confidence)
            matches = matches.keep()
            write_batches(draft, "matches", matches, schemas.MATCHES)
        matched = counted(matches, "rank")[1,]
        _check_matched(matched, counts["source"]["documents"], one_to_one, settings.min_confidence)
        metrics = {}
        if settings.gold:
            metrics = match_metrics(matches, matched, (sources, targets), gold_files, settings)
        return draft.finish({"counts": {**counts, "matched": matched}, "metrics": metrics})


def _as_candidates(pairs: pa.RecordBatch) -> pa.RecordBatch:
    unknown = pa.nulls(len(pairs), pa.float64())
    return with_columns(pairs, confidence=unknown, unrelated_score=np.zeros(len(pairs)))


def _check_matched(matched: int, total: int, one_to_one: bool, min_confidence: float) -> None:
    if not matched and one_to_one:
        raise InputError(
            f"No pair reaches --min-confidence {min_confidence}. "
            "Lower it, or leave out --one-to-one to see the candidates."
        )
    if not matched:
        raise InputError("No source document has a word or topic in common with a target.")
    if matched < total and not one_to_one:
        log.warning("%s source documents have nothing to be matched by", f"{total - matched:,}")


def summary(result: Manifest) -> str:
    counts = result["counts"]
    documents = document_counts({f"{role} documents": counts[role] for role in _ROLES})
    return counts_and_metrics(documents | {"sources matched": counts["matched"]}, result)
