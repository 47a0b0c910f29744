"""Training beside MALLET, WarpLDA, tomotopy and Spark's LDA, and as the work grows.

Run it with nothing else running. Figures are kept in the work folder, so parts can be run apart.
"""

import json
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import growth
import peers
from harness import TOPICS, Bench, arguments, show
from matplotlib.figure import Figure
from scoring import ALPHA, BETA

from mlptm_spark import TrainSettings, train
from mlptm_spark.cli.session import session

KERNEL_SWEEPS = 100
SEEDS = 3
BY_DEFAULT = "mlptm-spark, by default"


class Comparison(NamedTuple):
    alpha: float
    mallet_sweeps: list[int]  # one run for each
    warplda_sweeps: int
    our_sweeps: list[int]  # one run for each, beside those of the default length


COMPARISONS = {  # by the number of topics
    100: Comparison(0.1, [100, 1000], 800, [30, 80, 140]),
    1000: Comparison(0.05, [300], 100, [60, 120]),
}


@dataclass(frozen=True)
class Speed:
    bench: Bench
    mallet_home: Path
    rscript: Path
    tokens: int

    def record(
        self, name: str, topics: int, sweeps: int, seconds: float, output: str, seed: int = 0
    ) -> None:
        """Scores a run's output, and keeps the figures for the plot."""
        figures = {"topics": topics, "sweeps": sweeps, "seed": seed, "seconds": seconds}
        figures |= self.bench.score(output, COMPARISONS[topics].alpha)
        show(name, **figures)
        with (self.bench.work / "points.jsonl").open("a") as points:
            print(json.dumps({"name": name, **figures}), file=points)

    def mallet(self) -> None:
        for topics, (alpha, runs, _, _) in COMPARISONS.items():
            for sweeps in runs:
                seconds = peers.mallet(self.bench, self.mallet_home, topics, alpha, sweeps)
                self.record("MALLET", topics, sweeps, seconds, "state.gz")

    def warplda(self) -> None:
        for topics, (alpha, _, sweeps, _) in COMPARISONS.items():
            seconds = peers.warplda(self.bench, self.rscript, topics, alpha, sweeps)
            self.record("WarpLDA", topics, sweeps, seconds, "warplda")

    def ours(self) -> None:
        for topics, (alpha, _, _, runs) in COMPARISONS.items():
            options = ("--topics", topics, "--alpha", alpha, "--beta", BETA)
            first, _ = self.bench.train("model", *options, "--sweeps", 4)
            show(f"K={topics}, 4 sweeps, compiling if need be", seconds=first)
            for sweeps in runs:
                seconds, _ = self.bench.train("model", *options, "--sweeps", sweeps)
                self.record("mlptm-spark", topics, sweeps, seconds, "model")
            for seed in range(SEEDS):
                seconds, model = self.bench.train("model", *options, "--seed", seed)
                self.record(BY_DEFAULT, topics, model["training"]["end"], seconds, "model", seed)

    def kernels(self) -> None:
        """On one core, from a random start; the first sweep compiles."""
        for topics, alpha in ((TOPICS, ALPHA), (1000, 0.05), (3500, 0.05)):
            sweeps = islice(self.bench.sweeps(0, topics=topics, alpha=alpha), 1, KERNEL_SWEEPS + 1)
            self._speed(f"kernel, K={topics}", mean(seconds for seconds, _ in sweeps))
        self._speed("tomotopy", peers.tomotopy_sweep(self.bench, KERNEL_SWEEPS))

    def mllib(self) -> None:
        """Ours is the first of these lengths that is as good."""
        with session() as spark:
            seconds = peers.spark_lda(spark, self.bench)
            self.record("Spark LDA", TOPICS, peers.PASSES, seconds, "mllib")
            target_perplexity = self.bench.score("mllib")["perplexity"]
            corpus = str(self.bench.work / "corpus")
            output = str(self.bench.work / "model")
            for sweeps in (8, 12, 16, 24, 32):
                started = time.perf_counter()
                train(
                    spark,
                    TrainSettings(
                        corpus=corpus,
                        output=output,
                        alpha=ALPHA,
                        beta=BETA,
                        sweeps=sweeps,
                        overwrite=True,
                    ),
                )
                our_seconds = time.perf_counter() - started
                scores = self.bench.score("model")
                if scores["perplexity"] <= target_perplexity:
                    show(
                        "in a session",
                        sweeps=sweeps,
                        seconds=our_seconds,
                        ratio=seconds / our_seconds,
                        **scores,
                    )
                    return
        raise SystemExit("No run reached the perplexity of Spark's LDA.")

    def plot(self) -> None:
        lines = (self.bench.work / "points.jsonl").read_text().splitlines()
        newest = {
            (run["topics"], run["name"], run["sweeps"], run["seed"]): run
            for run in map(json.loads, lines)
        }
        names = ("mlptm-spark", BY_DEFAULT, "MALLET", "Spark LDA", "WarpLDA")
        figure = Figure((9, 3.5), layout="constrained")
        for axes, topics in zip(figure.subplots(1, len(COMPARISONS)), COMPARISONS, strict=True):
            for colour, name in enumerate(names):
                runs = [newest[key] for key in sorted(newest) if key[:2] == (topics, name)]
                if runs:
                    seconds = [run["seconds"] for run in runs]
                    perplexities = [run["perplexity"] for run in runs]
                    axes.plot(seconds, perplexities, "o-", color=f"C{colour}", label=name)
            axes.set(
                title=f"{topics:,} topics", xlabel="Seconds", ylabel="Perplexity", xscale="log"
            )
            axes.set_xlim(2, 2000)
            axes.grid(alpha=0.3)
            axes.legend()
        figure.savefig(self.bench.work / "perplexity.png", dpi=100)

    def _speed(self, name: str, seconds: float) -> None:
        show(name, seconds_a_sweep=seconds, million_tokens_a_second=self.tokens / seconds / 1e6)


def main() -> None:
    parts = "ours kernels mallet warplda mllib plot partitions copies rounds".split()
    parser = arguments(__doc__)
    parser.add_argument("--mallet", type=Path, required=True, help="the folder that holds dist/")
    parser.add_argument("--rscript", type=Path, default="Rscript", help="an R that has text2vec")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    bench = Bench(options.data, options.work)
    speed = Speed(bench, options.mallet, options.rscript, bench.prepare())
    for part in options.parts:
        if hasattr(speed, part):
            getattr(speed, part)()
        else:
            getattr(growth, part)(bench)


if __name__ == "__main__":
    main()
