"""`npsymcorrlda` on real text: from two starts, beside `bilda`, and what its sweeps cost."""

from itertools import islice
from statistics import mean

from harness import GIVEN_PRIORS, Bench, arguments, show

WARM_UP_SWEEPS = 15
TIMED_SWEEPS = 10


def sweep_costs(bench: Bench, topics: int) -> dict[str, float]:
    """As multiples of `bilda`'s. The kinds take turns, so that a drifting machine favours none."""
    kinds = ("bilda", "switchlda", "corrlda", "symcorrlda", "npsymcorrlda")
    turns = zip(*(bench.sweeps(0, kind=kind, topics=topics) for kind in kinds), strict=True)
    timed_turns = islice(turns, WARM_UP_SWEEPS, WARM_UP_SWEEPS + TIMED_SWEEPS)
    timings = [[seconds for seconds, _ in turn] for turn in timed_turns]
    means = [mean(seconds) for seconds in zip(*timings, strict=True)]
    return {kind: seconds / means[0] for kind, seconds in zip(kinds[1:], means[1:], strict=True)}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--starts", type=int, nargs="*", default=[10, 500])
    parser.add_argument("--resolution", type=float, default=1.0)
    parser.add_argument("--sweep-costs", type=int, nargs="*", default=[100, 400], metavar="K")
    parser.add_argument("--alone", action="store_true", help="leave out bilda")
    options = parser.parse_args()
    bench = Bench(options.data, options.work)
    bench.prepare()
    for start in options.starts:
        settings = ("--kind", "npsymcorrlda", "--topics", start, "--resolution", options.resolution)
        seconds, model = bench.train("learned", *settings)
        figures = {
            "topics": model["topics"],
            **model["training"]["search"],
            **bench.score("learned"),
        }
        show(f"npsymcorrlda from {start}", seconds=seconds, **figures)
        if options.alone:
            continue
        seconds, _ = bench.train("fixed", "--topics", model["topics"], *GIVEN_PRIORS)
        show(f"bilda with {model['topics']}", seconds=seconds, **bench.score("fixed"))
    for topics in options.sweep_costs:
        show(f"a sweep with {topics} topics", **sweep_costs(bench, topics))


if __name__ == "__main__":
    main()
