"""The default `train` beside an earlier release's: its time, and the model's quality."""

import json
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from every_job import ROOT, job_usage, saved
from harness import arguments, show
from scoring import score_withheld


def main() -> None:
    """A run that was interrupted goes on from its last model. Unknown options go to `train`."""
    parser = arguments(needs_data=False)
    parser.add_argument("corpus", type=Path, help="prepared with --test-fraction, by the release")
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--topics", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--seeds", type=int, default=3)
    options, of_train = parser.parse_known_args()
    corpus = options.corpus.resolve()
    work = options.work.resolve() / "-".join(["schedule", corpus.name, *of_train])
    work.mkdir(parents=True, exist_ok=True)

    def measure(code: Path, topics: int, seed: int, model: Path) -> dict[str, Any]:
        job = ["train", f"--corpus={corpus}", f"--topics={topics}", f"--seed={seed}", *of_train]
        usage = job_usage(code, "command", [*job], model)
        manifest = json.loads((model / "manifest.json").read_text())
        figures = {"seconds": usage.seconds, "estimated_seconds": manifest["estimated_seconds"]}
        figures |= {"gigabytes": usage.gigabytes, "final_topics": manifest["topics"]}
        return figures | score_withheld(model, corpus)

    versions = {"here": ROOT} | ({"release": options.release.resolve()} if options.release else {})
    for topics in options.topics:
        for version, code in versions.items():
            runs = [
                saved(
                    work / f"{version}-{topics}-{seed}.json",
                    partial(measure, code, topics, seed, work / f"{version}-{topics}"),
                )
                for seed in range(options.seeds)
            ]
            means = {name: fmean(run[name] for run in runs) for name in runs[0]}
            show(version, topics=topics, seeds=options.seeds, **means)
