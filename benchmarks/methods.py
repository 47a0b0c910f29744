"""Every method of the five applications, with each kind of model, trained on the fixed tokens."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from data_files import LANGUAGES, split_file
from harness import arguments, show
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
LEXICON_METHODS = ("kl", "js", "tcos", "bc", "cue", "ti", "ti+cue", "basecos")


def measure(tasks: Tasks, corpus: Path, name: str, only_auto: bool) -> None:
    model = tasks.model(name, corpus, **MODELS[name])
    inputs: dict[str, Any] = {"model": model, "corpus": corpus}
    accuracies = {}
    if not only_auto:
        accuracies = {method: tasks.lexicon(method=method, **inputs) for method in LEXICON_METHODS}
        accuracies["bc, pruned"] = tasks.lexicon(method="bc", prune=10, **inputs)
    # This one runs last, since the other applications use the lexicon that it leaves.
    accuracies["auto"] = tasks.lexicon(whole_vocabulary=True, **inputs)
    show(f"{name}: lexicon", **accuracies)

    def by_method(job: Callable[..., float], methods: str, *test_set: object) -> dict[str, float]:
        return {
            method: job(*test_set, method=method, model=model, lexicon=tasks.work / "lexicon")
            for method in (["auto"] if only_auto else methods.split())
        }

    en, fr = ((lang, split_file(tasks.data / "bench", "test", lang)) for lang in LANGUAGES)
    show(f"{name}: match en>fr", **by_method(tasks.match, "js auto", en, fr))
    show(f"{name}: match fr>en", **by_method(tasks.match, "js auto", fr, en))
    figures = by_method(tasks.cluster, "topics names topics+names auto", "cluster-news")
    show(f"{name}: cluster", **figures)
    figures = by_method(tasks.classify, "svm auto", "classify-news")
    if MODELS[name].get("topics") == 1000 and not only_auto:
        smaller = f"{MODELS[name]['kind']}-100"
        both = [model, tasks.model(smaller, corpus, **MODELS[smaller])]
        figures["svm, smoothed"] = tasks.classify("classify-news", method="svm", model=both)
    show(f"{name}: classify", **figures)
    figures = by_method(tasks.search, "basic unigram unigram-basic auto", "search-headlines", "fr")
    show(f"{name}: search", **figures)


def main() -> None:
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--only-auto", action="store_true", help="skip the papers' methods")
    options = parser.parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        # The tokenizer stays `auto`, since the test sets are raw text.
        corpus = tasks.corpus(
            "bench", LANGUAGES, stopwords="none", min_df=1, max_df=1, min_tokens=1
        )
        for name in options.models:
            measure(tasks, corpus, name, options.only_auto)


if __name__ == "__main__":
    main()
