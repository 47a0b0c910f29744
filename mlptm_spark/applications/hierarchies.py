"""The two ways from documents to a list of merges, and to how many of them to make."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession

from mlptm_spark.applications.collection import Collection
from mlptm_spark.applications.pairing import ScoringBlock, best_answers
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.settings.applications import ClusterSettings
from mlptm_spark.similarity import complete_linkage as paper
from mlptm_spark.similarity import linkage
from mlptm_spark.similarity.documents import DocumentEmbedder, encode_counts
from mlptm_spark.similarity.neighbours import Placed, csls, csls_tiles, place
from mlptm_spark.similarity.words import count_words
from mlptm_spark.storage.frames import Cache
from mlptm_spark.text.tokenizer import Tokenizer


class Stories(NamedTuple):
    """A block of documents, which are numbered on through all blocks and languages."""

    lang: str
    first: int
    block: pa.RecordBatch

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(self.first, self.first + len(self.block), dtype=np.int32)


def numbered_stories(spark: SparkSession, collections: Sequence[Collection]) -> RDD[Stories]:
    parts = []
    first = 0
    for collection in collections:
        firsts = {}
        for number, size in collection.sizes.items():
            firsts[number] = first
            first = first + size
        parts.append(collection.blocks.map(partial(_stories, collection.lang, firsts)))
    return spark.sparkContext.union(parts)


def by_neighbours(
    spark: SparkSession,
    stories: RDD[Stories],
    size: int,
    space: Broadcast[DocumentEmbedder],
    cache: Cache,
) -> tuple[np.ndarray, int]:
    """Tasks find each document's neighbours. The driver gets their graph, and a few probes."""
    vectors = cache.keep(stories.map(partial(_embed, space)))
    samples = cache.share(spark, _heads(vectors, linkage.SAMPLE))
    placed = cache.keep(vectors.map(partial(_place, samples)))
    blocks = placed.map(lambda numbered: numbered[1].content)
    heads = _heads(blocks, linkage.probe_count(size, len(samples.value)))
    vectors.unpersist()
    edges = []
    for numbers, ranking in best_answers(placed, placed, csls_tiles, linkage.EDGES).collect():
        rows, others, _, scores = ranking.cells()
        edges.append((np.asarray(numbers)[rows], np.asarray(others), scores))
    rows, neighbours, scores = map(np.concatenate, zip(*edges, strict=True))
    probes = _probes(blocks, cache.share(spark, heads), size)
    sides = blocks.map(partial(_rises, samples)).collect()
    languages, rises = map(np.concatenate, zip(*sides, strict=True))
    found = linkage.Neighbourhood(languages, (rows, neighbours, scores), probes, rises)
    return linkage.hierarchy(found)


def by_the_paper(
    stories: RDD[Stories], size: int, model: Encoder, settings: ClusterSettings
) -> tuple[np.ndarray, int]:
    if size > paper.MOST_DOCUMENTS:
        raise InputError(
            f"--method {settings.method} compares all pairs at once, and takes at most "
            f"{paper.MOST_DOCUMENTS:,} documents, not {size:,}. The method auto has no such limit."
        )
    parts = stories.collect()
    aspects = settings.method.split("+")
    langs = [part.lang for part in parts for _ in part.numbers]
    table = pa.concat_batches([part.block for part in parts])
    words = [text.split() for text in table["words"].to_pylist()]
    distances = np.zeros((size, size))
    if "names" in aspects:
        names = _names(model.tokenizer, langs, table, words, settings.names_column)
        distances = paper.name_distances(names)
        for number, own in enumerate(names):
            parts_of_names = set(" ".join(own).split())
            words[number] = [word for word in words[number] if word not in parts_of_names]
    if "topics" in aspects:
        texts = pa.array(map(" ".join, words))
        weights = np.vstack(
            [
                encode_counts(model, part.lang, count_words(texts.take(part.numbers)))
                for part in parts
            ]
        )
        weights[~weights.any(axis=1)] = require_mixtures(model, "--method topics").prior_mixture
        distances = np.maximum(distances, paper.topic_distances(weights))
    merges = paper.complete_linkage(distances)
    return merges, int(paper.silhouettes(distances, merges).argmax())


