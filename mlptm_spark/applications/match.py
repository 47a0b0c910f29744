"""The `match` job."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import Collection, read_collections
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.pairing import ScoringBlock, Tiles, best_answers
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import Pair, read_pairs
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks, known_ids
from mlptm_spark.evaluation.metrics import first_hit_figures
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.settings.applications import SAME_ID, MatchSettings
from mlptm_spark.similarity.divergence import jensen_shannon, jensen_shannon_tile
from mlptm_spark.similarity.documents import MATCHING, DocumentEmbedder, encode_counts
from mlptm_spark.similarity.neighbours import Placed, csls_tiles, place
from mlptm_spark.similarity.ranking import Ranking
from mlptm_spark.similarity.sparse_vectors import bands
from mlptm_spark.similarity.words import count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import Cache, frame_of_batches
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.manifests import Manifest

log = logging.getLogger(__name__)

_ROLES = ("source", "target")
_RIVALS = 10  # counterparts of each source that one-to-one pairs are weighed against
_EVEN_LEAD = 0.05  # over the runner-up: a confidence of a half
# `unrelated_score` is what a target would score that has nothing to do with the source.
_CANDIDATES = pa.schema([*schemas.MATCHES, ("unrelated_score", pa.float64())])


def match(spark: SparkSession, settings: MatchSettings) -> Manifest:
    """Write each source document's likeliest counterparts, and return the manifest."""
    model_set = ModelSet.open(spark, [settings.model], [*settings.source, *settings.target])
    if settings.method == "js":
        require_mixtures(model_set.models[0], "--method js")
    files = [file for path in settings.gold if path != SAME_ID for file in find_files(spark, path)]
    gold_files = [read_pairs(file, *settings.source, *settings.target) for file in files]
    with job_output(spark, settings, "match") as draft, Cache() as cache:
        model = cache.share(spark, model_set.models[0])
        reading = Reading.of(settings)
        with draft.timing("read"):
            sides = [
                collection
                for inputs in (settings.source, settings.target)
                for collection in read_collections(spark, inputs, model, cache, reading).values()
            ]
        top = _RIVALS if settings.one_to_one else settings.top
        with draft.timing("match"):
            tiles: Tiles = csls_tiles
            if settings.method == "js":
                tiles = partial(_divergences, top)
                left, right = (
                    cache.keep(side.blocks.mapValues(partial(_mix, model, side.lang)))
                    for side in sides
                )
            else:
                space = cache.share(spark, model_set.space(settings.lexicon, sides, MATCHING))
                left, right = _placed(spark, space, sides, cache)
            rankings = best_answers(left, right, tiles, top)
            found = frame_of_batches(rankings.map(_rows), _CANDIDATES)
            if settings.one_to_one:
                found = _one_to_one(cache.keep(found), settings)
            matches = draft.write_frame("matches", found.select(*schemas.MATCHES.names))
        counts = {role: side.counts for role, side in zip(_ROLES, sides, strict=True)}
        matched = _count_matched(matches, sides[0], settings)
        gold = _in_documents_ids(gold_files, sides, settings.gold)
        if SAME_ID in settings.gold:
            gold += [(name, name) for name in sides[0].ids().intersection(sides[1].ids()).collect()]
        figures = _figures(matches, gold, matched, settings) if settings.gold else {}
        return draft.finish({"counts": counts | {"matched": matched}, "metrics": figures})


def _placed(
    spark: SparkSession, space: Broadcast[DocumentEmbedder], sides: list[Collection], cache: Cache
) -> list[RDD[tuple[int, ScoringBlock]]]:
    """Hubness is measured against the other side's first block, which is a fair sample."""
    vectors = [
        cache.keep(side.blocks.mapValues(partial(_embed, space, role, side.lang)))
        for role, side in zip(_ROLES, sides, strict=True)
    ]
    for each in vectors:
        each.count()  # with every core, before `first` uses one
    samples = [cache.share(spark, each.first()[1].content) for each in reversed(vectors)]
    placed = [
        cache.keep(each.mapValues(partial(_place, sample)))
        for each, sample in zip(vectors, samples, strict=True)
    ]
    for each, unplaced in zip(placed, vectors, strict=True):
        each.count()
        unplaced.unpersist()
    return placed


def _embed(
    space: Broadcast[DocumentEmbedder], role: str, lang: str, block: pa.RecordBatch
) -> ScoringBlock:
    vectors = Placed(role, space.value.embed(lang, block["words"]), {})
    return ScoringBlock(_identities(block, np.zeros(len(block))), vectors)


def _place(sample: Broadcast[Placed], block: ScoringBlock) -> ScoringBlock:
    samples: Mapping[str, Placed] = {sample.value.side: sample.value}
    return ScoringBlock(block.ids, place(block.content, samples))


