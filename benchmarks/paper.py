"""The experiments of Cai et al. 2015, 4.3 and 4.4, for every kind and with the defaults."""

from pathlib import Path
from typing import Any

from harness import LANGUAGES, Bench, arguments, show

from mlptm_spark import EvaluateSettings, PrepareSettings, TrainSettings, evaluate, prepare, train
from mlptm_spark.cli.session import session

RUNS: dict[str, dict[str, Any]] = {
    "npsymcorrlda": {"kind": "npsymcorrlda"},
    "npsymcorrlda-lengths": {"kind": "npsymcorrlda", "flags": "lengths"},
    "symcorrlda-learned": {"kind": "symcorrlda"},
    "symcorrlda-50": {"kind": "symcorrlda", "topics": 50},
    **{f"{kind}-80": {"kind": kind, "topics": 80} for kind in ("symcorrlda", "switchlda")},
    **{f"corrlda-{x}-80": {"kind": "corrlda", "topics": 80, "pivot": x} for x in LANGUAGES},
    **{f"{kind}-80": {"kind": kind, "topics": 80} for kind in ("bilda", "mixlda")},
}


def main() -> None:
    options = arguments(__doc__).parse_args()
    bench, corpus = Bench(options.data, options.work, None), str(options.work / "paper-corpus")
    training, test = (
        {lang: [str(bench.file(split, lang))] for lang in LANGUAGES} for split in ("train", "test")
    )
    models = [str(options.work / name) for name in RUNS]
    with session() as spark:
        prepare(
            spark, PrepareSettings(input=training, output=corpus, test_tokens=0.1, overwrite=True)
        )
        learned: dict[str, Any] = {}
        for model, run in zip(models, RUNS.values(), strict=True):
            run = learned | run if run == RUNS["symcorrlda-learned"] else run
            settings = TrainSettings(
                corpus=corpus, output=model, overwrite=True, restart=True, **run
            )
            manifest = train(spark, settings)
            learned = learned or {"topics": manifest["topics"]}
        tokens = evaluate(spark, EvaluateSettings(model=models))
        documents = evaluate(spark, EvaluateSettings(model=models, input=test))

    for name, by_token, by_document in zip(
        RUNS, tokens["models"], documents["models"], strict=True
    ):
        figures = by_token["token_log_likelihood"] | by_document["mrr"]
        show(
            name, topics=by_token["topics"], **figures, perplexity=by_document["perplexity"]["all"]
        )
    for found in tokens["comparisons"] + documents["comparisons"]:
        first, second, better = (
            Path(found[key] or "").name for key in ("first", "second", "better")
        )
        if found["metric"] != "perplexity" and first in ("npsymcorrlda", "symcorrlda-80"):
            name = f"{first} / {second}: {found['metric']} {found['languages']}"
            show(name, better=better, p=f"{found['p_value']:.1g}")


if __name__ == "__main__":
    main()
