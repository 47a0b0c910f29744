"""Every job and Python call, on a small and a large input, beside an earlier release.

The release makes the corpora, models and lexicons, so both versions start from the same files. A
row's *floor* is the time to read and decompress its input on one core. Figures are saved as they
come, so a run can resume. Nothing else may run, since processor time is the whole machine's.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow.parquet as pq
from versus_gensim import dump_options, write_dumps

from mlptm_spark.readers.compression import decompressing

ROOT = Path(__file__).resolve().parent.parent
_MAIN = "import sys; from mlptm_spark.cli.main import main; sys.exit(main())"
_STORED = {"prepare": "corpus", "train": "model", "lexicon": "lexicon", "index": "index"}
_WIKIPEDIAS = ("en", "ko", "vi")

Job = list[object]  # its name and options


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # resident, of all processes together


def usage_of(code: Path, command: Sequence[object], output: Path | None = None) -> Usage:
    # Otherwise Spark's workers would import the package in the current folder.
    own = {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1", "PYSPARK_PYTHON": sys.executable}
    own["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package is compiled
    own["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    arguments = [*map(str, command), *(["--output", str(output), "--overwrite"] if output else [])]
    most = 0
    busy = _busy_seconds()
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        job = psutil.Popen(arguments, env=os.environ | own, stdout=log, stderr=log)
        while job.poll() is None:
            with suppress(psutil.Error):
                family = (job, *job.children(recursive=True))
                most = max(most, sum(each.memory_info().rss for each in family))
                job.wait(0.5)
        seconds = time.perf_counter() - started
        if job.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(arguments)} failed:\n{log.read()}")
    return Usage(seconds, _busy_seconds() - busy, most / 1e9)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.system)


def by_command(job: Job) -> list[object]:
    return [sys.executable, "-c", _MAIN, *job]


def by_spark_submit(code: Path, job: Job) -> list[object]:
    spark = ("--master", "local[*]", "--driver-memory", "6g", "--conf", "spark.ui.enabled=false")
    return ["spark-submit", *spark, code / "jobs" / f"{job[0]}.py", *job[1:]]


def floor_of(job: Job) -> float:
    started = time.perf_counter()
    for path in (Path(str(option).rpartition("=")[2]) for option in job[1:]):
        if path.is_absolute() and path.is_dir():
            for table in path.rglob("*.parquet"):
                pq.ParquetFile(table).read(use_threads=False)
        elif path.is_absolute():
            with path.open("rb") as file, decompressing(path.name, file) as content:
                while content.read(1 << 20):
                    pass
    return time.perf_counter() - started


def small_jobs(data: Path, work: Path) -> dict[str, Job]:
    def files(pattern: str, option: str = "--input", languages: str = "en fr") -> Job:
        return [option, *(f"{x}={data / pattern.format(x)}.jsonl.gz" for x in languages.split())]

    model: Job = ["--model", work / "model"]
    both = [*model, "--lexicon", work / "lexicon"]
    tests = "wikipedia/en-fr/test.{}"
    news = "tasks/classify-news/{}"
    queries = f"fr={data}/tasks/search-headlines/queries.fr.tsv"
    options: dict[str, Job] = {
        "prepare": files("wikipedia/en-fr/train.{}"),
        "train": ["--corpus", work / "corpus", "--topics", 100],
        "lexicon": [*model, "--corpus", work / "corpus"],
        "index": [*both, *files("tasks/search-headlines/{}", languages="en")],
        "infer": [*model, *files(tests)],
        "match": [*both, *files(tests, "--source", "en"), *files(tests, "--target", "fr")],
        "cluster": [*both, *files("tasks/cluster-news/{}")],
        "classify": [*both, *files(news, "--train", "en"), *files(news, languages="fr")],
        "trends": [*model, *files(news), "--by", "lang", "label"],
        "search": ["--index", work / "index", "--queries", queries],
        "report": model,
        "evaluate": [*model, *files(tests)],
        "topics": model,
        "export": model,
    }
    query: Job = ["search", "--index", work / "index", "--query", "élections au pays de Galles"]
    return {name: [name, *own] for name, own in options.items()} | {"query": query}


def large_jobs(wikipedia: Path, work: Path) -> dict[str, Job]:
    def files(*folders: str) -> Job:
        return [f"{x}={wikipedia / folder / x}.jsonl" for x in _WIKIPEDIAS for folder in folders]

    model: Job = ["--model", work / "model"]
    both = [*model, "--lexicon", work / "lexicon"]
    limits = ("--max-words", 100_000, "--test-fraction", 0.05)
    paired: Job = ["--input", *files("paired")]
    options: dict[str, Job] = {
        "prepare": [*paired, *limits],
        "train": ["--corpus", work / "corpus", "--topics", 1000],
        "lexicon": [*model, "--corpus", work / "corpus"],
        "index": [*both, *paired],
        "infer": [*model, *paired],
        "match": [*both, "--source", files("paired")[1], "--target", files("paired")[0]],
        "cluster": [*both, *paired],
        "report": model,
        "evaluate": model,
    }
    everything = ["--input", *files("paired", "unpaired"), *limits, "--min-languages", 1]
    return {name: [name, *own] for name, own in options.items()} | {
        "query": ["search", "--index", work / "index", "--query", "kings of the Joseon dynasty"],
        "prepare-all": ["prepare", *everything],
        "prepare-dumps": ["prepare", *dump_options(work / "dumps")],
    }


def saved(file: Path, measure: Callable[[], Any]) -> Any:
    if not file.exists():
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def job_usage(code: Path, way: str, job: Job, output: Path) -> Usage:
    """A run that compiled kernels is repeated."""
    command = by_command(job) if way == "command" else by_spark_submit(code, job)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    compiled = set(cache.rglob("*.nbc"))
    measure = partial(usage_of, code, command, None if "--query" in job else output)
    usage = measure()
    return measure() if set(cache.rglob("*.nbc")) - compiled else usage


def python_calls(code: Path, work: Path, index: Path, texts: Path) -> dict[str, float]:
    script = Path(__file__).with_name("python_calls.py")
    for _ in range(2):  # the first compiles
        usage_of(code, [sys.executable, script, work, index, texts, work / "calls.json"])
    return dict(json.loads((work / "calls.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikipedia/ and tasks/")
    parser.add_argument("--release", type=Path, required=True, help="a checkout of that release")
    parser.add_argument("--wikipedia", type=Path, help="a folder with paired/ and unpaired/")
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks/jobs"))
    parser.add_argument("--rows", nargs="+", default=["*"], help="such as 'large/infer/*'")
    parser.add_argument("--again", action="store_true", help="time this code anew")
    options = parser.parse_args()
    data, release, work = (x.resolve() for x in (options.data, options.release, options.work))
    sizes = {"small": (small_jobs(data, work / "small"), data / "wikipedia/en-fr/test.en.jsonl.gz")}
    if wikipedia := options.wikipedia and options.wikipedia.resolve():
        sizes["large"] = (large_jobs(wikipedia, work / "large"), wikipedia / "test/en.jsonl")

    def is_chosen(row: str) -> bool:
        return any(fnmatch(row, pattern) for pattern in options.rows)

    def figures(
        row: str, measure: Callable[[Path, str], Any], version: str, anew: bool = True
    ) -> Any:
        file = work / f"{row.replace('/', '.')}.{version}.json"
        if anew and options.again and version == "here":
            file.unlink(missing_ok=True)
        return saved(file, partial(measure, ROOT if version == "here" else release, version))

    def made(size: str, name: str, version: str) -> Path:
        """The job's output. An index has a cache that only its own version reads quickly."""
        version = version if name == "index" else "release"
        figures(f"{size}/{name}/command", partial(usage, size, name, "command"), version, False)
        return Path(work, size, _STORED[name] if version == "release" else f"{version}-{name}")

    def usage(size: str, name: str, way: str, code: Path, version: str) -> Usage:
        makers: dict[object, str] = {work / size / folder: job for job, folder in _STORED.items()}
        job = sizes[size][0][name]
        job = [made(size, makers[x], version) if x in makers else x for x in job]
        if name == "prepare-dumps" and not (work / size / "dumps").exists():
            write_dumps(data / "wikipedia/en-fr", work / size / "dumps", copies=10)
        is_kept = name in _STORED and (way, version) == ("command", "release")
        output = work / size / (_STORED[name] if is_kept else f"{version}-{name}")
        return job_usage(code, way, job, output)

    def calls(size: str, code: Path, version: str) -> dict[str, float]:
        return python_calls(code, work / size, made(size, "index", version), sizes[size][1])

    print("| Row | Floor | Release | Here | Times as fast | Share of processor time | GB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for size, (jobs, _) in sizes.items():
        (work / size).mkdir(parents=True, exist_ok=True)
        for name, way in ((x, y) for x in jobs for y in ("command", "spark-submit")):
            if is_chosen(row := f"{size}/{name}/{way}"):
                measure = partial(usage, size, name, way)
                before, here = (Usage(*figures(row, measure, x)) for x in ("release", "here"))
                print(
                    f"| {row} | {floor_of(jobs[name]):.2f} | {before.seconds:.1f} "
                    f"| {here.seconds:.1f} | {before.seconds / here.seconds:.1f} "
                    f"| {here.processor_seconds / before.processor_seconds:.2f} "
                    f"| {before.gigabytes:.1f}, {here.gigabytes:.1f} |",
                    flush=True,
                )
        if is_chosen(row := f"{size}/python"):
            old, new = (figures(row, partial(calls, size), x) for x in ("release", "here"))
            for call, seconds in new.items():
                ratio = old[call] / seconds
                print(f"| {row}/{call} | | {old[call]:.3f} | {seconds:.3f} | {ratio:.1f} | | |")
