"""For scale.py: the exact answers that `match` and `cluster` stand in for, and their recall."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from data_files import LANGUAGES
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import vstack
from scipy.spatial.distance import squareform

from mlptm_spark import ClusterSettings, cluster
from mlptm_spark.applications.collection import read_collections
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.cli.session import session
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.similarity.documents import CLUSTERING, MATCHING, FeatureWeights
from mlptm_spark.similarity.ranking import top_k
from mlptm_spark.similarity.sparse_vectors import SparseVectors, dot_products
from mlptm_spark.storage.frames import JobScope

SOURCES = 100  # that are sampled to measure the recall
CANDIDATES = 100  # nearest by cosine, which CSLS ranks again
TOP = 10

Side = tuple[np.ndarray, SparseVectors]  # ids and vectors


def vectors(
    model: Path, lexicon: Path, pattern: Path, feature_weights: FeatureWeights
) -> list[Side]:
    """Whole collections in one process, which the jobs never do."""
    with session() as spark, JobScope() as scope:
        model_set = ModelSet.open(spark, [str(model)], LANGUAGES)
        inputs = {lang: [f"{pattern}.{lang}.parquet"] for lang in LANGUAGES}
        collections = read_collections(
            spark, inputs, scope.broadcast(spark, model_set.models[0]), scope, ReadOptions()
        )
        embedder = model_set.embedder([str(lexicon)], list(collections.values()), feature_weights)
        sides = []
        for lang in LANGUAGES:
            blocks = collections[lang].blocks.values().collect()
            ids = np.concatenate([block["id"].to_pylist() for block in blocks])
            sides.append((ids, stacked([embedder.embed(lang, block["words"]) for block in blocks])))
        return sides


def stacked(parts: list[SparseVectors]) -> SparseVectors:
    names = pa.concat_arrays([part.columns for part in parts]).unique()
    return SparseVectors(names, vstack([part.reindexed(names) for part in parts], format="csr"))


def cosines(left: SparseVectors, right: SparseVectors) -> np.ndarray:
    return np.vstack([tile for _, tile in dot_products(left, right)])


def match_recall(model: Path, lexicon: Path, folder: Path) -> dict[str, float]:
    """Here a target's hubness is measured against every source, not a block of them."""
    (source_ids, sources), (target_ids, targets) = vectors(
        model, lexicon, folder / "pairs", MATCHING
    )
    sampled = np.linspace(0, len(sources) - 1, SOURCES).astype(int)
    similarities, candidates = top_k(cosines(sources.take(sampled), targets), CANDIDATES)
    tiles = dot_products(targets.take(candidates.ravel()), sources)
    hubness = np.concatenate([top_k(tile, 10)[0].mean(axis=1) for _, tile in tiles])
    order = np.argsort(hubness.reshape(similarities.shape) / 2 - similarities)[:, :TOP]
    matches = pq.read_table(folder / "match/matches").sort_by("rank")
    at_1 = []
    at_10 = []
    for name, exact in zip(
        source_ids[sampled], np.take_along_axis(candidates, order, 1), strict=True
    ):
        found = matches.filter(pc.field("source_id") == name)["target_id"].to_pylist()
        at_1.append(found[0] == target_ids[exact[0]])
        at_10.append(np.isin(target_ids[exact], found).mean())
    return {"recall_at_1": float(np.mean(at_1)), "recall_at_10": float(np.mean(at_10))}


def cluster_recall(model: Path, lexicon: Path, folder: Path) -> dict[str, float]:
    """Of the pairs that scipy's average linkage on all scores joins, at as many clusters."""
    inputs = {lang: [str(folder / f"few.{lang}.parquet")] for lang in LANGUAGES}
    options: dict[str, Any] = {"model": model, "lexicon": lexicon, "output": folder / "few"}
    with session() as spark:
        cluster(spark, ClusterSettings(input=inputs, overwrite=True, **options))
    rows = pq.read_table(folder / "few/clusters").to_pylist()
    cluster_of = {(row["lang"], row["id"]): row["cluster"] for row in rows}
    sides = vectors(model, lexicon, folder / "few", CLUSTERING)
    keys = [(lang, name) for lang, (ids, _) in zip(LANGUAGES, sides, strict=True) for name in ids]
    everything = stacked([embedded for _, embedded in sides])
    french = np.array([lang == "fr" for lang, _ in keys])
    similarities = np.sqrt(cosines(everything, everything))
    np.fill_diagonal(similarities, 0)
    hubness = np.zeros_like(similarities)
    for in_language in (french, ~french):
        nearest, _ = top_k(similarities[:, in_language], in_language.sum() // 5)
        hubness[:, in_language] = nearest.mean(axis=1, keepdims=True)
    distances = 2 - similarities + (hubness + hubness.T) / 2
    tree = linkage(squareform(distances, checks=False), "average")
    clusters = np.array([cluster_of[key] for key in keys])
    ours = pairs_joined(clusters)
    exact = pairs_joined(cut_tree(tree, clusters.max() + 1)[:, 0])
    both = (ours & exact).sum()
    return {"recall": float(both / exact.sum()), "precision": float(both / ours.sum())}


def pairs_joined(clusters: np.ndarray) -> np.ndarray:
    """For each pair of documents, once, whether they share a cluster."""
    return np.asarray(np.triu(clusters[:, None] == clusters, 1))
