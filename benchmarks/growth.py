"""For speed.py: training as the partitions, the corpus and the rounds grow."""

from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES, training_texts
from harness import GIVEN_PRIORS, KEEP_EVERY_TOKEN, Bench, MemoryProfile, mlptm, profiled, show

COPIES = 10
ROUNDS = 500
SWEEPS = 100


def partitions(bench: Bench) -> None:
    perplexities = {}
    for number in (1, 256):
        seconds, _ = bench.train("model", *GIVEN_PRIORS, "--sweeps", SWEEPS, "--partitions", number)
        perplexities[number] = bench.score("model")["perplexity"]
        show(f"{number} partitions", seconds=seconds, perplexity=perplexities[number])
    show("partitions", ratio=perplexities[256] / perplexities[1])


def copies(bench: Bench) -> None:
    for lang in LANGUAGES:
        texts = training_texts(bench.data, lang)
        ids = [f"{copy} {document}" for copy in range(COPIES) for document in texts]
        _write(bench, "copies", lang, ids, list(texts.values()) * COPIES)
    _prepare(bench, "copies")
    sweep_seconds = []
    for corpus in ("corpus", "copies"):
        run = _train(bench, corpus, *GIVEN_PRIORS)
        training = run.result["training"]
        total = run.result["seconds"]["total"]
        records = training["rounds"]
        averaging = sum(
            record["seconds"] for record in records if record["sweep"] > training["burn_in"]
        )
        sweep_seconds.append(averaging / (training["end"] - training["burn_in"]))
        in_kernels = sum(record["kernel_seconds"] for record in records)
        in_tasks = sum(record["task_seconds"] for record in records)
        show(
            corpus,
            seconds=run.seconds,
            sweeps=training["end"],
            seconds_a_sweep=sweep_seconds[-1],
            share_outside_kernels=1 - in_kernels / total,
            share_outside_tasks=1 - in_tasks / total,
            **_memory(run),
        )
    show("copies", ratio=sweep_seconds[1] / sweep_seconds[0])


def rounds(bench: Bench) -> None:
    """Burn-in and averaging differ in their work, so each is compared with itself."""
    on_spark = ("--partitions", 2, "--replicas", 2)
    run = _train(bench, "corpus", "--sweeps", ROUNDS, "--sweeps-per-round", 1, *on_spark)
    training = run.result["training"]
    seconds = np.array([record["seconds"] for record in training["rounds"]])
    round_ends = np.cumsum(seconds) + run.seconds - seconds.sum() - run.result["seconds"]["save"]
    readings = (round_ends / run.seconds * len(run.driver)).astype(int)  # the one at each end
    for first in range(0, ROUNDS, 50):
        window = slice(readings[first], readings[first + 49])
        sizes = {
            name: max(getattr(run, name)[window]) for name in ("driver", "worker", "java", "disk")
        }
        show(f"rounds {first + 1} to {first + 50}", seconds=median(seconds[first:][:50]), **sizes)


def _write(bench: Bench, name: str, lang: str, ids: Any, texts: Any) -> None:
    table = pa.table({"id": ids, "text": texts})
    pq.write_table(table, bench.work / f"{name}.{lang}.parquet", row_group_size=2000)


def _prepare(bench: Bench, name: str) -> list[str]:
    inputs = ["--input", *(f"{lang}={bench.work}/{name}.{lang}.parquet" for lang in LANGUAGES)]
    mlptm(
        "prepare", *inputs, *KEEP_EVERY_TOKEN.split(), "--output", bench.work / name, "--overwrite"
    )
    return inputs


def _train(bench: Bench, corpus: str, *options: object) -> MemoryProfile:
    paths = ("--corpus", bench.work / corpus, "--output", bench.work / "model")
    return profiled("train", *paths, "--overwrite", "--restart", *options)


def _memory(run: MemoryProfile) -> dict[str, Any]:
    sizes = {name: max(getattr(run, name)) for name in ("driver", "worker", "peak", "java")}
    return sizes | {"estimated": run.result.get("estimated_bytes")}
