"""`match --method auto`: each source's best targets by CSLS, without scoring all pairs.

A task compares a bundle of sources with a bundle of targets. It keeps each document's highest
cosines, and each source's best targets. The cosines of all tasks then give each document its
hubness toward each language of the other side, which makes the languages' scores comparable.

Targets propose sources too, but in just one bundle of each language. That tells their hubness well
enough for the other bundles' sources to choose their candidates by it.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.applications.bundles import (
    Bundle,
    NumberedBlock,
    bundle_languages,
    bundle_offsets,
    effort_per_bundle,
    embed_in_bundles,
    gathered,
    has_few_pairs,
    largest_share,
    number_documents,
)
from mlptm_spark.applications.collection import ReadCollection
from mlptm_spark.similarity.documents import DocumentEmbedder
from mlptm_spark.similarity.near_pairs import (
    HUBNESS_NEIGHBOURS,
    Effort,
    highest,
    highest_of_columns,
    hubness,
    near_pairs,
    proposed_pairs,
    ranked,
)
from mlptm_spark.similarity.ranking import top_k
from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.storage.frames import JobScope, frame_of_batches

_EFFORT = Effort(candidates=640, postings=240_000)  # chosen on documents of benchmarks/scale.py
_PAIRS = pa.schema(
    {"source": pa.int32(), "target": pa.int32(), "rank": pa.int32(), "score": pa.float64()}
)
_DOCUMENTS = pa.schema(
    {"number": pa.int32(), "lang": pa.string(), "id": pa.string(), "title": pa.string()}
)

Places = tuple[int, int]  # of a bundle of sources, and one of targets
# By the sources' language and the targets' bundle: half of each target's hubness toward some.
Penalties = dict[tuple[str, int], np.ndarray]


class _Shortlist(NamedTuple):
    """What a bundle of sources found in a bundle of targets."""

    place: int  # of the sources' bundle
    offset: int  # the first source's number
    target_lang: str
    target_offset: int
    highest: np.ndarray  # (sources, HUBNESS_NEIGHBOURS): cosines
    scores: np.ndarray  # (sources, kept): cosines, and later less half the target's hubness
    rows: np.ndarray  # (sources, kept): those targets, in their bundle


class _Comparison(NamedTuple):
    shortlist: _Shortlist
    source_lang: str
    highest_of_targets: np.ndarray  # (targets, HUBNESS_NEIGHBOURS): cosines


def csls_matches(
    spark: SparkSession,
    embedder: Broadcast[DocumentEmbedder],
    sides: Sequence[Sequence[ReadCollection]],
    top: int,
    all_pairs: bool,
    only_across: bool,
    scope: JobScope,
) -> DataFrame:
    """The columns `rank` and `score`, and the language, id and title of source and target.

    If `only_across`, a source gets no target of its own language.
    """
    least = 2 * top  # candidates
    blocks = [number_documents(side) for side in sides]
    offsets = [bundle_offsets(side, least) for side in sides]
    embed = partial(_embed, embedder)
    sources = targets = scope.persist(embed_in_bundles(blocks[0], offsets[0], embed))
    if sides[1] is not sides[0]:
        targets = scope.persist(embed_in_bundles(blocks[1], offsets[1], embed))
    # Now, or each bundle would be made by several tasks at once.
    (sources if targets is sources else sources + targets).count()
    sizes = [sum(each.counts["documents"] for each in side) for side in sides]
    share = max(map(largest_share, offsets, sizes))
    effort = effort_per_bundle(_EFFORT, share, all_pairs or has_few_pairs(*sizes))
    effort = effort._replace(candidates=max(effort.candidates, least))
    languages = list(map(bundle_languages, sides, offsets))
    bundle_sizes = [np.diff([*own, size]) for own, size in zip(offsets, sizes, strict=True)]
    pairs_of_places = {
        (source, target)
        for source, target in product(*(range(len(own)) for own in offsets))
        if not only_across or languages[0][source] != languages[1][target]
    }
    both_ways = pairs_of_places
    if effort.postings:
        both_ways = _compared_both_ways(pairs_of_places, languages[0], *bundle_sizes)
    comparisons = _chosen_pairs(sources, targets, both_ways).map(
        partial(_compare, effort, top, None)
    )
    if one_way := pairs_of_places - both_ways:
        comparisons = scope.persist(comparisons)
        # Of a language's bundles the first is the largest, so its estimate stays.
        estimates = dict(reversed(comparisons.map(_estimated_penalties).collect()))
        penalties = scope.broadcast(spark, estimates)
        rest = _chosen_pairs(sources, targets, one_way)
        comparisons += rest.map(partial(_compare, effort, top, penalties))
    shortlists = gathered(comparisons, len(offsets[1])).values().flatMap(_less_target_hubness)
    rows = gathered(shortlists, len(offsets[0])).values().map(partial(_best_pairs, top))
    pairs = frame_of_batches(rows, _PAIRS)
    for role, own in (("target", blocks[1]), ("source", blocks[0])):
        names = [role, *(f"{role}_{name}" for name in _DOCUMENTS.names[1:])]
        frames = (frame_of_batches(each.map(_document_rows), _DOCUMENTS) for each in own)
        pairs = pairs.join(reduce(DataFrame.union, frames).toDF(*names), role)
    return pairs.sortWithinPartitions("source", "rank").drop("source", "target")


def _embed(embedder: Broadcast[DocumentEmbedder], block: NumberedBlock) -> SparseVectors:
    return embedder.value.embed(block.lang, block.documents["words"])


def _chosen_pairs(
    sources: RDD[Bundle], targets: RDD[Bundle], places: set[Places]
) -> RDD[tuple[Bundle, Bundle]]:
    return sources.cartesian(targets).filter(lambda pair: (pair[0].place, pair[1].place) in places)


def _compared_both_ways(
    pairs: set[Places],
    source_languages: Sequence[str],
    source_sizes: np.ndarray,
    target_sizes: np.ndarray,
) -> set[Places]:
    """For each bundle of targets, one of each language's bundles of sources.

    Also those with too few sources to propose most of the targets.
    """
    first_of_language = set(map(source_languages.index, source_languages))
    return {
        (source, target)
        for source, target in pairs
        if source in first_of_language or 2 * source_sizes[source] < target_sizes[target]
    }


def _estimated_penalties(
    placed: tuple[int, tuple[int, _Comparison]],
) -> tuple[tuple[str, int], np.ndarray]:
    target_place, (_, comparison) = placed
    return (comparison.source_lang, target_place), hubness(comparison.highest_of_targets) / 2


def _compare(
    effort: Effort, top: int, penalties: Broadcast[Penalties] | None, bundles: tuple[Bundle, Bundle]
) -> tuple[int, tuple[int, _Comparison]]:
    """The targets' hubness toward some of the sources stands in for that toward all."""
    sources, targets = bundles
    if penalties is None:
        pairs = near_pairs(sources.vectors, targets.vectors, effort, by_csls=True)
    else:
        known = penalties.value[sources.lang, targets.place]
        pairs = proposed_pairs(sources.vectors, targets.vectors, known, effort)
    of_targets = highest_of_columns(pairs)
    halves = hubness(of_targets) / 2 if penalties is None else known
    scores = pairs.data - halves[pairs.indices]
    best = ranked(pairs, scores, min(max(top, HUBNESS_NEIGHBOURS), len(targets.vectors)))
    places = (sources.place, sources.offset, targets.lang, targets.offset)
    shortlist = _Shortlist(*places, highest(pairs), *best)
    return targets.place, (sources.place, _Comparison(shortlist, sources.lang, of_targets))


