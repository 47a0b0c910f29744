"""From a user's files to their answer, beside tomotopy and bm25s. Each tool may use all cores."""

import json
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from data_files import LANGUAGES
from harness import TOPICS, arguments, mlptm, show, timed

from mlptm_spark import open_index
from mlptm_spark.text.languages.stopwords import default_stopwords

PEER = (sys.executable, Path(__file__).with_name("peer_programs.py"))
QUERIES = 200
QUERY_WORDS = 6


def topics() -> None:
    """tomotopy makes as many sweeps as we did, and drops the same stop words."""
    options = arguments().parse_args()
    files = {x: options.data / f"wikipedia/en-fr/train.{x}.jsonl.gz" for x in LANGUAGES}
    corpus, model = (options.work / f"whole-{name}" for name in ("corpus", "model"))
    inputs = (f"{lang}={file}" for lang, file in files.items())
    preparing, _ = mlptm("prepare", "--input", *inputs, "--output", corpus, "--overwrite")
    training, result = mlptm(
        "train", "--corpus", corpus, "--topics", TOPICS, "--output", model, "--overwrite"
    )
    printing, _ = mlptm("topics", "--model", model)
    ours = preparing + training + printing
    sweeps = result["training"]["end"]
    show("ours", seconds=ours, prepare=preparing, train=training, sweeps=sweeps, **result["counts"])
    stopwords = " ".join(word for lang in LANGUAGES for word in default_stopwords(lang))
    seconds, run = timed(*PEER, "tomotopy_topics", TOPICS, sweeps, stopwords, *files.values())
    show("tomotopy", seconds=seconds, tokens=int(run.stdout.split()[-1]), ratio=seconds / ours)


def search() -> None:
    """English queries on English articles. A query is the first words of an article."""
    parser = arguments(needs_data=False)
    parser.add_argument("articles", type=Path, help="English JSON Lines")
    parser.add_argument("--model", type=Path, required=True)
    options = parser.parse_args()
    import bm25s  # not among the development tools

    ours, theirs = (options.work / f"whole-{name}" for name in ("index", "bm25s"))
    given = ("--model", options.model, "--input", f"en={options.articles}")
    indexing, _ = mlptm("index", *given, "--output", ours, "--overwrite")
    show("index", ours=indexing, bm25s=timed(*PEER, "bm25s_index", options.articles, theirs)[0])

    with options.articles.open("rb") as lines:
        texts = (json.loads(line)["text"] for line in islice(lines, QUERIES))
        queries = [" ".join(text.split()[:QUERY_WORDS]) for text in texts]
    show(
        "a query's command",
        ours=_median(queries[:5], lambda x: mlptm("search", "--index", ours, "--query", x)),
        bm25s=_median(queries[:5], lambda x: timed(*PEER, "bm25s_query", theirs, x)),
    )

    index = open_index(ours)
    peer = bm25s.BM25.load(theirs, load_corpus=True)

    def ask_peer(query: str) -> object:
        words = bm25s.tokenize(query, stopwords="en", show_progress=False)
        return peer.retrieve(words, k=10, show_progress=False)

    show(
        "a query in Python, milliseconds",
        ours=1000 * _median(queries, lambda query: index.search(query, "en")),
        bm25s=1000 * _median(queries, ask_peer),
    )


def _median(queries: list[str], ask: Callable[[str], object]) -> float:
    seconds = []
    for query in queries:
        started = time.perf_counter()
        ask(query)
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds))
