"""For scale.py: the exact answers that `match` and `cluster` stand in for, and their recall."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import LANGUAGES
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import vstack
from scipy.spatial.distance import squareform

from mlptm_spark import ClusterSettings, cluster
from mlptm_spark.applications.collection import read_collections
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.cli.session import session
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.similarity.documents import CLUSTERING, MATCHING, FeatureWeights
from mlptm_spark.similarity.ranking import best
from mlptm_spark.similarity.sparse_vectors import SparseVectors, products
from mlptm_spark.storage.frames import Cache

SOURCES, CANDIDATES, TOP = 100, 100, 10

Side = tuple[np.ndarray, SparseVectors]  # ids and vectors


def vectors(
    model: Path, lexicon: Path, pattern: Path, feature_weights: FeatureWeights
) -> list[Side]:
    """Whole collections in one process, which the jobs never do."""
    with session() as spark, Cache() as cache:
        model_set = ModelSet.open(spark, [str(model)], LANGUAGES)
        inputs = {lang: [f"{pattern}.{lang}.parquet"] for lang in LANGUAGES}
        read = read_collections(
            spark, inputs, cache.share(spark, model_set.models[0]), cache, Reading()
        )
        space, sides = model_set.space([str(lexicon)], list(read.values()), feature_weights), []
        for lang in LANGUAGES:
            blocks = read[lang].blocks.values().collect()
            ids = np.concatenate([block["id"].to_pylist() for block in blocks])
            sides.append((ids, stacked([space.embed(lang, block["words"]) for block in blocks])))
        return sides


def stacked(parts: list[SparseVectors]) -> SparseVectors:
    names = pa.concat_arrays([part.columns for part in parts]).unique()
    return SparseVectors(names, vstack([part.over(names) for part in parts], format="csr"))


def cosines(left: SparseVectors, right: SparseVectors) -> np.ndarray:
    return np.vstack([tile for _, tile in products(left, right)])


def match_recall(model: Path, lexicon: Path, folder: Path) -> dict[str, float]:
    """Here a target's hubness is measured against every source, not a block of them."""
    (source_ids, sources), (target_ids, targets) = vectors(
        model, lexicon, folder / "pairs", MATCHING
    )
    asked = np.linspace(0, len(sources) - 1, SOURCES).astype(int)
    near, candidates = best(cosines(sources.take(asked), targets), CANDIDATES)
    tiles = products(targets.take(candidates.ravel()), sources)
    hubness = np.concatenate([best(tile, 10)[0].mean(axis=1) for _, tile in tiles])
    order = np.argsort(hubness.reshape(near.shape) / 2 - near)[:, :TOP]
    matches, first, ten = pq.read_table(folder / "match/matches").sort_by("rank"), [], []
    for name, exact in zip(
        source_ids[asked], np.take_along_axis(candidates, order, 1), strict=True
    ):
        found = matches.filter(pc.field("source_id") == name)["target_id"].to_pylist()
        first.append(found[0] == target_ids[exact[0]])
        ten.append(np.isin(target_ids[exact], found).mean())
    return {"recall_at_1": float(np.mean(first)), "recall_at_10": float(np.mean(ten))}


def cluster_recall(model: Path, lexicon: Path, folder: Path) -> dict[str, float]:
    """Of the pairs that scipy's average linkage on all scores joins, at as many clusters."""
    inputs = {lang: [str(folder / f"few.{lang}.parquet")] for lang in LANGUAGES}
    options: dict[str, Any] = {"model": model, "lexicon": lexicon, "output": folder / "few"}
    with session() as spark:
        cluster(spark, ClusterSettings(input=inputs, overwrite=True, **options))
    rows = pq.read_table(folder / "few/clusters").to_pylist()
    said = {(row["lang"], row["id"]): row["cluster"] for row in rows}
    sides = vectors(model, lexicon, folder / "few", CLUSTERING)
    keys = [(x, name) for x, (ids, _) in zip(LANGUAGES, sides, strict=True) for name in ids]
    everything, french = stacked([own for _, own in sides]), np.array([x == "fr" for x, _ in keys])
    near = np.sqrt(cosines(everything, everything))
    np.fill_diagonal(near, 0)
    hubness = np.zeros_like(near)
    for own in (french, ~french):
        hubness[:, own] = best(near[:, own], own.sum() // 5)[0].mean(axis=1, keepdims=True)
    tree = linkage(squareform(2 - near + (hubness + hubness.T) / 2, checks=False), "average")
    found = np.array([said[key] for key in keys])
    ours, exact = (
        np.triu(each[:, None] == each, 1) for each in (found, cut_tree(tree, found.max() + 1)[:, 0])
    )
    both = (ours & exact).sum()
    return {"recall": float(both / exact.sum()), "precision": float(both / ours.sum())}
