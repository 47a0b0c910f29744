"""Whole commands of each job, beside an earlier release on the same model and files.

The release makes the corpus, the model and the lexicon. Every command is run once before it is
timed, so that its kernels are compiled.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
_MAIN = "import sys; from mlptm_spark.cli.main import main; sys.exit(main())"


def seconds_of(code: Path, *arguments: object) -> float:
    # Otherwise Spark's workers would import the package in the current folder.
    environment = os.environ | {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"}
    command = [sys.executable, "-c", _MAIN, *map(str, arguments), "--overwrite"]
    started = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return time.perf_counter() - started


def commands(data: Path, work: Path) -> dict[str, list[object]]:
    def files(pattern: str, option: str = "--input", languages: str = "en fr") -> list[object]:
        return [option, *(f"{x}={data / pattern.format(x)}.jsonl.gz" for x in languages.split())]

    model: list[object] = ["--model", work / "model"]
    both = [*model, "--lexicon", work / "lexicon"]
    tests = "wikipedia/en-fr/test.{}"
    news = "tasks/classify-news/{}"
    return {
        "prepare": files("wikipedia/en-fr/train.{}"),
        "train": ["--corpus", work / "corpus", "--topics", 100],
        "lexicon": [*model, "--corpus", work / "corpus"],
        "infer": [*model, *files(tests)],
        "match": [*both, *files(tests, "--source", "en"), *files(tests, "--target", "fr")],
        "cluster": [*both, *files("tasks/cluster-news/{}")],
        "classify": [*both, *files(news, "--train", "en"), *files(news, languages="fr")],
        "trends": [*model, *files(news), "--by", "lang", "label"],
        "index": [*both, *files("tasks/search-headlines/{}", languages="en")],
        "report": model,
        "evaluate": [*model, *files(tests)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikipedia/ and tasks/")
    parser.add_argument("--release", type=Path, required=True, help="a checkout of that release")
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks/jobs"))
    parser.add_argument("--jobs", nargs="+", help="those to time (default: all)")
    parser.add_argument("--master", default="local[2]", help="for this code's runs on Spark")
    options = parser.parse_args()
    work = options.work.resolve()
    release = options.release.resolve()
    jobs = commands(options.data.resolve(), work)
    for job, output in (("prepare", "corpus"), ("train", "model"), ("lexicon", "lexicon")):
        if not (work / output / "manifest.json").exists():
            seconds_of(release, job, *jobs[job], "--output", work / output)

    print("| Job | Release: seconds | Here | On Spark | Times as fast |\n|---|--:|--:|--:|--:|")
    for job in options.jobs or jobs:
        if not (saved := work / f"{job}.json").exists():  # so that a run can resume
            command = [job, *jobs[job], "--output"]
            ways: list[tuple[Any, ...]] = [
                (release, *command, work / f"release-{job}"),
                (ROOT, *command, work / f"here-{job}"),
                (ROOT, *command, work / f"spark-{job}", "--master", options.master),
            ]
            for way in ways[:2]:
                seconds_of(*way)
            saved.write_text(json.dumps([seconds_of(*way) for way in ways]))
        before, here, on_spark = json.loads(saved.read_text())
        print(
            f"| `{job}` | {before:.1f} | {here:.1f} | {on_spark:.1f} | {before / here:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
