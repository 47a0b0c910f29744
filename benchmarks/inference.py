"""Inference beside tomotopy's on one core, each with the fewest steps within 1% of its best.

Half of each English test document gives the mixture, and the other half the perplexity.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from data_files import read_documents
from harness import GIVEN_PRIORS, Bench, arguments, show
from scoring import ALPHA, BETA

from mlptm_spark.kinds.opening import open_topic_model
from mlptm_spark.vectors.words import count_words

STEPS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 200)
TRAINING_SWEEPS = 200
REPEATS = 5

Texts = list[list[str]]


class Contender(NamedTuple):
    infer: Callable[[int], tuple[float, np.ndarray]]  # from steps to seconds and mixtures
    words: pa.Array
    phi: np.ndarray  # P(word | topic), with a row for each word


def read_tokens(file: Path) -> Texts:
    return [document["text"].split() for document in read_documents(file)]


def ours(bench: Bench, topics: int, observed: Texts) -> Contender:
    bench.train("inferring", "--topics", topics, "--sweeps", TRAINING_SWEEPS, *GIVEN_PRIORS)
    model, _ = open_topic_model(None, str(bench.work / "inferring"), "This benchmark")
    words = model.vocabulary.words_of("en")
    counts = count_words(pa.array(map(" ".join, observed))).reindexed(words)

    def infer(steps: int) -> tuple[float, np.ndarray]:
        started = time.perf_counter()
        mixtures = model.encode("en", counts, steps)
        return time.perf_counter() - started, mixtures

    return Contender(infer, words, model.word_probabilities("en", np.arange(len(words))))


def peer(bench: Bench, topics: int, observed: Texts) -> Contender:
    import tomotopy  # not among the development tools

    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=BETA, seed=0)
    model.optim_interval = 0
    for text in read_tokens(bench.file("train", "en")):
        model.add_doc(text)
    model.train(TRAINING_SWEEPS)

    def infer(steps: int) -> tuple[float, np.ndarray]:
        """`together` is far faster, since it otherwise copies its counts for each document."""
        documents = [model.make_doc(text) for text in observed]
        started = time.perf_counter()
        mixtures, _ = model.infer(documents, steps, workers=1, together=True)
        return time.perf_counter() - started, np.array(mixtures)

    phi = np.array([model.get_topic_word_dist(topic) for topic in range(topics)])
    return Contender(infer, pa.array(list(model.used_vocabs)), phi.T)


def rate(name: str, contender: Contender, held_out: Texts) -> float:
    infer, words, phi = contender
    counts = count_words(pa.array(map(" ".join, held_out))).reindexed(words).tocoo()

    def perplexity(steps: int) -> float:
        probabilities = np.einsum("ij,ij->i", infer(steps)[1][counts.row], phi[counts.col])
        return float(np.exp(-np.average(np.log(probabilities), weights=counts.data)))

    perplexities = {steps: perplexity(steps) for steps in STEPS}
    best = min(perplexities.values())
    steps = next(steps for steps in STEPS if perplexities[steps] <= 1.01 * best)
    documents_a_second = len(held_out) / min(infer(steps)[0] for _ in range(REPEATS))
    show(name, steps=steps, perplexity=perplexities[steps], best=best, rate=documents_a_second)
    return documents_a_second


def main() -> None:
    parser = arguments()
    parser.add_argument("--topics", type=int, nargs="+", default=[100, 400])
    options = parser.parse_args()
    bench = Bench(options.data / "bench", options.work)
    bench.prepare()
    texts = [text for text in read_tokens(bench.file("test", "en")) if len(text) > 1]
    observed = [text[0::2] for text in texts]
    held_out = [text[1::2] for text in texts]
    for topics in options.topics:
        our_rate = rate(f"mlptm, K={topics}", ours(bench, topics, observed), held_out)
        peer_rate = rate(f"tomotopy, K={topics}", peer(bench, topics, observed), held_out)
        show(f"K={topics}", ratio=our_rate / peer_rate)