def _names(
    tokenizer: Tokenizer,
    langs: list[str],
    table: pa.RecordBatch,
    words: list[list[str]],
    column: str | None,
) -> list[list[str]]:
    if column:
        given = zip(langs, table["values"].to_pylist(), strict=True)
        return [[tokenizer.spelling(name, lang) for name in names] for lang, names in given]
    shared = paper.shared_names(tokenizer, langs, table["text"].to_pylist(), words)
    if not shared:
        raise InputError(
            "No capitalized word is shared by the languages. Give the names with --names-column."
        )
    return [[word for word in own if word in shared] for own in words]


def _stories(lang: str, firsts: Mapping[int, int], numbered: tuple[int, pa.RecordBatch]) -> Stories:
    return Stories(lang, firsts[numbered[0]], numbered[1])


def _embed(space: Broadcast[DocumentEmbedder], stories: Stories) -> Placed:
    """Names that the user gives are put at the text's start, where words count most."""
    texts = stories.block["words"]
    given = stories.block["values"]
    if len(given.flatten()):
        tokenizer = space.value.models[0].tokenizer
        names = (tokenizer.words(" ".join(own), stories.lang)[0] for own in given.to_pylist())
        joined = pc.binary_join_element_wise(pa.array(map(" ".join, names)), texts, " ")
        texts = pc.utf8_trim(joined, " ")
    # Roots keep a large event's loose links from drowning in its few near copies.
    vectors = space.value.embed(stories.lang, texts)
    return Placed(stories.lang, vectors, {}, stories.first, rooted=True)


def _heads(blocks: RDD[Placed], size: int) -> dict[str, Placed]:
    """Each language's first documents, which are a fair sample."""
    heads = blocks.map(lambda block: (block.side, block.head(size)))
    return dict(sorted(heads.reduceByKey(partial(min, key=attrgetter("first")), 1).collect()))


def _probes(blocks: RDD[Placed], heads: Broadcast[dict[str, Placed]], size: int) -> linkage.Probes:
    sizes = [len(head.rows) for head in heads.value.values()]
    scores = np.zeros((size, sum(sizes)), np.float32)
    documents = dict.fromkeys(heads.value, 0)
    for lang, numbers, found in blocks.map(partial(_probe, heads)).collect():
        scores[numbers] = found
        documents[lang] += len(numbers)
    numbers = np.concatenate([_numbers(head) for head in heads.value.values()])
    return linkage.Probes(
        numbers, np.repeat(np.divide([*documents.values()], sizes), sizes), scores
    )


def _probe(
    heads: Broadcast[dict[str, Placed]], block: Placed
) -> tuple[str, np.ndarray, np.ndarray]:
    scores = np.vstack([csls(head, block) for head in heads.value.values()])
    return block.side, _numbers(block), scores.T.astype(np.float16)


def _rises(samples: Broadcast[dict[str, Placed]], block: Placed) -> tuple[np.ndarray, np.ndarray]:
    fine = place(block, samples.value, linkage.FINE.neighbours).hubness
    rises = np.transpose([fine[lang] - block.hubness[lang] for lang in samples.value])
    return np.full(len(rises), list(samples.value).index(block.side)), rises


def _numbers(block: Placed) -> np.ndarray:
    return np.arange(len(block.rows), dtype=np.int32) + (block.first or 0)


def _place(samples: Broadcast[dict[str, Placed]], vectors: Placed) -> tuple[int, ScoringBlock]:
    numbers = _numbers(vectors)
    return int(numbers[0]), ScoringBlock(
        pa.array(numbers), place(vectors, samples.value, linkage.WIDE.neighbours)
    )
