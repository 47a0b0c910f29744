"""The two ways in which `cluster` builds a dendrogram.

Both return the merges, as `similarity.linkage` describes them, and how many to make for the best
silhouette.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession

from mlptm_spark.applications.block_ranking import ScoringBlock, collect_pairs, rank_blocks
from mlptm_spark.applications.collection import ReadCollection
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.similarity import complete_linkage, linkage
from mlptm_spark.similarity.documents import DocumentEmbedder, encode_counts
from mlptm_spark.similarity.neighbours import CslsVectors, csls, csls_tiles, with_hubness
from mlptm_spark.similarity.words import count_words
from mlptm_spark.storage.frames import JobScope
from mlptm_spark.text.tokenizer import Tokenizer

Subsets = dict[str, CslsVectors]  # by language


class NumberedBlock(NamedTuple):
    """A block of documents. They are numbered consecutively through all blocks and languages."""

    lang: str
    offset: int  # the first document's number
    documents: pa.RecordBatch

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(self.offset, self.offset + len(self.documents), dtype=np.int32)


def number_documents(
    spark: SparkSession, collections: Sequence[ReadCollection]
) -> RDD[NumberedBlock]:
    parts = []
    offset = 0
    for collection in collections:
        offsets = {}
        for number, size in collection.sizes.items():
            offsets[number] = offset
            offset += size
        parts.append(collection.blocks.map(partial(_with_offset, collection.lang, offsets)))
    return spark.sparkContext.union(parts)


def by_average_linkage(
    spark: SparkSession,
    blocks: RDD[NumberedBlock],
    size: int,
    embedder: Broadcast[DocumentEmbedder],
    scope: JobScope,
) -> tuple[np.ndarray, int]:
    """`--method auto`, for `size` documents.

    Tasks embed the documents, measure their hubness and find their nearest neighbours. The driver
    collects those edges and every document's scores against a sample, and does the linkage.
    """
    vectors = scope.persist(blocks.map(partial(_embed, embedder)))
    hubness_samples = scope.broadcast(spark, _samples(vectors, linkage.HUBNESS_SAMPLE))
    scoring = scope.persist(vectors.map(partial(_scoring_block, hubness_samples)))
    measured = scoring.map(lambda numbered: numbered[1].content)
    samples = _samples(measured, linkage.silhouette_sample_size(size, len(hubness_samples.value)))
    vectors.unpersist()

    edges = collect_pairs(rank_blocks(scoring, scoring, csls_tiles, linkage.EDGES_PER_DOCUMENT))
    sample = _silhouette_sample(measured, scope.broadcast(spark, samples), size)
    by_block = measured.map(partial(_hubness_gaps, hubness_samples)).collect()
    languages, gaps = map(np.concatenate, zip(*by_block, strict=True))
    return linkage.choose_dendrogram(linkage.NeighbourScores(languages, edges, sample, gaps))


def by_complete_linkage(
    blocks: RDD[NumberedBlock], size: int, model: Encoder, method: str, names_given: bool
) -> tuple[np.ndarray, int]:
    """The paper's methods `topics`, `names` and `topics+names`, wholly on the driver."""
    if size > complete_linkage.MAX_DOCUMENTS:
        raise InputError(
            f"--method {method} compares all pairs at once, and takes at most "
            f"{complete_linkage.MAX_DOCUMENTS:,} documents, not {size:,}. "
            "The method auto has no such limit."
        )
    parts = blocks.collect()
    langs = [part.lang for part in parts for _ in part.numbers]
    table = pa.concat_batches([part.documents for part in parts])
    words = [text.split() for text in table["words"].to_pylist()]
    distances = np.zeros((size, size))
    if "names" in method:
        names = _names(model.tokenizer, langs, table, words, names_given)
        distances = complete_linkage.name_distances(names)
        for number, own in enumerate(names):  # as in the paper, topics see no names
            parts_of_names = set(" ".join(own).split())
            words[number] = [word for word in words[number] if word not in parts_of_names]
    if "topics" in method:
        texts = pa.array(map(" ".join, words))
        counts = ((part.lang, count_words(texts.take(part.numbers))) for part in parts)
        mixtures = np.vstack([encode_counts(model, lang, own) for lang, own in counts])
        mixtures[~mixtures.any(axis=1)] = require_mixtures(model, "--method topics").prior_mixture
        distances = np.maximum(distances, complete_linkage.topic_distances(mixtures))
    merges = complete_linkage.complete_linkage(distances)
    return merges, int(complete_linkage.silhouettes(distances, merges).argmax())