def _less_target_hubness(
    comparisons: list[_Comparison],
) -> Iterator[tuple[int, tuple[int, _Shortlist]]]:
    """For one bundle of targets."""
    for lang in {each.source_lang for each in comparisons}:
        own = [each for each in comparisons if each.source_lang == lang]
        halves = hubness(np.hstack([each.highest_of_targets for each in own])) / 2
        for shortlist, _, _ in own:
            lowered = shortlist._replace(scores=shortlist.scores - halves[shortlist.rows])
            yield shortlist.place, (shortlist.target_offset, lowered)


def _best_pairs(top: int, shortlists: list[_Shortlist]) -> pa.RecordBatch:
    """For one bundle of sources, as rows of `_PAIRS`."""
    halves = {
        lang: hubness(np.hstack([x.highest for x in shortlists if x.target_lang == lang])) / 2
        for lang in {each.target_lang for each in shortlists}
    }
    tile = np.hstack([each.scores - halves[each.target_lang][:, None] for each in shortlists])
    scores, columns = top_k(tile, top)
    numbers = np.hstack([each.rows + each.target_offset for each in shortlists])
    sources, ranks = np.nonzero(scores > -np.inf)
    targets = numbers[sources, columns[sources, ranks]]
    found = [sources + shortlists[0].offset, targets, ranks + 1, scores[sources, ranks]]
    return pa.record_batch(found, _PAIRS.names).cast(_PAIRS)


def _document_rows(block: NumberedBlock) -> pa.RecordBatch:
    languages = pa.repeat(block.lang, len(block.documents))
    columns = [block.numbers, languages, block.documents["id"], block.documents["title"]]
    return pa.record_batch(columns, schema=_DOCUMENTS)
