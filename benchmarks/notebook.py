"""`fit` and `transform` in a fresh process, beside tomotopy on both cores."""

import json
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import arguments, show, timed
from scoring import score_topics, score_withheld, vocabulary_sizes

import mlptm_spark
from mlptm_spark.text.languages.stopwords import default_stopwords

PEER = (sys.executable, Path(__file__).with_name("peer_programs.py"))
TOPICS = 30
OURS = """
import sys, pandas, mlptm_spark
rows = pandas.read_parquet(sys.argv[1])
texts = rows if len(rows) > 100 else rows["text"].tolist()
topics, lang, runs = sys.argv[2:]
model = mlptm_spark.fit(texts, lang=lang or None, topics=int(topics), runs=runs or None)
model.transform(texts)
print(model._manifest["training"]["end"])
"""


def main() -> None:
    parser = arguments()
    parser.add_argument("--many", type=Path, help="JSON Lines with 100,000 English texts or more")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    news = pd.read_json(options.data / "tasks/classify-news/en.jsonl.gz", lines=True)[["text"]]
    tables = {"news": news, "100 texts": news[:100]}
    if options.many:
        tables["100,000 rows"] = pd.read_json(options.many, lines=True, nrows=100_000)[["text"]]
    stopwords = " ".join(default_stopwords("en"))
    for name, table in tables.items():
        table.to_parquet(file := options.work / "notebook.parquet")
        runs = range(options.runs if len(table) < 10_000 else 1)
        ours, detecting, single = (
            [timed(sys.executable, "-c", OURS, file, TOPICS, *given) for _ in runs]
            for given in (("en", ""), ("", ""), ("en", 1))
        )
        sweeps = int(single[0][1].stdout)
        peer = [timed(*PEER, "tomotopy_rows", TOPICS, sweeps, stopwords, file) for _ in runs]
        seconds = [median(x for x, _ in own) for own in (ours, detecting, single, peer)]
        show(
            name,
            sweeps=sweeps,
            **dict(zip(("ours", "detecting", "single_run", "tomotopy"), seconds, strict=True)),
        )
    _quality_and_one_text(news, options.work)


def _quality_and_one_text(news: pd.DataFrame, work: Path) -> None:
    """tomotopy gets our tokens here, since perplexities of other tokens would not compare."""
    import tomotopy  # not among the development tools

    model = mlptm_spark.fit(news, lang="en", topics=TOPICS, test_fraction=0.15, runs=1)
    folder, corpus = (work / f"notebook-{name}" for name in ("model", "corpus"))
    model.save(folder, overwrite=True, corpus=corpus)
    peer = tomotopy.LDAModel(k=TOPICS, seed=1)
    training = pq.read_table(corpus / "documents", filters=pc.field("split") == "train")
    for tokens in training["tokens"].to_pylist():
        peer.add_doc(list(map(str, tokens)))
    peer.train(json.loads((folder / "manifest.json").read_text())["training"]["end"], workers=0)
    weights = np.zeros((vocabulary_sizes(corpus)["en"], TOPICS))
    by_topic = [peer.get_topic_word_dist(topic) for topic in range(TOPICS)]
    weights[list(map(int, peer.used_vocabs))] = np.transpose(by_topic)
    theirs = score_topics({"en": weights}, np.array(peer.alpha), corpus)
    show(
        "perplexity",
        ours=score_withheld(folder, corpus)["perplexity"],
        tomotopy=theirs["perplexity"],
    )
    for name, texts in (("article", news["text"]), ("sentence", news["text"].str[:120])):
        for lang in ("en", "auto"):
            seconds = []
            for text in texts[:300]:
                started = perf_counter()
                model.transform([text], lang=lang)
                seconds.append(perf_counter() - started)
            show(f"one {name}", lang=lang, milliseconds=1000 * median(seconds))
