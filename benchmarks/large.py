"""The jobs on a large corpus with planted topics: time, processor time, memory and topics found.

Each step's output is kept in the work folder, so a run that was interrupted goes on from there.
Options that this script does not know go to `train`.
"""

import argparse
from pathlib import Path

from data_files import LANGUAGES
from harness import KEEP_EVERY_TOKEN, parse_with_training_options, profiled, show
from large_corpus import found_share, write_corpus

JOBS = ("prepare", "train", "infer", "evaluate", "report", "lexicon")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tokens", type=float, default=20e6)
    parser.add_argument("--topics", type=int, default=1000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS[:3])
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"))
    options, of_train = parse_with_training_options(parser)
    work = options.work / f"large-{options.tokens:.0f}-{options.topics}"
    if not (work / "texts").exists():
        write_corpus(work / "unfinished", int(options.tokens), options.topics)
        (work / "unfinished").rename(work / "texts")
    inputs = ["--input", *(f"{lang}={work}/texts/{lang}" for lang in LANGUAGES)]
    corpus = ["--corpus", work / "prepare"]
    model = ["--model", work / "train"]
    commands: dict[str, list[object]] = {
        "prepare": [*inputs, *KEEP_EVERY_TOKEN.split()],
        "train": [*corpus, "--topics", options.topics, *of_train],
        "infer": [*model, *inputs],
        "evaluate": [*model],
        "report": [*model],
        "lexicon": [*model, *corpus, "--source", LANGUAGES[0], "--target", LANGUAGES[1]],
    }
    for job in (job for job in options.jobs if not (work / job).exists()):
        run = profiled(job, *commands[job], "--output", work / job)
        show(
            job,
            seconds=run.seconds,
            processor_seconds=run.processor_seconds,
            driver_processor_seconds=run.driver_processor_seconds,
            driver_gigabytes=max(run.driver),
            worker_gigabytes=max(run.worker),
            java_gigabytes=max(run.java),
            gigabytes=max(run.total),
        )
        if job == "train":
            estimates = {key: run.result.get(f"estimated_{key}") for key in ("seconds", "bytes")}
            show("model", found=found_share(work / job, options.topics), estimated=estimates)


if __name__ == "__main__":
    main()
