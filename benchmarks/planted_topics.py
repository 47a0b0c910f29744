"""Whether `npsymcorrlda` finds planted topics, and their number, from below and from above.

GENERATOR is a script: `GENERATOR OUT --topics K --documents N --seed S` writes `en.jsonl.gz`,
`fr.jsonl.gz` and `phi.npz`, which has a topic a row and the word `en17` in column 17.
"""

import argparse
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from harness import LANGUAGES, show, timed

from mlptm_spark import PrepareSettings, TrainSettings, prepare, train
from mlptm_spark.cli.session import session


def recovery(model: Path, truth: Path) -> dict[str, float]:
    """How many topics hold 99% of the tokens, and the share of true topics that have a match."""
    cells = pq.read_table(model / "topic_words").to_pandas()
    sizes = np.sort(cells.groupby("topic")["count"].sum())[::-1]
    cosines = []
    for lang in LANGUAGES:
        true, own = np.load(truth)[lang], cells[cells["lang"] == lang]
        found = np.full((true.shape[1], cells["topic"].max() + 1), 1e-9)
        found[own["word"].str.removeprefix(lang).astype(int), own["topic"]] = own["count"]
        norms = np.outer(np.linalg.norm(true, axis=1), np.linalg.norm(found, axis=0))
        cosines.append(true @ found / norms)
    return {
        "holding_99_percent": int(np.searchsorted(np.cumsum(sizes), 0.99 * sizes.sum())) + 1,
        "recovered": float(np.mean(np.min(cosines, axis=0).max(axis=1) > 0.9)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, metavar="GENERATOR")
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"))
    parser.add_argument("--topics", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    drawn, corpus, model = (
        options.work / f"planted-{name}" for name in ("texts", "corpus", "model")
    )
    inputs = {lang: [str(drawn / f"{lang}.jsonl.gz")] for lang in LANGUAGES}
    with session() as spark:
        for true in options.topics:
            sizes = ("--topics", true, "--documents", options.documents, "--seed", options.seed)
            timed(sys.executable, options.generator, drawn, *sizes)
            prepare(spark, PrepareSettings(input=inputs, output=str(corpus), overwrite=True))
            for start, partitions in product((1, 300), (1, 8)):
                settings = TrainSettings(
                    corpus=str(corpus),
                    output=str(model),
                    kind="npsymcorrlda",
                    topics=start,
                    partitions=partitions,
                    overwrite=True,
                    restart=True,
                )
                manifest = train(spark, settings)
                show(
                    f"{true} topics, from {start}, {partitions} partitions",
                    topics=manifest["topics"],
                    **recovery(model, drawn / "phi.npz"),
                    seconds=manifest["seconds"]["total"],
                )


if __name__ == "__main__":
    main()
