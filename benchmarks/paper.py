"""The experiments of Cai et al. 2015, 4.3 and 4.4, for every kind and with the defaults."""

from pathlib import Path
from typing import Any

from data_files import LANGUAGES
from harness import Bench, arguments, show

from mlptm_spark import EvaluateSettings, PrepareSettings, TrainSettings, evaluate, prepare, train
from mlptm_spark.cli.session import session

RUNS: dict[str, dict[str, Any]] = {
    "npsymcorrlda": {"kind": "npsymcorrlda"},
    "npsymcorrlda-lengths": {"kind": "npsymcorrlda", "flags": "lengths"},
    "symcorrlda-learned": {"kind": "symcorrlda"},
    "symcorrlda-50": {"kind": "symcorrlda", "topics": 50},
    **{f"{kind}-80": {"kind": kind, "topics": 80} for kind in ("symcorrlda", "switchlda")},
    **{
        f"corrlda-{lang}-80": {"kind": "corrlda", "topics": 80, "pivot": lang} for lang in LANGUAGES
    },
    **{f"{kind}-80": {"kind": kind, "topics": 80} for kind in ("bilda", "mixlda")},
}


def main() -> None:
    options = arguments(__doc__).parse_args()
    bench = Bench(options.data, options.work)
    corpus = str(options.work / "paper-corpus")
    training = {lang: [str(bench.file("train", lang))] for lang in LANGUAGES}
    test = {lang: [str(bench.file("test", lang))] for lang in LANGUAGES}
    models = [str(options.work / name) for name in RUNS]
    with session() as spark:
        prepare(
            spark, PrepareSettings(input=training, output=corpus, test_tokens=0.1, overwrite=True)
        )
        topics: dict[str, int] = {}
        for model, (name, run) in zip(models, RUNS.items(), strict=True):
            if name == "symcorrlda-learned":
                run = run | {"topics": topics["npsymcorrlda"]}
            settings = TrainSettings(
                corpus=corpus, output=model, overwrite=True, restart=True, **run
            )
            topics[name] = train(spark, settings)["topics"]
        tokens = evaluate(spark, EvaluateSettings(model=models))
        documents = evaluate(spark, EvaluateSettings(model=models, input=test))

    for name, by_token, by_document in zip(
        RUNS, tokens["models"], documents["models"], strict=True
    ):
        figures = by_token["token_log_likelihood"] | by_document["mrr"]
        show(
            name, topics=by_token["topics"], **figures, perplexity=by_document["perplexity"]["all"]
        )
    for comparison in tokens["comparisons"] + documents["comparisons"]:
        first, second, better = (
            Path(comparison[key] or "").name for key in ("first", "second", "better")
        )
        if comparison["metric"] != "perplexity" and first in ("npsymcorrlda", "symcorrlda-80"):
            name = f"{first} / {second}: {comparison['metric']} {comparison['languages']}"
            show(name, better=better, p=f"{comparison['p_value']:.1g}")


if __name__ == "__main__":
    main()
