"""Searching and clustering one collection in four languages, whose languages are not given."""

import random
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import scoring
from data_files import Document, read_documents, write_documents
from four_languages import FOUR_LANGUAGES, model_and_lexicon
from harness import arguments, show
from mixed_search import MixedSearch
from tasks import DATA_HELP, Tasks

import mlptm_spark
from mlptm_spark.cli.session import session
from mlptm_spark.text.language_detection import detected_language

BATCHES = 3
_ORDERS = 5  # of the documents, since the result depends on which come first


def measure_search(tasks: Tasks, given: Mapping[str, Path]) -> None:
    task = MixedSearch.read(tasks.data)
    file = tasks.work / "mixed.jsonl.gz"
    write_documents(file, task.documents)
    tasks.job("index", "index", input={"auto": file}, **given)
    index = mlptm_spark.open_index(tasks.work / "index")
    rankings = {x["id"]: index.search(x["text"], x["lang"], len(index)) for x in task.queries}
    task.show("search-mixed", {x: [hit.id for hit in hits] for x, hits in rankings.items()})
    detected = {x["id"]: index.search(x["text"], top=len(index)) for x in task.queries}
    ids = {x: [hit.id for hit in hits] for x, hits in detected.items()}
    show("search-mixed, languages detected", map=task.cross_map(ids))
    right = [
        detected_language(x["text"], FOUR_LANGUAGES, only_expected=True) == x["lang"]
        for x in task.queries
    ]
    show("search-mixed: queries", language_right=float(np.mean(right)))

    stored = pq.read_table(tasks.work / "index/documents").to_pylist()
    words = {row["id"]: set(row["words"].split()) for row in stored}
    hits = [hit for own in rankings.values() for hit in own[:10]]
    named = [each["document"] in words[hit.id] for hit in hits for each in hit.why["words"]]
    with_words = float(np.mean([bool(hit.why["words"]) for hit in hits]))
    show("search-mixed: why", words_in_document=float(np.mean(named)), hits_with_words=with_words)


def clustered(
    tasks: Tasks, given: Mapping[str, Path], documents: list[Document], batches: int
) -> dict[str, float]:
    """The ids would give the events away, so the documents get others."""
    rows = [{"id": str(number), "text": each["text"]} for number, each in enumerate(documents)]
    file = tasks.work / "batch.jsonl.gz"
    output = tasks.work / "events"
    for number in range(batches):
        write_documents(file, rows[number::batches])
        earlier = output if number else None
        tasks.job("cluster", output.name, input={"auto": file}, start_from=earlier, **given)
    found = pq.read_table(output / "clusters").to_pylist()
    true = [documents[int(row["id"])] for row in found]
    right = sum(row["lang"] == own["lang"] for row, own in zip(found, true, strict=True))
    f1 = scoring.b_cubed_f1([row["cluster"] for row in found], [x["event"] for x in true])
    return {"f1": f1, "language_right": right / len(documents)}


def news_in_order(data: Path, seed: int) -> list[Document]:
    folder = data / "tasks/cluster-news"
    documents = [x for lang in FOUR_LANGUAGES for x in read_documents(folder / f"{lang}.jsonl.gz")]
    random.Random(seed).shuffle(documents)
    return documents


def measure_clustering(tasks: Tasks, given: Mapping[str, Path]) -> None:
    show("cluster-news", **clustered(tasks, given, news_in_order(tasks.data, 0), batches=1))
    for seed in range(_ORDERS):
        figures = clustered(tasks, given, news_in_order(tasks.data, seed), BATCHES)
        show("cluster-news, in batches", seed=seed, **figures)


def main() -> None:
    options = arguments(__doc__, DATA_HELP).parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        given = model_and_lexicon(tasks)
        measure_search(tasks, given)
        measure_clustering(tasks, given)


if __name__ == "__main__":
    main()
