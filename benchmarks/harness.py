"""What the benchmarks share: their arguments, the prepared corpus, and timed commands."""

import argparse
import itertools
import json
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
from data_files import LANGUAGES, split_file
from scipy.sparse import csr_array
from scoring import ALPHA, BETA, Figures, score_model

from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.counting import copy_for_sampling, count_topics
from mlptm_spark.sampling.initialization import random_topics
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import Priors, Sample
from mlptm_spark.training.gibbs.blocks import make_block
from mlptm_spark.training.planning.schedule import default_sweeps_per_round

MLPTM = Path(sys.executable).with_name("mlptm")
TOPICS = 100
GIVEN_PRIORS = ("--alpha", ALPHA, "--beta", BETA)
KEEP_EVERY_TOKEN = "--tokenizer whitespace --stopwords none --min-df 1 --max-df 1.0 --min-tokens 1"


def arguments(needs_data: bool = True) -> argparse.ArgumentParser:
    # Without abbreviations, since some benchmarks pass the options they do not know to `train`.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    if needs_data:
        parser.add_argument("data", type=Path, help="the folder of docs/benchmark-data.md")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("output/benchmarks"),
        help="for corpora and models, which later runs use again; empty it when the code changes",
    )
    return parser


def timed(*command: object) -> tuple[float, subprocess.CompletedProcess[str]]:
    started = time.perf_counter()
    process = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{' '.join(process.args)} failed:\n{process.stderr}")
    return time.perf_counter() - started, process


def mlptm(*options: object) -> tuple[float, Any]:
    """The seconds that the whole command took, and its result."""
    seconds, process = timed(MLPTM, *options, "--json")
    return seconds, json.loads(process.stdout)


class MemoryProfile(NamedTuple):
    """A command's time, result and memory, which is in gigabytes and read every 1 to 5 seconds."""

    seconds: float
    result: Any
    processor_seconds: float  # of all processes, as of their last reading
    driver_processor_seconds: float  # of its Python
    driver: list[float]  # resident, of Python
    worker: list[float]  # of the largest Python worker
    java: list[float]
    total: list[float]  # the proportional set size of all processes
    scratch: list[float]  # the growth of the temporary folder's disk


def profiled(*options: object) -> MemoryProfile:
    """Runs an mlptm command, and reads its memory while it runs."""
    command = [str(part) for part in (MLPTM, *options, "--json")]
    readings = []
    processor_seconds = {}
    disk = tempfile.gettempdir()
    used_before = psutil.disk_usage(disk).used
    started = time.perf_counter()
    with tempfile.TemporaryFile() as stdout, subprocess.Popen(command, stdout=stdout) as job:
        while job.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                driver = psutil.Process(job.pid)
                for process in (driver, *driver.children(recursive=True)):
                    processor_seconds[process.pid] = sum(process.cpu_times()[:2])
                readings.append((*_memory(driver), psutil.disk_usage(disk).used - used_before))
            with suppress(subprocess.TimeoutExpired):
                job.wait(min(5, max(1, len(readings) / 200)))  # reading gigabytes takes time
        if job.returncode:
            sys.exit(f"{' '.join(command)} failed.")
        stdout.seek(0)
        series = (np.array(readings).T / 1e9).tolist()
        used = (sum(processor_seconds.values()), processor_seconds[job.pid])
        return MemoryProfile(time.perf_counter() - started, json.load(stdout), *used, *series)


def _memory(driver: psutil.Process) -> tuple[int, ...]:
    """In bytes, and in the order of MemoryProfile's fields."""
    processes = [driver, *driver.children(recursive=True)]
    sizes = [(process.name(), process.memory_full_info()) for process in processes]

    def largest_child(program: str) -> int:
        return max((size.rss for name, size in sizes[1:] if name.startswith(program)), default=0)

    total = sum(size.pss for _, size in sizes)
    return sizes[0][1].rss, largest_child("python"), largest_child("java"), total


@dataclass(frozen=True)
class Bench:
    """The benchmark corpus in `data`, and the folder `work` for what is made from it."""

    data: Path
    work: Path

    def inputs(self, split: str) -> list[str]:
        return ["--input", *(f"{lang}={self.file(split, lang)}" for lang in LANGUAGES)]

    def file(self, split: str, lang: str) -> Path:
        return split_file(self.data, split, lang)

    def prepare(self) -> int:
        """Returns the number of tokens."""
        options = [*self.inputs("train"), *KEEP_EVERY_TOKEN.split()]
        _, corpus = mlptm("prepare", *options, "--output", self.work / "corpus", "--overwrite")
        return sum(counts["kept"]["tokens"] for counts in corpus["counts"]["languages"].values())

    def train(self, name: str, *options: object) -> tuple[float, Any]:
        paths = ("--corpus", self.work / "corpus", "--output", self.work / name)
        topics = () if "--topics" in options else ("--topics", TOPICS)
        return mlptm("train", *paths, *topics, "--overwrite", "--restart", *options)

    def score(self, name: str, alpha: float = ALPHA) -> Figures:
        return score_model(self.work / name, self.data, alpha)

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_table(pq.read_table(self.work / "corpus/vocabulary"), LANGUAGES)

    def sweeps(
        self,
        seed: int,
        streams: int | None = None,
        topics: int = TOPICS,
        alpha: float = ALPHA,
    ) -> Iterator[tuple[float, Callable[[], csr_array]]]:
        """Runs bilda's kernel alone. Yields each sweep's seconds and a getter of the counts."""
        vocabulary = self.vocabulary()
        documents = pq.read_table(self.work / "corpus/documents")
        languages = pc.index_in(documents["lang"], pa.array(LANGUAGES))
        word_rows = WordRows.of(vocabulary, one_vocabulary=False)
        sides = documents.append_column("language", languages)
        block = make_block(0, sides, vocabulary.starts, word_rows, partitions=1)
        random = np.random.default_rng(seed)
        rows, tokens, grid = block.sampler_view(word_rows)
        layout = grid.layout
        sample = Sample(random_topics(layout, topics, seed))
        priors = Priors(np.full(topics, alpha), np.full(len(LANGUAGES), BETA), word_rows.sizes)

        def current_counts() -> csr_array:
            return count_topics(layout.token_rows, sample.topics, (len(rows), topics))

        for number in itertools.count():
            if number % default_sweeps_per_round(1) == 0:  # the lists are made anew each round
                sparse = current_counts()
                counts = copy_for_sampling(
                    sparse, word_rows.totals(sparse).astype(np.int64), rows, tokens
                )
            started = time.perf_counter()
            SAMPLERS["bilda"].sweep(
                layout, sample, counts, priors, int(random.integers(2**63)), streams
            )
            yield time.perf_counter() - started, current_counts


def show(name: str, **figures: object) -> None:
    rounded = {
        key: round(value, 4) if isinstance(value, float) else value
        for key, value in figures.items()
    }
    print(json.dumps({"run": name, **rounded}), flush=True)
