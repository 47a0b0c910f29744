"""Time and peak memory of the applications on many documents, and what approximating costs them.

A document is 400 words: passages from the starts of four training articles. Documents made from the
same four are one event.
"""

import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES, training_texts
from harness import arguments, mlptm, profiled, show
from recall import match_recall
from tasks import Tasks

from mlptm_spark import open_index

JOBS = ["index", "queries", "update", "match", "recall", "cluster"]
FURTHER_JOBS = ["lexicon", "search", "cluster-all-pairs", "fresh-index"]
ADDED = 1000  # documents, in an update
ARTICLES_PER_EVENT = 4
PASSAGE_WORDS = 100
QUERIES = 1000
_ROW_GROUP = 5000
_SCHEMA = pa.schema({"id": pa.int64(), "event": pa.int64(), "text": pa.string()})


def write_collections(data: Path, folder: Path, size: int) -> None:
    """`pairs` has one document an event and language; `news` has events of any size."""
    random = np.random.default_rng(0)
    passages = {}
    for lang in LANGUAGES:
        texts = training_texts(data / "wikipedia/en-fr", lang).values()
        passages[lang] = [text.split()[: 2 * PASSAGE_WORDS] for text in texts]
    articles = random.integers(len(passages["en"]), size=(size, ARTICLES_PER_EVENT))
    news = np.repeat(np.arange(size), np.minimum(random.zipf(2.2, size), 100))[:size]
    in_french = random.random(size) < 0.5

    def write(name: str, lang: str, events: np.ndarray, length: int = PASSAGE_WORDS) -> None:
        own = passages[lang]
        slack = np.array([max(1, len(words) - length) for words in own])
        with pq.ParquetWriter(folder / f"{name}.{lang}.parquet", _SCHEMA) as writer:
            for first in range(0, len(events), _ROW_GROUP):
                group = events[first : first + _ROW_GROUP]
                chosen = articles[group]
                starts = random.integers(slack[chosen])
                texts = [
                    " ".join(" ".join(own[x][at : at + length]) for x, at in zip(*row, strict=True))
                    for row in zip(chosen.tolist(), starts.tolist(), strict=True)
                ]
                writer.write_table(
                    pa.table([first + np.arange(len(group)), group, texts], _SCHEMA.names)
                )

    for lang, in_language in zip(LANGUAGES, (~in_french, in_french), strict=True):
        write("pairs", lang, np.arange(size))
        write("news", lang, news[in_language])
    write("queries", "fr", np.arange(QUERIES), length=3)


def measured(name: str, *options: object) -> None:
    run = profiled(*options)
    memory = {"gigabytes": max(run.total), "scratch_gigabytes": max(run.scratch)}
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
    parser = arguments()
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS + FURTHER_JOBS, default=JOBS)
    options = parser.parse_args()
    work = options.work
    model, lexicon = Tasks(options.data, work).from_pairs("fr").values()
    folder = work / f"scale-{options.documents}"
    if not (folder / "queries.fr.parquet").exists():  # it is written last
        folder.mkdir(exist_ok=True)
        write_collections(options.data, folder, options.documents)

    def files(name: str) -> list[str]:
        return [f"{lang}={folder}/{name}.{lang}.parquet" for lang in LANGUAGES]

    en, fr = files("pairs")
    added = f"fr={write_added(folder)}"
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
