"""The applications' defaults with models of 400 topics, and without topics or lexicon."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from data_files import LANGUAGES, read_documents, split_file, write_documents
from harness import arguments, show
from tasks import DATA_HELP, Tasks

from mlptm_spark.cli.session import session
from mlptm_spark.similarity import documents
from mlptm_spark.similarity.searching import Searcher

VARIANTS = ["default", "no-topics", "no-lexicon"]


def first_words(file: Path, output: Path, words: int = 50) -> Path:
    shortened = (
        {"id": document["id"], "text": " ".join(document["text"].split()[:words])}
        for document in read_documents(file)
    )
    write_documents(output, shortened)
    return output


def model_and_lexicon(tasks: Tasks, lang: str) -> dict[str, Path]:
    """For English and `lang`, as the options that the applications take."""
    corpus = tasks.corpus(f"wikipedia/en-{lang}", ("en", lang))
    model = tasks.model(f"model-{lang}", corpus, topics=400)
    name = f"lexicon-{lang}"
    if not (tasks.work / name).exists():
        tasks.job("lexicon", name, model=model, corpus=corpus, source=lang, target="en")
    return {"model": model, "lexicon": tasks.work / name}


@contextmanager
def without_topics() -> Iterator[None]:
    """Users have no option for this. The driver passes these weights on to the tasks."""
    with ExitStack() as patches:
        for job, name in (
            ("match", "MATCHING"),
            ("cluster", "CLUSTERING"),
            ("classify", "CLASSIFYING"),
        ):
            weights = replace(getattr(documents, name), topics=0, word_topics=0)
            patches.enter_context(patch(f"mlptm_spark.applications.{job}.{name}", weights))
        searcher = partial(Searcher, topic_weight=0)
        patches.enter_context(patch("mlptm_spark.applications.batch_search.Searcher", searcher))
        yield


def measure(tasks: Tasks, variant: str, french: dict[str, Any], spanish: dict[str, Any]) -> None:
    articles = tasks.data / "wikipedia/en-fr"
    whole = {lang: split_file(articles, "test", lang) for lang in LANGUAGES}
    short = {lang: first_words(file, tasks.work / file.name) for lang, file in whole.items()}
    for name, files in (("match", whole), ("match, 50 words", short)):
        en, fr = files.items()
        figures = {"en_fr": tasks.match(en, fr, **french), "fr_en": tasks.match(fr, en, **french)}
        show(name, variant=variant, **figures)
    for task in ("cluster-news", "cluster-stories"):
        show(task, variant=variant, f1=tasks.cluster(task, **french))
    for task in ("classify-news", "classify-leads"):
        figures = {"macro_f1": tasks.classify(task, **french)}
        if variant == "default":
            figures["adapt_off"] = tasks.classify(task, adapt="off", **french)
        show(task, variant=variant, **figures)
    for task, lang, given in (
        ("search-headlines", "fr", french),
        ("search-questions", "es", spanish),
    ):
        show(task, variant=variant, map=tasks.search(task, lang, **given))


def main() -> None:
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    options = parser.parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        given = [model_and_lexicon(tasks, lang) for lang in ("fr", "es")]
        for variant in options.variants:
            dropped: dict[str, Any] = {"lexicon": []} if variant == "no-lexicon" else {}
            with without_topics() if variant == "no-topics" else nullcontext():
                measure(tasks, variant, *(each | dropped for each in given))


if __name__ == "__main__":
    main()
