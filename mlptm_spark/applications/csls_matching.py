"""`match --method auto`: each source's best targets by CSLS, without scoring all pairs.

A task compares a bundle of sources with a bundle of targets. It keeps each document's highest
cosines, and each source's best targets. The cosines of all tasks then give each document its
hubness toward each language of the other side, which makes the languages' scores comparable.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame

from mlptm_spark.applications.bundles import (
    Bundle,
    NumberedBlock,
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
    hubness,
    near_pairs,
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
    sources, targets = (
        scope.persist(embed_in_bundles(*each, partial(_embed, embedder)))
        for each in zip(blocks, offsets, strict=True)
    )
    sources.union(targets).count()  # or each bundle would be made by several tasks at once
    sizes = [sum(each.counts["documents"] for each in side) for side in sides]
    share = max(map(largest_share, offsets, sizes))
    effort = effort_per_bundle(_EFFORT, share, all_pairs or has_few_pairs(*sizes))
    effort = effort._replace(candidates=max(effort.candidates, least))
    compared = sources.cartesian(targets)
    if only_across:
        compared = compared.filter(lambda pair: pair[0].lang != pair[1].lang)
    comparisons = compared.map(partial(_compare, effort, top))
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


def _compare(
    effort: Effort, top: int, bundles: tuple[Bundle, Bundle]
) -> tuple[int, tuple[int, _Comparison]]:
    """The targets' hubness toward these sources stands in for that toward all."""
    sources, targets = bundles
    pairs = near_pairs(sources.vectors, targets.vectors, effort, by_csls=True)
    of_targets = highest(pairs.T.tocsr())
    scores = pairs.data - hubness(of_targets)[pairs.indices] / 2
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