def _mix(model: Broadcast[Encoder], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    """A target that says nothing has the mixture of the prior."""
    weights = encode_counts(model.value, lang, count_words(block["words"]))
    prior = require_mixtures(model.value, "--method js").prior_mixture
    return ScoringBlock(_identities(block, -jensen_shannon(weights, prior)), weights)


def _identities(block: pa.RecordBatch, unrelated_scores: np.ndarray) -> pa.StructArray:
    columns = [block["id"], block["title"], pa.array(unrelated_scores, pa.float64())]
    return pa.StructArray.from_arrays(columns, ["id", "title", "unrelated_score"])


def _divergences(top: int, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    roots = np.sqrt(right)
    for band in bands(len(left), len(right)):
        tile = jensen_shannon_tile(left[band], right, roots, top)
        tile[~left[band].any(axis=1)] = tile[:, ~right.any(axis=1)] = -np.inf
        yield tile


def _rows(ranked: tuple[pa.Array, Ranking]) -> pa.RecordBatch:
    rows, targets, ranks, scores = ranked[1].cells()
    sources = ranked[0].take(rows)
    named = [side.field(name) for name in ("id", "title") for side in (sources, targets)]
    columns = [*named[:2], ranks, np.float64(scores), *named[2:], pa.nulls(len(rows), pa.float64())]
    return pa.record_batch([*columns, sources.field("unrelated_score")], schema=_CANDIDATES)


def _one_to_one(matches: DataFrame, settings: MatchSettings) -> DataFrame:
    """A pair's lead is over the runner-up of its source or of its target, whichever is nearer.

    An unrelated target stands in for a runner-up that the source lacks. By divergence it is always
    a rival, since any two mixtures are somewhat alike.
    """
    leads = []
    for own in ("source_id", "target_id"):
        rivals = Window.partitionBy(own).orderBy(F.desc("score"))
        runner_up = F.lead("score").over(rivals)
        if own == "source_id":
            choose = F.greatest if settings.method == "js" else F.coalesce
            runner_up = choose(runner_up, F.col("unrelated_score"))
        lead = F.coalesce(F.col("score") - runner_up, F.lit(float("inf")))
        leads.append(F.when((F.row_number().over(rivals) == 1) & (lead > 0), lead).otherwise(0))
    judged = matches.withColumn("confidence", 1 - _EVEN_LEAD / (_EVEN_LEAD + F.least(*leads)))
    return judged.where(
        (F.col("confidence") > 0) & (F.col("confidence") >= settings.min_confidence)
    )


def _count_matched(matches: DataFrame, sources: Collection, settings: MatchSettings) -> int:
    matched = matches.where("rank = 1").count()
    total = sources.counts["documents"]
    if not matched and settings.one_to_one:
        raise InputError(
            f"No pair reaches --min-confidence {settings.min_confidence}. "
            "Lower it, or leave out --one-to-one to see the candidates."
        )
    if not matched:
        raise InputError("No source document has a word or topic in common with a target.")
    if matched < total and not settings.one_to_one:
        log.warning("%s source documents have nothing to be matched by", f"{total - matched:,}")
    return matched


def _in_documents_ids(
    gold_files: list[list[Pair]], sides: list[Collection], entries: Sequence[str]
) -> list[Pair]:
    """A file's first row is a header, whatever it says, if it names no document."""
    if not (typed := [pair for pairs in gold_files for pair in pairs]):
        return []
    sources = known_ids(sides[0].ids(), (source for source, _ in typed))
    targets = known_ids(sides[1].ids(), (target for _, target in typed))
    gold = []
    for first, *rest in gold_files:
        if rest and first[0] not in sources and first[1] not in targets:
            log.warning("the gold row %r, %r names no document, and is taken for a header", *first)
        else:
            gold.append(first)
        gold += rest
    check_answers_exist({target for _, target in gold}, targets, entries)
    return [(sources.get(source, source), targets.get(target, target)) for source, target in gold]


def _figures(
    matches: DataFrame, gold: list[tuple[str, str]], matched: int, settings: MatchSettings
) -> dict[str, float]:
    hits = list(hit_ranks(matches, "source_id", "target_id", gold, settings.gold).values())
    if settings.one_to_one:
        right = sum(map(len, hits))
        return {"precision": right / matched, "recall": right / len(hits)}
    return first_hit_figures(hits)


def summary(result: Manifest) -> str:
    counts = result["counts"]
    sides = document_counts({f"{role} documents": counts[role] for role in ("source", "target")})
    return counts_and_metrics(sides | {"sources matched": counts["matched"]}, result)
