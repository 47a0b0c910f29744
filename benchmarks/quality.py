"""Held-out quality at K=100 by partitions, priors and kind, from `evaluate` and the scorer."""

import numpy as np
import pyarrow.parquet as pq
from data_files import LANGUAGES
from harness import GIVEN_PRIORS, TOPICS, Bench, arguments, mlptm, show
from scoring import counterpart_mrr

RUNS = {
    "given-priors": GIVEN_PRIORS,
    "16-partitions": (*GIVEN_PRIORS, "--partitions", 16),
    "learned-priors": (),
    "mixlda": (*GIVEN_PRIORS, "--kind", "mixlda"),
}


def stored_mixtures_mrr(bench: Bench, model: str) -> dict[str, float]:
    """The MRR of the mixtures as `infer` stores them, without their smallest weights."""
    output = bench.work / "mixtures"
    paths = ("--model", bench.work / model, "--output", output, "--overwrite")
    mlptm("infer", *bench.inputs("test"), *paths)
    rows = pq.read_table(output / "doc_topics").sort_by(
        [("lang", "ascending"), ("id", "ascending")]
    )
    dense = np.zeros((len(rows), TOPICS))
    for mixture, row in zip(dense, rows.to_pylist(), strict=True):
        mixture[row["topics"]] = row["weights"]
    return counterpart_mrr(*np.split(dense, len(LANGUAGES)))


def main() -> None:
    options = arguments(__doc__).parse_args()
    bench = Bench(options.data, options.work)
    bench.prepare()
    for name, settings in RUNS.items():
        seconds, model = bench.train(name, *settings)
        # The scorer folds in with the given priors and a vocabulary for each language.
        scores = bench.score(name) if name in ("given-priors", "16-partitions") else {}
        show(f"{name}: train", seconds=seconds, sweeps=model["training"]["end"], **scores)
    _, evaluation = mlptm(
        "evaluate", "--model", *(bench.work / name for name in RUNS), *bench.inputs("test")
    )
    for name, figures in zip(RUNS, evaluation["models"], strict=True):
        show(
            f"{name}: evaluate",
            perplexity=figures["perplexity"]["all"],
            **figures["mrr"],
            **figures["coherence"],
        )
    show("given-priors: infer", **stored_mixtures_mrr(bench, "given-priors"))


if __name__ == "__main__":
    main()