def _names(
    tokenizer: Tokenizer,
    langs: list[str],
    table: pa.RecordBatch,
    words: list[list[str]],
    names_given: bool,
) -> list[list[str]]:
    """Each document's names: those of --names-column, or else its shared capitalized words."""
    if names_given:
        given = zip(langs, table["values"].to_pylist(), strict=True)
        return [[tokenizer.spelling(name, lang) for name in names] for lang, names in given]
    shared = complete_linkage.shared_names(tokenizer, langs, table["text"].to_pylist(), words)
    if not shared:
        raise InputError(
            "No capitalized word is shared by the languages. Give the names with --names-column."
        )
    return [[word for word in own if word in shared] for own in words]


def _with_offset(
    lang: str, offsets: Mapping[int, int], numbered: tuple[int, pa.RecordBatch]
) -> NumberedBlock:
    return NumberedBlock(lang, offsets[numbered[0]], numbered[1])


def _embed(embedder: Broadcast[DocumentEmbedder], block: NumberedBlock) -> CslsVectors:
    """Names that the user gives are put at the text's start, where words count most."""
    texts = block.documents["words"]
    given = block.documents["values"]
    if len(given.flatten()):
        tokenizer = embedder.value.models[0].tokenizer
        names = (tokenizer.tokenize(" ".join(own), block.lang)[0] for own in given.to_pylist())
        joined = pc.binary_join_element_wise(pa.array(map(" ".join, names)), texts, " ")
        texts = pc.utf8_trim(joined, " ")
    vectors = embedder.value.embed(block.lang, texts)
    # With plain cosines, a large event's few near copies would outweigh its many loose links.
    return CslsVectors(block.lang, vectors, {}, block.offset, sqrt_cosine=True)


def _samples(blocks: RDD[CslsVectors], size: int) -> Subsets:
    """Up to `size` documents from each language's first block, whose order is random."""
    heads = blocks.map(lambda block: (block.collection, block.head(size)))
    return dict(sorted(heads.reduceByKey(partial(min, key=attrgetter("offset")), 1).collect()))


def _scoring_block(samples: Broadcast[Subsets], block: CslsVectors) -> tuple[int, ScoringBlock]:
    """The block with its coarse hubness, keyed by its offset, as `rank_blocks` takes it."""
    numbers = _numbers(block)
    measured = with_hubness(block, samples.value, linkage.COARSE.neighbours)
    return int(numbers[0]), ScoringBlock(pa.array(numbers), measured)


def _silhouette_sample(
    blocks: RDD[CslsVectors], samples: Broadcast[Subsets], size: int
) -> linkage.SilhouetteSample:
    """Score all `size` documents against the sampled ones, and collect the scores."""
    sizes = [len(sample.vectors) for sample in samples.value.values()]
    scores = np.zeros((size, sum(sizes)), np.float32)
    documents = dict.fromkeys(samples.value, 0)
    for lang, numbers, block_scores in blocks.map(partial(_sample_scores, samples)).collect():
        scores[numbers] = block_scores
        documents[lang] += len(numbers)
    sampled = np.concatenate([_numbers(sample) for sample in samples.value.values()])
    weights = np.repeat(np.divide([*documents.values()], sizes), sizes)
    return linkage.SilhouetteSample(sampled, weights, scores)


def _sample_scores(
    samples: Broadcast[Subsets], block: CslsVectors
) -> tuple[str, np.ndarray, np.ndarray]:
    """The block's language, numbers and (documents, sample) scores, as float16 to send less."""
    scores = np.vstack([csls(sample, block) for sample in samples.value.values()])
    return block.collection, _numbers(block), scores.T.astype(np.float16)


def _hubness_gaps(samples: Broadcast[Subsets], block: CslsVectors) -> tuple[np.ndarray, np.ndarray]:
    """The block's part of `NeighbourScores.languages` and of `NeighbourScores.hubness_gaps`."""
    fine = with_hubness(block, samples.value, linkage.FINE.neighbours).hubness
    gaps = np.transpose([fine[lang] - block.hubness[lang] for lang in samples.value])
    return np.full(len(gaps), list(samples.value).index(block.collection)), gaps


def _numbers(block: CslsVectors) -> np.ndarray:
    return np.arange(len(block.vectors), dtype=np.int32) + (block.offset or 0)
