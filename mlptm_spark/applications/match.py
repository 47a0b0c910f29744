"""The `match` job: find each document's counterparts in another language."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.applications.block_ranking import (
    Scorer,
    ScoringBlock,
    joined_blocks,
    rank_blocks,
)
from mlptm_spark.applications.collection import Collection, read_collections
from mlptm_spark.applications.csls_matching import csls_matches
from mlptm_spark.applications.match_grading import match_metrics
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import read_pairs
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import SAME_ID, MatchSettings
from mlptm_spark.similarity.divergence import jensen_shannon, jensen_shannon_tile
from mlptm_spark.similarity.documents import MATCHING, encode_counts
from mlptm_spark.similarity.ranking import Ranking
from mlptm_spark.similarity.sparse_vectors import row_chunks
from mlptm_spark.similarity.words import count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import JobScope, frame_of_batches
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.manifests import Manifest

log = logging.getLogger(__name__)

_ROLES = ("source", "target")
_ONE_TO_ONE_CANDIDATES = 10  # targets that a source gets with --one-to-one, for each language
_HALF_CONFIDENCE_MARGIN = 0.05  # the margin over the runner-up that gives a confidence of 0.5
# `unrelated_score` is what a target would score that has nothing to do with the source.
_CANDIDATES = pa.schema([*schemas.MATCHES, ("unrelated_score", pa.float64())])


def match(spark: SparkSession, settings: MatchSettings) -> Manifest:
    """Write each source document's likeliest counterparts, and return the manifest."""
    model_set = ModelSet.open(spark, [settings.model], [*settings.source, *settings.target])
    if settings.method == "js":
        require_mixtures(model_set.models[0], "--method js")
    files = [file for path in settings.gold if path != SAME_ID for file in find_files(spark, path)]
    first_languages = (next(iter(settings.source)), next(iter(settings.target)))
    gold_files = [read_pairs(file, *first_languages) for file in files]
    one_to_one = settings.one_to_one
    with job_output(spark, settings, "match") as draft, JobScope(on_disk=True) as scope:
        model = scope.broadcast(spark, model_set.models[0])
        options = ReadOptions.of(settings)
        with draft.timing("read"):
            sources = [*read_collections(spark, settings.source, model, scope, options).values()]
            targets = sources
            if settings.target != settings.source:
                read = read_collections(spark, settings.target, model, scope, options)
                targets = [*read.values()]
        top = _ONE_TO_ONE_CANDIDATES * len(targets) if one_to_one else settings.top
        only_across = targets is sources and len(sources) > 1
        if only_across and settings.method != "auto":
            raise InputError(
                f"--method {settings.method} cannot match a collection with itself. Use auto."
            )

        with draft.timing("match"):
            if settings.method != "auto":
                is_js = settings.method == "js"
                encode = partial(_encode if is_js else _unit_vectors, model)
                left = scope.persist(joined_blocks(sources, encode))
                right = scope.persist(joined_blocks(targets, encode))
                tiles: Scorer = partial(_divergence_tiles, top) if is_js else _cosine_tiles
                rankings = rank_blocks(left, right, tiles, top)
                ranked = frame_of_batches(rankings.map(_candidate_rows), _CANDIDATES)
            else:
                embedder = model_set.embedder(settings.lexicon, sources + targets, MATCHING)
                shared = scope.broadcast(spark, embedder)
                sides = [sources, targets]
                ranked = csls_matches(
                    spark, shared, sides, top, settings.all_pairs, only_across, scope
                )
                unknown = F.lit(None).cast("double")
                ranked = ranked.withColumns({"confidence": unknown, "unrelated_score": F.lit(0.0)})
            if one_to_one:
                ranked = _one_to_one(scope.persist(ranked), settings)
            matches = draft.write_frame("matches", ranked.select(*schemas.MATCHES.names))

        matched = matches.where("rank = 1").count()
        counts = {
            "source": Collection.total_counts(sources),
            "target": Collection.total_counts(targets),
        }
        _check_matched(matched, counts["source"]["documents"], one_to_one, settings.min_confidence)
        metrics = {}
        if settings.gold:
            metrics = match_metrics(matches, matched, (sources, targets), gold_files, settings)
        return draft.finish({"counts": {**counts, "matched": matched}, "metrics": metrics})


