"""For scale.py: the exact answers that `match` stands in for, and its recall of them.

The exact answer ranks all targets by CSLS, with each target's hubness toward all sources. That
would take all pairs. But a hubness toward some sources is a lower bound, which bounds a score from
above. So only the targets that their bound does not rule out are scored against all sources.
"""

import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from data_files import LANGUAGES

from mlptm_spark.applications.common.embedding import (
    IDF_PRIOR_DOCUMENTS,
    MATCHING,
    DocumentEmbedder,
)
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.vectors.near_pairs import Effort, highest, proposed_pairs
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products
from mlptm_spark.vectors.words import WordFrequencies, count_words

SOURCES = 1000  # that are sampled to measure the recall
CANDIDATES = 200  # targets of each, with the highest bounds
TOP = 10
_BLOCKS_PER_PART = 24  # row groups
_BOUNDING = Effort(candidates=30, postings=15_000)

Side = tuple[np.ndarray, list[SparseVectors]]  # ids, and vectors in parts
_threads = ThreadPoolExecutor(os.cpu_count())


def vectors(model: Path, lexicon: Path, pattern: Path) -> list[Side]:
    """Whole collections in one process, which the jobs never do."""
    model_set = ModelSet.open(None, [str(model)], LANGUAGES)
    tokenizer = replace(model_set.models[0].tokenizer, keeps_numbers=True)
    blocks: dict[str, list[pa.Array]] = {}
    frequencies = {}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        for lang in LANGUAGES:
            file = f"{pattern}.{lang}.parquet"
            groups = range(pq.ParquetFile(file).num_row_groups)
            read = processes.map(partial(_read, tokenizer, lang, file), groups)
            blocks[lang] = []
            frequencies[lang] = model_set.frequencies(lang, "doc_count").scaled_to(
                IDF_PRIOR_DOCUMENTS
            )
            for words, own_frequencies in read:
                blocks[lang].append(words)
                frequencies[lang] += own_frequencies
    translations = model_set.translations([str(lexicon)], set(LANGUAGES), narrow=True)
    embedder = DocumentEmbedder(model_set.models, frequencies, translations, MATCHING)
    sides = []
    for lang in LANGUAGES:
        texts = blocks.pop(lang)
        parts = []
        while texts:
            own = map(pa.concat_arrays, _in_fours(texts[:_BLOCKS_PER_PART]))
            del texts[:_BLOCKS_PER_PART]
            embedded = _threads.map(partial(embedder.embed, lang), own)
            parts.append(SparseVectors.vstack(list(embedded)))
            pa.default_memory_pool().release_unused()
        ids = pq.read_table(f"{pattern}.{lang}.parquet", columns=["id"])["id"]
        sides.append((np.array(ids.cast(pa.string()).to_pylist()), parts))
    return sides


def _in_fours(blocks: list[pa.Array]) -> list[list[pa.Array]]:
    """Part of the work follows a block's distinct words, so larger blocks are quicker."""
    return [blocks[first : first + 4] for first in range(0, len(blocks), 4)]


def _read(
    tokenizer: Tokenizer, lang: str, file: str, row_group: int
) -> tuple[pa.Array, WordFrequencies]:
    texts = pq.ParquetFile(file).read_row_group(row_group)["text"].combine_chunks()
    words = tokenizer.tokenize_batch(texts, lang).words
    return words, WordFrequencies.of_documents(count_words(words))


def match_recall(model: Path, lexicon: Path, folder: Path) -> dict[str, float]:
    """`proven` is the share of sources for which no target beyond the candidates can be better."""
    matches = pq.read_table(folder / "match/matches", columns=["source_id", "target_id", "rank"])
    (source_ids, sources), (target_ids, targets) = vectors(model, lexicon, folder / "pairs")
    sample = sources[0].take(slice(SOURCES))  # documents are in random order
    cosines, rows, halves = _candidates(sample, sources[0], targets)
    ruled_out = (cosines - halves[rows]).min(axis=1)
    chosen = np.unique(rows)
    halves[chosen] = np.maximum(halves[chosen], _hubness(targets, chosen, sources, False) / 2)
    is_exact = np.zeros(len(halves), bool)
    while True:
        scores, places = top_k(cosines - halves[rows], TOP + 2)
        best = np.take_along_axis(rows, places, 1)
        if is_exact[best[:, :TOP]].all():
            break
        chosen = np.unique(best[~is_exact[best]])
        halves[chosen] = _hubness(targets, chosen, sources, True) / 2
        is_exact[chosen] = True

    is_sampled = pc.field("source_id").isin(pa.array(source_ids[: len(sample)]))
    found: dict[str, list[str]] = {}
    for row in matches.filter(is_sampled).sort_by("rank").to_pylist():
        found.setdefault(row["source_id"], []).append(row["target_id"])
    answers = list(zip(source_ids, target_ids[best[:, :TOP]], strict=False))
    return {
        "recall_at_1": float(np.mean([found[x][0] == exact[0] for x, exact in answers])),
        "recall_at_10": float(np.mean([np.isin(exact, found[x]) for x, exact in answers])),
        "proven": float(np.mean(scores[:, TOP - 1] >= ruled_out)),
    }


def _candidates(
    sample: SparseVectors, some_sources: SparseVectors, targets: list[SparseVectors]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cosines and rows of the sample's candidates, and half of every target's bound."""

    def of_part(part: SparseVectors, first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        bounds = _highest(part, False, some_sources).mean(axis=1) / 2
        tops = (top_k(tile - bounds, CANDIDATES) for _, tile in dot_products(sample, part))
        scores, rows = map(np.vstack, zip(*tops, strict=True))
        return bounds, scores, rows + first

    firsts = np.cumsum([0, *map(len, targets)])
    by_part = _threads.map(of_part, targets, firsts)
    halves, scores, numbers = map(np.hstack, zip(*by_part, strict=True))
    best, places = top_k(scores, CANDIDATES)
    rows = np.take_along_axis(numbers, places, 1)
    return best + halves[rows], rows, halves


def _hubness(
    targets: list[SparseVectors], rows: np.ndarray, sources: list[SparseVectors], is_exact: bool
) -> np.ndarray:
    """Of the targets with these rows, which are in order."""
    starts = np.cumsum([0, *map(len, targets)])
    chosen = SparseVectors.vstack(
        [
            part.take(rows[(rows >= start) & (rows < start + len(part))] - start)
            for part, start in zip(targets, starts, strict=False)
        ]
    )
    by_part = _threads.map(partial(_highest, chosen, is_exact), sources)
    return np.asarray(top_k(np.hstack(list(by_part)), 10)[0].mean(axis=1))


def _highest(targets: SparseVectors, is_exact: bool, sources: SparseVectors) -> np.ndarray:
    if is_exact:
        return np.vstack([top_k(tile, 10)[0] for _, tile in dot_products(targets, sources)])
    return highest(proposed_pairs(targets, sources, np.zeros(len(sources)), _BOUNDING))
