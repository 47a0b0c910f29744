"""Our kernel and our whole `train` command beside MALLET's polylingual model, at K=100.

Run it with nothing else running. We run before and after MALLET, so that a machine whose speed
drifts shows in the spread.
"""

import gzip
import json
import os
import re
from itertools import islice
from pathlib import Path
from statistics import mean

from harness import ALPHA, BETA, GIVEN_PRIORS, LANGUAGES, TOPICS, Bench, arguments, show, timed

KERNEL_SWEEPS = 150


def run_mallet(bench: Bench, home: Path, sweeps: int, tokens: int) -> float:
    """Returns the seconds of its sweeps alone, by its own clock: no start, loading or saving."""
    jars = os.pathsep.join(str(home / "dist" / jar) for jar in ("mallet.jar", "mallet-deps.jar"))
    java = ("java", "-Xmx4g", "-cp", jars)
    for lang in LANGUAGES:
        with gzip.open(bench.file("train", lang), "rt", encoding="utf-8") as lines:
            documents = sorted((str(row["id"]), row["text"]) for row in map(json.loads, lines))
        text = bench.work / f"{lang}.txt"
        text.write_text("".join(f"{name} x {words}\n" for name, words in documents), "utf-8")
        timed(
            *(*java, "cc.mallet.classify.tui.Csv2Vectors", "--keep-sequence", "--preserve-case"),
            *("--input", text, "--output", text.with_suffix(".mallet"), "--token-regex", r"\S+"),
        )
    whole, done = timed(
        *(*java, "cc.mallet.topics.PolylingualTopicModel", "--random-seed", 1),
        *("--language-inputs", *(bench.work / f"{lang}.mallet" for lang in LANGUAGES)),
        *("--num-topics", TOPICS, "--alpha", ALPHA * TOPICS, "--beta", BETA),
        *("--num-iterations", sweeps, "--output-state", bench.work / "state.gz"),
    )
    # Every tenth sweep it prints the milliseconds so far and the likelihood, after tabs.
    milliseconds = re.findall(r"\t(\d+)\t-\d", done.stdout + done.stderr)
    if len(milliseconds) != sweeps // 10:
        raise SystemExit(f"MALLET reported {len(milliseconds) * 10} of {sweeps} sweeps.")
    seconds = int(milliseconds[-1]) / 1000
    speed = tokens * sweeps / seconds / 1e6
    show(
        "mallet",
        seconds=seconds,
        command=whole,
        million_tokens_a_second=speed,
        **bench.score("state.gz"),
    )
    return seconds


def run_ours(bench: Bench, tokens: int) -> tuple[float, float]:
    """Returns the seconds of a sweep on one core, and of the whole command."""
    compiled = islice(bench.sweeps(seed=0), 1, KERNEL_SWEEPS + 1)
    sweep = mean(seconds for seconds, _ in compiled)
    show("kernel", million_tokens_a_second=tokens / sweep / 1e6)
    whole, model = bench.train("model", *GIVEN_PRIORS)
    show("train", seconds=whole, sweeps=model["training"]["end"], **bench.score("model"))
    return sweep, whole


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--mallet", type=Path, required=True, help="the folder that holds dist/")
    parser.add_argument("--mallet-sweeps", type=int, default=1000, help="a multiple of 10")
    options = parser.parse_args()
    bench = Bench(options.data, options.work, options.scorer)
    tokens = bench.prepare()
    show("4 sweeps, compiling the kernels", seconds=bench.train("model", "--sweeps", 4)[0])
    before = run_ours(bench, tokens)
    mallet = run_mallet(bench, options.mallet, options.mallet_sweeps, tokens)
    sweep, whole = map(mean, zip(before, run_ours(bench, tokens), strict=True))
    show("ratios", kernel=mallet / options.mallet_sweeps / sweep, whole_command=mallet / whole)


if __name__ == "__main__":
    main()
