"""Time and peak memory of the applications on many documents, and what approximating costs them.

It uses the model that applications.py leaves in --work. scale_documents.py describes the documents.
"""

import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from data_files import LANGUAGES
from harness import arguments, mlptm, profiled, show
from recall import match_recall
from scale_documents import QUERIES, write_collections
from tasks import DATA_HELP

from mlptm_spark import open_index

JOBS = ["index", "queries", "update", "match", "recall", "cluster"]
FURTHER_JOBS = ["lexicon", "search", "cluster-all-pairs", "fresh-index"]
ADDED = 1000  # documents, in an update


def measured(name: str, *options: object) -> None:
    run = profiled(*options)
    memory = {"gigabytes": max(run.total), "driver": max(run.driver), "java": max(run.java)}
    steps = {} if "--update" in options else {"steps": run.result["seconds"]}
    show(name, seconds=run.seconds, **memory, **steps, **run.result.get("metrics", {}))


def measure_queries(name: str, index: Path, folder: Path) -> None:
    """Each query has one right answer: the document of its event, which has its id."""
    started = time.perf_counter()
    opened = open_index(index)
    opening = time.perf_counter() - started
    seconds = []
    precisions = []
    for query in pq.read_table(folder / "queries.fr.parquet").to_pylist():
        started = time.perf_counter()
        hits = opened.search(query["text"], "fr")
        seconds.append(time.perf_counter() - started)
        precisions.append(sum(1 / n for n, x in enumerate(hits, 1) if x.id == str(query["id"])))
    command, _ = mlptm("search", "--index", index, "--query", query["text"])
    median, slowest_tenth = (1000 * np.percentile(seconds, [50, 90])).tolist()
    times = {"first_query": seconds[0], "median_ms": median, "ms_at_90": slowest_tenth}
    show(name, opening=opening, **times, command=command, map_at_10=float(np.mean(precisions)))


def write_added(folder: Path) -> Path:
    """The French counterparts of some English documents that no query asks for."""
    batches = pq.ParquetFile(folder / "pairs.fr.parquet").iter_batches(QUERIES + ADDED)
    first = next(batches)[QUERIES:]
    with pq.ParquetWriter(folder / "added.fr.parquet", first.schema) as writer:
        writer.write_batch(first)
    return folder / "added.fr.parquet"


def main() -> None:
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS + FURTHER_JOBS, default=JOBS)
    options = parser.parse_args()
    work = options.work
    folder = work / f"scale-{options.documents}"
    if not (folder / "queries.fr.parquet").exists():  # it is written last
        folder.mkdir(exist_ok=True)
        write_collections(options.data, folder, options.documents)

    def files(name: str) -> list[str]:
        return [f"{lang}={folder}/{name}.{lang}.parquet" for lang in LANGUAGES]

    en, fr = files("pairs")
    added = f"fr={write_added(folder)}"
    model = work / "model-fr"
    lexicon = work / "lexicon-fr"
    given = ("--model", model, "--lexicon", lexicon)
    clustering = ("cluster", *given, "--input", *files("news"))
    gold = ("--gold", *files("news")) if options.documents <= 100_000 else ()  # the driver holds it
    commands = {
        "lexicon": ("lexicon", "--model", model, "--corpus", work / "corpus-en-fr"),
        "index": ("index", *given, "--input", en),
        "fresh-index": ("index", *given, "--input", en, added),
        "match": ("match", *given, "--source", en, "--target", fr),
        "cluster": (*clustering, *gold),
        "cluster-all-pairs": (*clustering, *gold, "--all-pairs"),
        "search": ("search", "--index", folder / "index", "--queries", files("queries")[1]),
    }
    for job in options.jobs:
        if job in commands:
            measured(job, *commands[job], "--output", folder / job, "--overwrite")
        if job == "update":
            measured(job, "index", "--update", folder / "index", "--input", added)
        if job in ("queries", "update", "fresh-index"):
            measure_queries(
                f"{job}: queries", folder / (job if "index" in job else "index"), folder
            )
        if job == "recall":
            show("match, against exact CSLS", **match_recall(model, lexicon, folder))


if __name__ == "__main__":
    main()
