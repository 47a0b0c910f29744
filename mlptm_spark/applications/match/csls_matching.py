"""`match --method auto`: each source's best targets by CSLS, without scoring all pairs.

A task compares a bundle of sources with a bundle of targets. It keeps each document's highest
cosines, and each source's best targets. The cosines of all tasks then give each document its
hubness toward each language of the other side, which makes the languages' scores comparable.

Targets propose sources too, but in just one bundle of each language. That tells their hubness well
enough for the other bundles' sources to choose their candidates by it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.block_ranking import gathered
from mlptm_spark.applications.common.bundles import (
    Bundle,
    NumberedBlock,
    bundle_languages,
    bundle_offsets,
    effort_per_bundle,
    embed_in_bundles,
    has_few_pairs,
    largest_share,
    number_documents,
)
from mlptm_spark.applications.common.collection import Collection
from mlptm_spark.applications.common.embedding import DocumentEmbedder
from mlptm_spark.engine.batches import Batches, regrouped, with_columns
from mlptm_spark.engine.runner import Dataset, Shared, union
from mlptm_spark.vectors.near_pairs import (
    HUBNESS_NEIGHBOURS,
    Effort,
    highest,
    highest_of_columns,
    hubness,
    near_pairs,
    proposed_pairs,
    ranked,
)
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.sparse_vectors import SparseVectors

_EFFORT = Effort(candidates=640, postings=240_000)  # chosen on documents of benchmarks/scale.py
_PAIRS = pa.schema(
    {"source": pa.int32(), "target": pa.int32(), "rank": pa.int32(), "score": pa.float64()}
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
    embedder: Shared[DocumentEmbedder],
    sides: Sequence[Sequence[Collection]],
    top: int,
    all_pairs: bool,
    only_across: bool,
) -> Batches:
    """The columns `rank` and `score`, and the language, id and title of source and target.

    If `only_across`, a source gets no target of its own language.
    """
    runner = sides[0][0].blocks.runner
    least = 2 * top  # candidates
    blocks = [number_documents(side) for side in sides]
    offsets = [bundle_offsets(side, least) for side in sides]
    embed = partial(_embed, embedder)
    sources = targets = embed_in_bundles(blocks[0], offsets[0], embed).keep()
    if sides[1] is not sides[0]:
        targets = embed_in_bundles(blocks[1], offsets[1], embed).keep()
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
        comparisons = comparisons.keep()
        # Of a language's bundles the first is the largest, so its estimate stays.
        estimates = dict(reversed(comparisons.map(_estimated_penalties).collect()))
        penalties = runner.share(estimates)
        rest = _chosen_pairs(sources, targets, one_way)
        comparisons = comparisons.union(rest.map(partial(_compare, effort, top, penalties)))
    shortlists = gathered(comparisons, len(offsets[1])).flat_map(_less_target_hubness)
    pairs = gathered(shortlists, len(offsets[0])).map(partial(_best_pairs, top))
    pairs = _named(pairs, _PAIRS, "target", blocks[1], offsets[1])
    pairs = _named(pairs, pa.schema([*_PAIRS, *_names("target")]), "source", blocks[0], offsets[0])
    return pairs.map(lambda own: own.sort_by([("source", "ascending"), ("rank", "ascending")]))


def _names(role: str) -> pa.Schema:
    return pa.schema([(f"{role}_{name}", pa.string()) for name in ("lang", "id", "title")])


def _named(
    pairs: Batches,
    schema: pa.Schema,
    role: str,
    blocks: Sequence[Dataset[NumberedBlock]],
    offsets: Sequence[int],
) -> Batches:
    """With the `_names` of the documents whose numbers are in the column `role`."""
    names = _names(role)
    documents = pa.schema([schema.field(role), *names])

    def rows(block: NumberedBlock) -> pa.RecordBatch:
        own = block.documents.select(["id", "title"])
        return pa.record_batch(
            [block.numbers, pa.repeat(block.lang, len(own)), *own.columns], schema=documents
        )

    def bundle_of(batch: pa.RecordBatch) -> np.ndarray:
        return np.asarray(np.searchsorted(offsets, batch[role], "right") - 1)

    def join(both: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
        found = both[1].take(pc.index_in(both[0][role], both[1][role]))
        return with_columns(both[0], **{name: found[name] for name in names.names})

    by_bundle = regrouped(union(blocks).map(rows), documents, bundle_of, len(offsets))
    return regrouped(pairs, schema, bundle_of, len(offsets)).zip(by_bundle).map(join)


def _embed(embedder: Shared[DocumentEmbedder], block: NumberedBlock) -> SparseVectors:
    return embedder.value.embed(block.lang, block.documents["words"])


def _chosen_pairs(
    sources: Dataset[Bundle], targets: Dataset[Bundle], places: set[Places]
) -> Dataset[tuple[Bundle, Bundle]]:
    return sources.pairs(targets).flat_map(lambda x: [x] * ((x[0].place, x[1].place) in places))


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
    effort: Effort, top: int, penalties: Shared[Penalties] | None, bundles: tuple[Bundle, Bundle]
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
    placed: tuple[int, list[_Comparison]],
) -> Iterator[tuple[int, tuple[int, _Shortlist]]]:
    """For one bundle of targets."""
    comparisons = placed[1]
    for lang in {each.source_lang for each in comparisons}:
        own = [each for each in comparisons if each.source_lang == lang]
        halves = hubness(np.hstack([each.highest_of_targets for each in own])) / 2
        for shortlist, _, _ in own:
            lowered = shortlist._replace(scores=shortlist.scores - halves[shortlist.rows])
            yield shortlist.place, (shortlist.target_offset, lowered)


def _best_pairs(top: int, placed: tuple[int, list[_Shortlist]]) -> pa.RecordBatch:
    """For one bundle of sources, as rows of `_PAIRS`."""
    shortlists = placed[1]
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
