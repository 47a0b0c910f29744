"""`search` on the tasks for choosing its weights: training articles that the model never saw.

A query is a few words from near an article's start. In a task of two languages, its answer is the
opening passage of the English counterpart, among the first passages of all. In the mixed task, each
pair has one document, in either language, which is the text after the opening passage.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from data_files import Document, write_documents
from four_languages import PARTNERS, articles, is_for_tuning, model_and_lexicon
from harness import arguments, show
from tasks import DATA_HELP, Tasks
from tuning_tasks import held_out_pairs, passages

from mlptm_spark import open_index
from mlptm_spark.cli.session import session

_PASSAGES = 3  # from each article
_PASSAGE_WORDS = 120
_QUERIES = 4  # from each counterpart
_QUERY_WORDS = 12
_FEW_PAIRS = 650


class Question(NamedTuple):
    lang: str
    text: str
    answer: str  # a document's id


class SearchingTask(NamedTuple):
    name: str
    folder: Path  # of its index
    questions: list[Question]

    def mrr(self) -> float:
        """At 10."""
        index = open_index(self.folder)
        reciprocals = [
            sum(1 / n for n, hit in enumerate(index.search(text, lang), 1) if hit.id == answer)
            for lang, text, answer in self.questions
        ]
        return float(np.mean(reciprocals))


def questions_from(article: Document, lang: str, answer: str) -> list[Question]:
    texts = passages(article["text"], lang, _QUERY_WORDS)[1 : 1 + _QUERIES]  # past the title
    return [Question(lang, text, answer) for text in texts]


def from_few_pairs(tasks: Tasks, lang: str) -> dict[str, Path]:
    """A model and a lexicon that lack many words, so that spelling has to do more."""
    name = f"few-{lang}"
    corpus = tasks.work / f"corpus-{name}"
    if not corpus.exists():
        ids = {x["id"] for x in articles(tasks.data, lang) if not is_for_tuning(x)}
        ids = set(sorted(ids)[:: max(1, len(ids) // _FEW_PAIRS)])
        inputs = {x: tasks.work / f"texts-{name}/{x}.jsonl.gz" for x in ("en", lang)}
        for own, file in inputs.items():
            write_documents(file, (x for x in articles(tasks.data, own, (lang,)) if x["id"] in ids))
        tasks.job("prepare", corpus.name, input=inputs)
    model = tasks.model(f"model-{name}", corpus, topics=400)
    lexicon = tasks.work / f"lexicon-{name}"
    if not lexicon.exists():
        tasks.job("lexicon", lexicon.name, model=model, corpus=corpus)
    return {"model": model, "lexicon": lexicon}


def tasks_of_two_languages(
    tasks: Tasks, lang: str, from_all_pairs: dict[str, Path]
) -> Iterator[SearchingTask]:
    documents = []
    questions = []
    for english, other in held_out_pairs(tasks.data, lang):
        own = passages(english["text"], "en", _PASSAGE_WORDS)[:_PASSAGES]
        documents += [{"id": f"{english['id']}/{n}", "text": x} for n, x in enumerate(own)]
        questions += questions_from(other, lang, f"{english['id']}/0")
    file = tasks.work / "passages.jsonl.gz"
    write_documents(file, documents)
    for pairs, given in (("all", from_all_pairs), ("few", from_few_pairs(tasks, lang))):
        index = tasks.work / f"index-{pairs}-{lang}"
        tasks.job("index", index.name, input={"en": file}, **given)
        yield SearchingTask(f"{lang}, {pairs} pairs", index, questions)


def mixed_task(tasks: Tasks, given: dict[str, Path]) -> SearchingTask:
    documents = []
    questions = []
    for partner in PARTNERS:
        for number, pair in enumerate(held_out_pairs(tasks.data, partner)):
            sides = list(zip(pair, ("en", partner), strict=True))
            article, lang = sides[number % 2]
            if later := passages(article["text"], lang, _PASSAGE_WORDS)[1 : 1 + _PASSAGES]:
                documents.append({"id": article["id"], "lang": lang, "text": " ".join(later)})
                questions += [x for side in sides for x in questions_from(*side, article["id"])]
    file = tasks.work / "passages.jsonl.gz"
    write_documents(file, documents)
    tasks.job("index", "index-mixed", input={"auto": file}, **given)
    return SearchingTask("mixed", tasks.work / "index-mixed", questions)


def main() -> None:
    options = arguments(__doc__, DATA_HELP).parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        given = model_and_lexicon(tasks, for_tuning=True)
        of_two = [x for lang in PARTNERS for x in tasks_of_two_languages(tasks, lang, given)]
        for task in (*of_two, mixed_task(tasks, given)):
            show(task.name, queries=len(task.questions), mrr=task.mrr())


if __name__ == "__main__":
    main()
