"""Time and peak memory of the applications on 100,000 documents, and what sampling costs them.

It uses the model that applications.py leaves in --work. A document is 400 words: passages from the
starts of four training articles. Documents made from the same four are one event.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES, training_texts
from harness import arguments, profiled, show
from recall import cluster_recall, match_recall
from tasks import DATA_HELP

ARTICLES_PER_EVENT = 4
PASSAGE_WORDS = 100
QUERIES = 1000
FEW_DOCUMENTS = 2000  # few enough for exact linkage


def write_collections(data: Path, folder: Path, size: int) -> None:
    """`pairs` has one document an event and language; `news` has events of any size."""
    random = np.random.default_rng(0)
    openings = {}
    for lang in LANGUAGES:
        texts = training_texts(data / "wikipedia/en-fr", lang).values()
        openings[lang] = [text.split()[: 2 * PASSAGE_WORDS] for text in texts]
    articles = random.integers(len(openings["en"]), size=(size, ARTICLES_PER_EVENT))
    news = np.repeat(np.arange(size), np.minimum(random.zipf(2.2, size), 100))[:size]
    in_french = random.random(size) < 0.5

    def write(name: str, lang: str, events: np.ndarray, length: int = PASSAGE_WORDS) -> None:
        def passage(words: list[str]) -> str:
            start = random.integers(max(1, len(words) - length))
            return " ".join(words[start : start + length])

        texts = [
            " ".join(passage(openings[lang][article]) for article in articles[event])
            for event in events
        ]
        table = pa.table({"id": np.arange(len(events)), "event": events, "text": texts})
        pq.write_table(table, folder / f"{name}.{lang}.parquet", row_group_size=5000)

    for lang, in_language in zip(LANGUAGES, (~in_french, in_french), strict=True):
        write("pairs", lang, np.arange(size))
        write("news", lang, news[in_language])
        write("few", lang, news[:FEW_DOCUMENTS][in_language[:FEW_DOCUMENTS]])
    write("queries", "fr", np.arange(QUERIES), length=3)


def measured(name: str, *options: object) -> None:
    run = profiled(*options, "--overwrite")
    figures = {"gigabytes": max(run.total), "steps": run.result["seconds"]}
    show(name, seconds=run.seconds, **figures, **run.result["metrics"])


def main() -> None:
    jobs = ["lexicon", "match", "cluster", "search", "recall"]
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    options = parser.parse_args()
    work = options.work
    folder = work / f"scale-{options.documents}"
    if not folder.exists():
        folder.mkdir()
        write_collections(options.data, folder, options.documents)

    def files(name: str) -> list[str]:
        return [f"{lang}={folder}/{name}.{lang}.parquet" for lang in LANGUAGES]

    en, fr = files("pairs")
    model = work / "model-fr"
    lexicon = work / "lexicon-fr"
    commands = {
        "lexicon": ("--corpus", work / "corpus-en-fr", "--source", "fr", "--target", "en"),
        "match": ("--source", en, "--target", fr, "--gold", "same-id"),
        "cluster": ("--input", *files("news"), "--gold", *files("news")),
        "search": ("--queries", files("queries")[1], "--input", en),
    }
    for job in (job for job in commands if job in options.jobs):
        given = () if job == "lexicon" else ("--lexicon", lexicon)
        measured(job, job, "--model", model, *given, *commands[job], "--output", folder / job)
    if "recall" in options.jobs:
        show("match, against exact CSLS", **match_recall(model, lexicon, folder))
        show("cluster, against exact linkage", **cluster_recall(model, lexicon, folder))


if __name__ == "__main__":
    main()
