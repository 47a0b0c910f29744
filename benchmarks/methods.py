"""Every method of the five applications, with each kind of model, trained on the fixed tokens."""

from pathlib import Path
from typing import Any

from harness import LANGUAGES, arguments, show
from tasks import DATA_HELP, Tasks

from mlptm_spark.cli.session import session

MODELS: dict[str, dict[str, Any]] = {
    **{
        f"{kind}-{topics}": {"kind": kind, "topics": topics}
        for kind in ("bilda", "mixlda")
        for topics in (100, 1000)
    },
    "npsymcorrlda": {"kind": "npsymcorrlda"},
}
WORD_METHODS = ("kl", "js", "tcos", "bc", "cue", "ti", "ti+cue", "basecos")


def measure(tasks: Tasks, corpus: Path, name: str) -> None:
    model = tasks.model(name, corpus, **MODELS[name])
    words = {"model": model, "corpus": corpus}
    found = {x: tasks.lexicon("listed", True, method=x, **words) for x in WORD_METHODS}
    found["bc, pruned"] = tasks.lexicon("listed", True, method="bc", prune=10, **words)
    show(f"{name}: lexicon", **found, auto=tasks.lexicon("lexicon", False, **words))

    given: dict[str, Any] = {"model": model, "lexicon": tasks.work / "lexicon"}
    en, fr = ((x, tasks.data / f"bench/test.{x}.jsonl.gz") for x in LANGUAGES)
    for direction, (source, target) in (("en>fr", (en, fr)), ("fr>en", (fr, en))):
        figures = {x: tasks.match(source, target, method=x, **given) for x in ("js", "auto")}
        show(f"{name}: match {direction}", **figures)
    methods: tuple[str, ...] = ("topics", "names", "topics+names", "auto")
    show(
        f"{name}: cluster", **{x: tasks.cluster("cluster-news", method=x, **given) for x in methods}
    )
    figures = {x: tasks.classify("classify-news", method=x, **given) for x in ("svm", "auto")}
    if MODELS[name].get("topics") == 1000:
        both = [model, tasks.model(name[:-1], corpus, **MODELS[name[:-1]])]
        figures["svm, smoothed"] = tasks.classify("classify-news", method="svm", model=both)
    show(f"{name}: classify", **figures)
    methods = ("basic", "unigram", "unigram-basic", "auto")
    figures = {x: tasks.search("search-headlines", "fr", method=x, **given) for x in methods}
    show(f"{name}: search", **figures)


def main() -> None:
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    options = parser.parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work, options.scorer)
        # The tokenizer stays `auto`, since the test sets are raw text.
        corpus = tasks.corpus(
            "bench", LANGUAGES, stopwords="none", min_df=1, max_df=1, min_tokens=1
        )
        for name in options.models:
            measure(tasks, corpus, name)


if __name__ == "__main__":
    main()
