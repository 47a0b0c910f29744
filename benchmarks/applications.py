"""The applications' defaults, with models of 400 topics from Wikipedia articles."""

import gzip
import json
from pathlib import Path

from harness import arguments, show
from tasks import DATA_HELP, Tasks

from mlptm_spark.cli.session import session


def openings(file: Path, output: Path, words: int = 50) -> Path:
    with gzip.open(file, "rt", encoding="utf-8") as lines, gzip.open(output, "wt") as cut:
        for row in map(json.loads, lines):
            print(
                json.dumps({"id": row["id"], "text": " ".join(row["text"].split()[:words])}),
                file=cut,
            )
    return output


def trained(tasks: Tasks, lang: str) -> dict[str, Path]:
    corpus = tasks.corpus(f"wikipedia/en-{lang}", ("en", lang))
    model, name = tasks.model(f"model-{lang}", corpus, topics=400), f"lexicon-{lang}"
    made = tasks.job("lexicon", name, model=model, corpus=corpus, source=lang, target="en")
    show(name, **made["counts"], seconds=made["seconds"]["total"])
    return {"model": model, "lexicon": tasks.work / name}


def main() -> None:
    options = arguments(__doc__, DATA_HELP).parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work, options.scorer)
        french = trained(tasks, "fr")
        whole = {x: options.data / f"wikipedia/en-fr/test.{x}.jsonl.gz" for x in ("en", "fr")}
        cut = {x: openings(file, options.work / file.name) for x, file in whole.items()}
        for name, files in (("match", whole), ("match, 50 words", cut)):
            en, fr = files.items()
            show(name, en_fr=tasks.match(en, fr, **french), fr_en=tasks.match(fr, en, **french))
        for task in ("cluster-news", "cluster-stories"):
            show(task, f1=tasks.cluster(task, **french))
        for task in ("classify-news", "classify-leads"):
            off = tasks.classify(task, adapt="off", **french)
            show(task, macro_f1=tasks.classify(task, **french), adapt_off=off)
        show("search-headlines", map=tasks.search("search-headlines", "fr", **french))
        show("search-questions", map=tasks.search("search-questions", "es", **trained(tasks, "es")))


if __name__ == "__main__":
    main()
