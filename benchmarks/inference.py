"""Inference beside tomotopy's on one core, each with the fewest steps within 1% of its best.

Half of each English test document gives the mixture, and the other half the perplexity.
"""

import gzip
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import tomotopy
from harness import ALPHA, BETA, GIVEN_PRIORS, Bench, arguments, show

from mlptm_spark.kinds import open_topic_model
from mlptm_spark.similarity.words import count_words

STEPS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 200)
PEER_SWEEPS, REPEATS = 200, 5

Texts = list[list[str]]
Inference = Callable[[int], tuple[float, np.ndarray]]  # from steps to seconds and mixtures
Contender = tuple[Inference, pa.Array, np.ndarray]  # with its words, and P(word | topic)


def read(file: Path) -> Texts:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"].split() for line in lines]


def ours(bench: Bench, topics: int, seen: Texts) -> Contender:
    bench.train("inferring", "--topics", topics, "--sweeps", PEER_SWEEPS, *GIVEN_PRIORS)
    model, _ = open_topic_model(None, str(bench.work / "inferring"), "This benchmark")
    words = model.vocabulary.of("en")
    counts = count_words(pa.array(map(" ".join, seen))).over(words)

    def infer(steps: int) -> tuple[float, np.ndarray]:
        started = time.perf_counter()
        mixtures = model.encode("en", counts, steps)
        return time.perf_counter() - started, mixtures

    return infer, words, model.word_probabilities("en", np.arange(len(words)))


def peer(bench: Bench, topics: int, seen: Texts) -> Contender:
    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=BETA, seed=0)
    model.optim_interval = 0
    for text in read(bench.file("train", "en")):
        model.add_doc(text)
    model.train(PEER_SWEEPS)

    def infer(steps: int) -> tuple[float, np.ndarray]:
        """`together` is far faster, since it otherwise copies its counts for each document."""
        documents = [model.make_doc(text) for text in seen]
        started = time.perf_counter()
        mixtures, _ = model.infer(documents, steps, workers=1, together=True)
        return time.perf_counter() - started, np.array(mixtures)

    by_topic = np.array([model.get_topic_word_dist(topic) for topic in range(topics)])
    return infer, pa.array(list(model.used_vocabs)), by_topic.T


def rate(name: str, contender: Contender, scored: Texts) -> float:
    infer, words, by_topic = contender
    cells = count_words(pa.array(map(" ".join, scored))).over(words).tocoo()

    def perplexity(steps: int) -> float:
        chances = np.einsum("ij,ij->i", infer(steps)[1][cells.row], by_topic[cells.col])
        return float(np.exp(-np.average(np.log(chances), weights=cells.data)))

    found = {steps: perplexity(steps) for steps in STEPS}
    best = min(found.values())
    steps = next(steps for steps in STEPS if found[steps] <= 1.01 * best)
    documents_a_second = len(scored) / min(infer(steps)[0] for _ in range(REPEATS))
    show(name, steps=steps, perplexity=found[steps], best=best, rate=documents_a_second)
    return documents_a_second


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--topics", type=int, nargs="+", default=[100, 400])
    options = parser.parse_args()
    bench = Bench(options.data, options.work, None)
    bench.prepare()
    texts = [text for text in read(bench.file("test", "en")) if len(text) > 1]
    seen, scored = ([text[half::2] for text in texts] for half in (0, 1))
    for topics in options.topics:
        own = rate(f"mlptm, K={topics}", ours(bench, topics, seen), scored)
        other = rate(f"tomotopy ({tomotopy.isa}), K={topics}", peer(bench, topics, seen), scored)
        show(f"K={topics}", ratio=own / other)


if __name__ == "__main__":
    main()
