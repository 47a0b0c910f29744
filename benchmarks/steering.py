"""How well English seeds steer Japanese topics, and how often the intervals of `trends` cover."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from data_files import Document, read_documents, split_file
from harness import arguments, show
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2
from tasks import Tasks

from mlptm_spark import load
from mlptm_spark.applications.trends.shares import Sums, intervals, typical_weights

LABELS = 5
SEEDS = 5
SAMPLES = 200


def seed_words(documents: list[Document]) -> dict[str, list[str]]:
    """For the largest labels, the words whose presence marks each best by chi-squared."""
    labels = np.array([document["label"] for document in documents])
    vectorizer = CountVectorizer(
        binary=True, min_df=3, stop_words="english", token_pattern="[a-z]{2,}"
    )
    has = vectorizer.fit_transform(document["text"] for document in documents)
    seeds = {}
    for label, _ in Counter(labels.tolist()).most_common(LABELS):
        is_typical = np.ravel(has[labels == label].mean(axis=0) > has.mean(axis=0))
        best = np.argsort(-chi2(has, labels == label)[0] * is_typical)[:SEEDS]
        seeds[label] = vectorizer.get_feature_names_out()[best].tolist()
    return seeds


def accuracy(model: Path, seeded: dict[str, int], documents: list[Document]) -> dict[str, float]:
    """By label, how often its topic is the heaviest of the seeded ones."""
    opened = load(model)
    columns = np.searchsorted(opened.topic_ids, list(seeded.values()))
    figures = {}
    for place, label in enumerate(seeded):
        texts = [document["text"] for document in documents if document["label"] == label]
        figures[label] = float(
            np.mean(opened.infer(texts, "ja")[:, columns].argmax(axis=1) == place)
        )
    return figures | {"mean": float(np.mean(list(figures.values())))}


def coverage(mixtures: np.ndarray, size: int) -> float:
    """The share of all samples' and topics' 95% intervals that hold the collection's share."""
    random = np.random.default_rng(0)
    whole = mixtures.mean(axis=0)
    covered = []
    for _ in range(SAMPLES):
        sample = mixtures[random.choice(len(mixtures), size)]
        sums = Sums(np.array([size]), sample.sum(axis=0)[None], (sample**2).sum(axis=0)[None])
        low, high = intervals(sums, typical_weights(sums), 0.95)
        covered.append((low <= whole) & (whole <= high))
    return float(np.mean(covered))


def main() -> None:
    parser = arguments()
    parser.add_argument("--topics", type=int, default=100)
    options = parser.parse_args()
    tasks = Tasks(options.data, options.work)
    folder = options.data / "wikipedia/en-ja"
    corpus = tasks.corpus("wikipedia/en-ja", ("en", "ja"))
    model = options.work / "seeded"
    english = read_documents(split_file(folder, "train", "en"))
    seeds = seed_words(english)
    show("seeds", **seeds)
    file = options.work / "seeds.toml"
    file.write_text("".join(f"[{x}]\nen = {json.dumps(words)}\n" for x, words in seeds.items()))
    trained = tasks.job("train", model.name, corpus=corpus, seed_words=file, topics=options.topics)
    documents = read_documents(split_file(folder, "test", "ja"))
    show("seeded topics", **accuracy(model, trained["curation"]["seeded"], documents))
    mixtures = load(model).infer([document["text"] for document in english], "en")
    show("coverage", **{str(size): coverage(mixtures, size) for size in (30, 100, 300, 1000)})
