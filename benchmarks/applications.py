"""The applications' defaults, with models of 400 topics from Wikipedia articles."""

from pathlib import Path

from data_files import LANGUAGES, read_documents, split_file, write_documents
from harness import arguments, show
from tasks import DATA_HELP, Tasks

from mlptm_spark.cli.session import session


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
    manifest = tasks.job("lexicon", name, model=model, corpus=corpus, source=lang, target="en")
    show(name, **manifest["counts"], seconds=manifest["seconds"]["total"])
    return {"model": model, "lexicon": tasks.work / name}


def main() -> None:
    options = arguments(__doc__, DATA_HELP).parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        french = model_and_lexicon(tasks, "fr")
        articles = options.data / "wikipedia/en-fr"
        whole = {lang: split_file(articles, "test", lang) for lang in LANGUAGES}
        short = {lang: first_words(file, options.work / file.name) for lang, file in whole.items()}
        for name, files in (("match", whole), ("match, 50 words", short)):
            en, fr = files.items()
            show(name, en_fr=tasks.match(en, fr, **french), fr_en=tasks.match(fr, en, **french))
        for task in ("cluster-news", "cluster-stories"):
            show(task, f1=tasks.cluster(task, **french))
        for task in ("classify-news", "classify-leads"):
            unadapted = tasks.classify(task, adapt="off", **french)
            show(task, macro_f1=tasks.classify(task, **french), adapt_off=unadapted)
        show("search-headlines", map=tasks.search("search-headlines", "fr", **french))
        spanish = model_and_lexicon(tasks, "es")
        show("search-questions", map=tasks.search("search-questions", "es", **spanish))


if __name__ == "__main__":
    main()
