"""The time of tiedlda's sweeps beside bilda's, with all that a round adds to them."""

from statistics import median

from harness import arguments, show

from mlptm_spark import TrainSettings, train

SWEEPS = 60
REPEATS = 3


def main() -> None:
    parser = arguments(__doc__, "a corpus of up to 10 million tokens")
    parser.add_argument("dictionary")
    parser.add_argument("--topics", type=int, default=50)
    options = parser.parse_args()
    common = {"corpus": options.data, "output": options.work / "timed", "overwrite": True}
    common |= {"topics": options.topics, "sweeps": SWEEPS}
    ratios = []
    for _ in range(REPEATS):
        plain, tied = (
            train(None, TrainSettings(**common, dictionary=given))["seconds"]
            for given in ([], [options.dictionary])
        )
        ratios.append(tied["sample"] / plain["sample"])
    extra = tied["load"] - plain["load"]
    show(options.data.name, topics=options.topics, ratio=median(ratios), seconds_for_ties=extra)


if __name__ == "__main__":
    main()
