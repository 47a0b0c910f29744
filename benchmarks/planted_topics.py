"""Whether `npsymcorrlda` finds planted topics, and their number, from below and from above."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from data_files import LANGUAGES, write_documents
from harness import show

from mlptm_spark import PrepareSettings, TrainSettings, prepare, train
from mlptm_spark.cli.session import session

VOCABULARY_SIZE = 5000  # in each language, whose words are named `en0`, `en1` and so on
WORD_PRIOR = 0.01
DOCUMENT_CONCENTRATION = 2.0  # the sum of alpha
MIN_LENGTH = 50
MEAN_LENGTH = 200


def draw_pair(random: np.random.Generator, alpha: np.ndarray) -> np.ndarray:
    """A pair's tokens by language and topic, as `symcorrlda` assumes that they arise.

    A pivot token takes its topic from its own document's mixture. Every other token copies the
    topic of a pivot token in the other language.
    """
    lengths = MIN_LENGTH + random.poisson(MEAN_LENGTH - MIN_LENGTH, size=2)
    pivot_shares = random.dirichlet([1, 1])
    pivots = random.binomial(lengths, pivot_shares).clip(min=1)
    pivot_counts = random.multinomial(pivots, random.dirichlet(alpha, size=2))
    copied_mixtures = (pivot_counts / pivots[:, None])[::-1]
    return np.asarray(pivot_counts + random.multinomial(lengths - pivots, copied_mixtures))


def plant(folder: Path, topics: int, pairs: int, seed: int) -> dict[str, np.ndarray]:
    """Writes LANG.jsonl.gz. Returns each language's P(word | topic), with a row for each topic."""
    random = np.random.default_rng(seed)
    alpha = DOCUMENT_CONCENTRATION * random.dirichlet([5] * topics)  # topics of unequal sizes
    counts = np.stack([draw_pair(random, alpha) for _ in range(pairs)], axis=1)
    phi = {}
    for lang, document_topics in zip(LANGUAGES, counts, strict=True):
        phi[lang] = random.dirichlet([WORD_PRIOR] * VOCABULARY_SIZE, size=topics)
        tokens: list[list[int]] = [[] for _ in range(pairs)]
        for topic, probabilities in enumerate(phi[lang]):
            documents = np.repeat(np.arange(pairs), document_topics[:, topic])
            words = random.choice(VOCABULARY_SIZE, len(documents), p=probabilities)
            for document, word in zip(documents, words, strict=True):
                tokens[document].append(word)
        texts = (" ".join(f"{lang}{word}" for word in random.permutation(ids)) for ids in tokens)
        rows = ({"id": str(number), "text": text} for number, text in enumerate(texts))
        write_documents(folder / f"{lang}.jsonl.gz", rows)
    return phi


def recovery(model: Path, phi: dict[str, np.ndarray]) -> dict[str, float]:
    """How many topics hold 99% of the tokens, and the share of true topics that have a match."""
    table = pq.read_table(model / "topic_words").to_pandas()
    sizes = np.sort(table.groupby("topic")["count"].sum())[::-1]
    cosines = []
    for lang, planted in phi.items():
        rows = table[table["lang"] == lang]
        learned = np.full((VOCABULARY_SIZE, table["topic"].max() + 1), 1e-9)
        learned[rows["word"].str.removeprefix(lang).astype(int), rows["topic"]] = rows["count"]
        norms = np.outer(np.linalg.norm(planted, axis=1), np.linalg.norm(learned, axis=0))
        cosines.append(planted @ learned / norms)
    return {
        "holding_99_percent": int(np.searchsorted(np.cumsum(sizes), 0.99 * sizes.sum())) + 1,
        "recovered": float(np.mean(np.min(cosines, axis=0).max(axis=1) > 0.9)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"))
    parser.add_argument("--topics", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    texts = options.work / "planted-texts"
    corpus = options.work / "planted-corpus"
    model = options.work / "planted-model"
    inputs = {lang: [str(texts / f"{lang}.jsonl.gz")] for lang in LANGUAGES}
    with session() as spark:
        for true_topics in options.topics:
            phi = plant(texts, true_topics, options.documents, options.seed)
            prepare(spark, PrepareSettings(input=inputs, output=str(corpus), overwrite=True))
            for start, replicas in product((1, 300), (1, 8)):
                settings = TrainSettings(
                    corpus=str(corpus),
                    output=str(model),
                    kind="npsymcorrlda",
                    topics=start,
                    partitions=replicas,
                    replicas=replicas,
                    overwrite=True,
                    restart=True,
                )
                manifest = train(spark, settings)
                show(
                    f"{true_topics} topics, from {start}, {replicas} replicas",
                    topics=manifest["topics"],
                    **recovery(model, phi),
                    seconds=manifest["seconds"]["total"],
                )


if __name__ == "__main__":
    main()
