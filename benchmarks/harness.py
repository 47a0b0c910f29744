"""What the benchmarks share: their arguments, the prepared corpus, and timed commands."""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.correspondence import first_flags
from mlptm_spark.sampling.counting import count_topics, for_sampling
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import TOPIC_TYPE, Priors, Sample
from mlptm_spark.training.blocks import make_block
from mlptm_spark.training.schedule import default_sweeps_per_round

LANGUAGES = ("en", "fr")
TOPICS, ALPHA, BETA = 100, 0.1, 0.01
GIVEN_PRIORS = ("--alpha", ALPHA, "--beta", BETA)
KEEP_EVERY_TOKEN = "--tokenizer whitespace --stopwords none --min-df 1 --max-df 1.0 --min-tokens 1"


def arguments(
    description: str | None, data: str = "a folder with {train,test}.{en,fr}.jsonl.gz"
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"))
    parser.add_argument(
        "--scorer", type=Path, help="a script for `SCORER JOB OUTPUT`, which prints JSON figures"
    )
    return parser


def timed(*command: object) -> tuple[float, subprocess.CompletedProcess[str]]:
    started = time.perf_counter()
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stderr}")
    return time.perf_counter() - started, done


def mlptm(*options: object) -> tuple[float, Any]:
    """The seconds that the whole command took, and its result."""
    seconds, done = timed(Path(sys.executable).with_name("mlptm"), *options, "--json")
    return seconds, json.loads(done.stdout)


class Watched(NamedTuple):
    """A command's time, result and memory, which is in gigabytes and read once a second."""

    seconds: float
    result: Any
    driver: list[float]  # resident, of Python
    worker: list[float]  # of the largest Python worker
    java: list[float]
    together: list[float]  # the proportional set size of all processes
    peak: list[float]  # the most that any Python process has had
    disk: list[float]  # Spark's scratch files


def watched(*options: object) -> Watched:
    command = [str(x) for x in (Path(sys.executable).with_name("mlptm"), *options, "--json")]
    started, readings = time.perf_counter(), []
    with (
        tempfile.TemporaryFile() as printed,
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            command, stdout=printed, env=os.environ | {"SPARK_LOCAL_DIRS": scratch}
        ) as job,
    ):
        while job.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                disk = sum(file.stat().st_size for file in Path(scratch).rglob("*"))
                readings.append((*_memory(psutil.Process(job.pid)), disk))
            with suppress(subprocess.TimeoutExpired):
                job.wait(1)
        if job.returncode:
            sys.exit(f"{' '.join(command)} failed.")
        printed.seek(0)
        courses = (np.array(readings).T / 1e9).tolist()
        return Watched(time.perf_counter() - started, json.load(printed), *courses)


def _memory(driver: psutil.Process) -> tuple[int, ...]:
    family = [driver, *driver.children(recursive=True)]
    sizes = [(each.name(), each.memory_full_info()) for each in family]
    worker, java = (
        max((size.rss for name, size in sizes[1:] if name.startswith(kind)), default=0)
        for kind in ("python", "java")
    )
    peak = max(map(_peak, (each for each in family if each.name() != "java")))
    return sizes[0][1].rss, worker, java, sum(size.pss for _, size in sizes), peak


def _peak(process: psutil.Process) -> int:
    """Linux keeps the most that a process ever had, which a reading each second could miss."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) << 10 if found else 0


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    scorer: Path | None

    def inputs(self, split: str) -> list[str]:
        return ["--input", *(f"{lang}={self.file(split, lang)}" for lang in LANGUAGES)]

    def file(self, split: str, lang: str) -> Path:
        return self.data / f"{split}.{lang}.jsonl.gz"

    def prepare(self) -> int:
        """Returns the number of tokens."""
        options = [*self.inputs("train"), *KEEP_EVERY_TOKEN.split()]
        _, corpus = mlptm("prepare", *options, "--output", self.work / "corpus", "--overwrite")
        return sum(found["kept"]["tokens"] for found in corpus["counts"]["languages"].values())

    def train(self, name: str, *options: object) -> tuple[float, Any]:
        paths = ("--corpus", self.work / "corpus", "--output", self.work / name)
        return mlptm("train", *paths, "--topics", TOPICS, "--overwrite", "--restart", *options)

    def score(self, name: str, alpha: float = ALPHA) -> dict[str, float]:
        """The independent scorer's figures, if there is one."""
        if self.scorer is None:
            return {}
        figures = json.loads(
            timed(sys.executable, self.scorer, "model", self.work / name, "--alpha", alpha)[
                1
            ].stdout
        )
        return {key: figures[key] for key in ("perplexity", "mrr_en_fr", "mrr_fr_en")}

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_table(pq.read_table(self.work / "corpus/vocabulary"), LANGUAGES)

    def sweeps(
        self,
        seed: int,
        streams: int | None = None,
        kind: str = "bilda",
        size: int = TOPICS,
        alpha: float = ALPHA,
    ) -> Iterator[tuple[float, Callable[[], csr_array]]]:
        """The bare kernel from a random start: each sweep's seconds, and a way to the counts."""
        vocabulary, documents = self.vocabulary(), pq.read_table(self.work / "corpus/documents")
        languages = pc.index_in(documents["lang"], pa.array(LANGUAGES))
        block = make_block(0, documents.append_column("language", languages), vocabulary.starts)
        word_rows, random = WordRows.of(vocabulary, kind == "mixlda"), np.random.default_rng(seed)
        rows, tokens, layout = block.for_sampler(word_rows)
        sample = Sample(random.integers(size, size=len(layout.rows), dtype=TOPIC_TYPE))
        priors = Priors(np.full(size, alpha), np.full(len(LANGUAGES), BETA), word_rows.sizes)
        if pivots := SAMPLERS[kind].pivots:
            sample = sample._replace(flags=first_flags(layout, pivots(layout, priors)))

        def counted() -> csr_array:
            return count_topics(layout.rows, sample.topics, (len(rows), size))

        for number in itertools.count():
            if number % default_sweeps_per_round(1) == 0:  # word lists are made anew each round
                sparse = counted()
                counts = for_sampling(
                    sparse, word_rows.totals(sparse).astype(np.int64), rows, tokens
                )
            started = time.perf_counter()
            SAMPLERS[kind].sweep(
                layout, sample, counts, priors, int(random.integers(2**63)), streams
            )
            yield time.perf_counter() - started, counted


def show(name: str, **figures: object) -> None:
    rounded = {key: round(v, 4) if isinstance(v, float) else v for key, v in figures.items()}
    print(json.dumps({"run": name, **rounded}), flush=True)
