"""For speed.py: MALLET, WarpLDA, tomotopy and Spark's LDA on the benchmark corpus."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomotopy
from data_files import LANGUAGES, training_texts
from harness import TOPICS, Bench, timed
from pyspark.ml.clustering import LDA
from pyspark.ml.feature import CountVectorizer
from pyspark.sql import SparkSession
from scoring import ALPHA, BETA

PASSES = 6


def joined_pairs(bench: Bench) -> list[list[str]]:
    """A pair as one document, whose words are marked with their language."""
    texts = {lang: training_texts(bench.data, lang) for lang in LANGUAGES}
    return [
        [f"{lang}:{word}" for lang in LANGUAGES for word in texts[lang][pair].split()]
        for pair in texts["en"]
    ]


def mallet(bench: Bench, home: Path, topics: int, alpha: float, sweeps: int) -> float:
    """Writes state.gz. Returns the seconds of its sweeps by its own clock: no loading or saving."""
    jars = os.pathsep.join(str(home / "dist" / jar) for jar in ("mallet.jar", "mallet-deps.jar"))
    java = ("java", "-Xmx4g", "-cp", jars)
    for lang in LANGUAGES:
        file = bench.work / f"{lang}.txt"
        texts = training_texts(bench.data, lang)
        # MALLET reads a name, a label and the text. The label is not used.
        file.write_text("".join(f"{name} x {text}\n" for name, text in texts.items()), "utf-8")
        timed(
            *(*java, "cc.mallet.classify.tui.Csv2Vectors", "--keep-sequence", "--preserve-case"),
            *("--input", file, "--output", file.with_suffix(".mallet"), "--token-regex", r"\S+"),
        )
    _, process = timed(
        *(*java, "cc.mallet.topics.PolylingualTopicModel", "--random-seed", 1),
        *("--language-inputs", *(bench.work / f"{lang}.mallet" for lang in LANGUAGES)),
        *("--num-topics", topics, "--alpha", alpha * topics, "--beta", BETA),
        *("--num-iterations", sweeps, "--output-state", bench.work / "state.gz"),
    )
    # Every tenth sweep it prints the milliseconds so far and the likelihood, after tabs.
    milliseconds = re.findall(r"\t(\d+)\t-\d", process.stdout + process.stderr)
    if len(milliseconds) != sweeps // 10:
        raise SystemExit(f"MALLET reported {len(milliseconds) * 10} of {sweeps} sweeps.")
    return int(milliseconds[-1]) / 1000


def warplda(bench: Bench, rscript: Path, topics: int, alpha: float, sweeps: int) -> float:
    """Writes warplda/topic_words, and returns the seconds of training, on one thread."""
    texts = bench.work / "pairs.txt"
    cells = bench.work / "warplda.txt"
    texts.write_text("".join(f"{' '.join(words)}\n" for words in joined_pairs(bench)), "utf-8")
    script = Path(__file__).with_name("warplda.R")
    _, process = timed(rscript, script, texts, cells, topics, alpha, BETA, sweeps)
    names, numbers, counts = zip(
        *map(str.split, cells.read_text("utf-8").splitlines()), strict=True
    )
    languages, words = zip(*(name.split(":", 1) for name in names), strict=True)
    columns = [languages, words, np.array(numbers, int), np.array(counts, float)]
    (bench.work / "warplda/topic_words").mkdir(parents=True, exist_ok=True)
    table = pa.table(list(map(pa.array, columns)), ["lang", "word", "topic", "count"])
    pq.write_table(table, bench.work / "warplda/topic_words/part.parquet")
    return float(process.stdout.split()[-1])


def tomotopy_sweep(bench: Bench, sweeps: int) -> float:
    """The mean seconds of a sweep, on one core."""
    model = tomotopy.LDAModel(k=TOPICS, alpha=ALPHA, eta=BETA, seed=0)
    model.optim_interval = 0
    for words in joined_pairs(bench):
        model.add_doc(words)
    model.train(0, workers=1)
    started = time.perf_counter()
    model.train(sweeps, workers=1)
    return (time.perf_counter() - started) / sweeps


def spark_lda(spark: SparkSession, bench: Bench) -> float:
    """Writes mllib/topic_words, and returns the seconds of `fit` on cached vectors."""
    pairs = spark.createDataFrame([(words,) for words in joined_pairs(bench)], ["words"])
    counter = CountVectorizer(inputCol="words", outputCol="features").fit(pairs)
    vectors = counter.transform(pairs).select("features").cache()
    vectors.count()
    lda = LDA(k=TOPICS, seed=0)
    started = time.perf_counter()
    model = lda.setMaxIter(round(PASSES / lda.getSubsamplingRate())).fit(vectors)
    seconds = time.perf_counter() - started
    vectors.unpersist()
    counts = model.topicsMatrix().toArray() - 1 / TOPICS  # its prior; the scorer adds its own
    rows, topics = np.nonzero(counts > 1e-4)
    languages, words = zip(*(name.split(":", 1) for name in counter.vocabulary), strict=True)
    columns = {"lang": pa.array(languages).take(rows), "word": pa.array(words).take(rows)}
    (bench.work / "mllib/topic_words").mkdir(parents=True, exist_ok=True)
    table = pa.table(columns | {"topic": topics, "count": counts[rows, topics]})
    pq.write_table(table, bench.work / "mllib/topic_words/part.parquet")
    return seconds