def _encode(model: Broadcast[Encoder], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    """The block as (documents, topics). The prior's mixture stands for an unrelated text."""
    mixtures = encode_counts(model.value, lang, count_words(block["words"]))
    prior = require_mixtures(model.value, "--method js").prior_mixture
    return ScoringBlock(_reported_fields(lang, block, -jensen_shannon(mixtures, prior)), mixtures)


def _unit_vectors(model: Broadcast[Encoder], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    vectors = encode_counts(model.value, lang, count_words(block["words"]))
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return ScoringBlock(_reported_fields(lang, block, np.zeros(len(block))), vectors)


def _cosine_tiles(left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    for chunk in row_chunks(len(left), len(right)):
        tile = (left[chunk] @ right.T).astype(np.float32)
        tile[~left[chunk].any(axis=1)] = tile[:, ~right.any(axis=1)] = -np.inf
        yield tile


def _reported_fields(
    lang: str, block: pa.RecordBatch, unrelated_scores: np.ndarray
) -> pa.StructArray:
    """What a ranking reports of each document, as the `row_keys` of a `ScoringBlock`."""
    scores = pa.array(unrelated_scores, pa.float64())
    columns = [pa.repeat(lang, len(block)), block["id"], block["title"], scores]
    return pa.StructArray.from_arrays(columns, ["lang", "id", "title", "unrelated_score"])


def _divergence_tiles(top: int, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    """Tiles of negated divergences. A document with no known word matches nothing."""
    roots = np.sqrt(right)
    for chunk in row_chunks(len(left), len(right)):
        tile = jensen_shannon_tile(left[chunk], right, roots, top)
        tile[~left[chunk].any(axis=1)] = tile[:, ~right.any(axis=1)] = -np.inf
        yield tile


def _candidate_rows(ranked: tuple[pa.Array, Ranking]) -> pa.RecordBatch:
    rows, targets, ranks, scores = ranked[1].flattened()
    sources = ranked[0].take(rows)
    ids = [sources.field("id"), targets.field("id")]
    titles = [sources.field("title"), targets.field("title")]
    columns = [*ids, ranks, np.float64(scores), *titles, pa.nulls(len(rows), pa.float64())]
    columns += [sources.field("lang"), targets.field("lang")]
    return pa.record_batch([*columns, sources.field("unrelated_score")], schema=_CANDIDATES)


def _one_to_one(candidates: DataFrame, settings: MatchSettings) -> DataFrame:
    """Keep the pairs that are each other's best, with their `confidence`, if it is high enough.

    Each pair of languages is taken by itself, since a story may well be told in several.

    A pair's margin is its score less that of its source's or its target's runner-up, whichever is
    closer. A source with no runner-up is compared with an unrelated target. With `js` the
    unrelated score is a floor for every source's runner-up, since any two mixtures are a bit alike.
    """
    margins = []
    for role in _ROLES:
        rivals = Window.partitionBy("source_lang", "target_lang", f"{role}_id")
        by_score = rivals.orderBy(F.desc("score"))
        runner_up = F.lead("score").over(by_score)
        if role == "source":
            choose = F.greatest if settings.method == "js" else F.coalesce
            runner_up = choose(runner_up, F.col("unrelated_score"))
        margin = F.coalesce(F.col("score") - runner_up, F.lit(float("inf")))
        is_best = F.row_number().over(by_score) == 1
        margins.append(F.when(is_best & (margin > 0), margin).otherwise(0))
    confidence = 1 - _HALF_CONFIDENCE_MARGIN / (_HALF_CONFIDENCE_MARGIN + F.least(*margins))
    pairs = candidates.withColumn("confidence", confidence)
    kept = pairs.where((F.col("confidence") > 0) & (F.col("confidence") >= settings.min_confidence))
    of_source = Window.partitionBy("source_lang", "source_id").orderBy("rank")
    return kept.withColumn("rank", F.row_number().over(of_source))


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
