"""Training beside MALLET, tomotopy and Spark's LDA. Run it with nothing else running."""

import os
import re
import time
from itertools import islice
from pathlib import Path
from statistics import mean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES, training_texts
from harness import TOPICS, Bench, arguments, show, timed
from pyspark.ml.clustering import LDA
from pyspark.ml.feature import CountVectorizer
from pyspark.sql import SparkSession
from scoring import ALPHA, BETA

from mlptm_spark import TrainSettings, train
from mlptm_spark.engine.spark.session import session

KERNEL_SWEEPS = 100
SEEDS = 3
PASSES = 6  # of Spark's LDA
COMPARISONS = [(100, 0.1, 1000), (1000, 0.05, 300)]  # topics, alpha, and MALLET's sweeps


def ours(bench: Bench) -> None:
    for topics, alpha, _ in COMPARISONS:
        options = ("--topics", topics, "--alpha", alpha, "--beta", BETA)
        bench.train("model", *options, "--sweeps", 4)  # compiles the kernels
        for seed in range(SEEDS):
            seconds, model = bench.train("model", *options, "--seed", seed)
            figures = {"sweeps": model["training"]["end"], **bench.score("model", alpha)}
            show("mlptm-spark", topics=topics, seed=seed, seconds=seconds, **figures)


def kernels(bench: Bench, tokens: int) -> None:
    """On one core, from a random start; the first sweep compiles."""
    for topics, alpha in ((TOPICS, ALPHA), (1000, 0.05), (3500, 0.05)):
        sweeps = islice(bench.sweeps(0, topics=topics, alpha=alpha), 1, KERNEL_SWEEPS + 1)
        seconds = mean(seconds for seconds, _ in sweeps)
        show("kernel", topics=topics, million_tokens_a_second=tokens / seconds / 1e6)


def beside_spark_lda(bench: Bench) -> None:
    """Ours is the first of these lengths that is as good."""
    with session() as spark:
        seconds = spark_lda(spark, bench)
        target = bench.score("mllib")["perplexity"]
        show("Spark's LDA", passes=PASSES, seconds=seconds, perplexity=target)
        corpus, output = str(bench.work / "corpus"), str(bench.work / "model")
        for sweeps in (8, 12, 16, 24, 32):
            settings = TrainSettings(
                corpus=corpus, output=output, alpha=ALPHA, beta=BETA, sweeps=sweeps, overwrite=True
            )
            started = time.perf_counter()
            train(spark, settings)
            seconds = time.perf_counter() - started
            if (perplexity := bench.score("model")["perplexity"]) <= target:
                show("mlptm-spark", sweeps=sweeps, seconds=seconds, perplexity=perplexity)
                return
    raise SystemExit("No run reached the perplexity of Spark's LDA.")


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


def tomotopy_sweep(bench: Bench, sweeps: int) -> float:
    """The mean seconds of a sweep, on one core."""
    import tomotopy  # only this part needs it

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


def training() -> None:
    parts = ["ours", "kernels", "tomotopy", "spark"]
    parser = arguments()
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    parser.add_argument("--mallet", type=Path, help="run MALLET too, from this folder with dist/")
    options = parser.parse_args()
    bench = Bench(options.data / "bench", options.work)
    tokens = bench.prepare()
    if "ours" in options.parts:
        ours(bench)
    if "kernels" in options.parts:
        kernels(bench, tokens)
    if "tomotopy" in options.parts:
        seconds = tomotopy_sweep(bench, KERNEL_SWEEPS)
        show("tomotopy", topics=TOPICS, million_tokens_a_second=tokens / seconds / 1e6)
    if "spark" in options.parts:
        beside_spark_lda(bench)
    for topics, alpha, sweeps in COMPARISONS if options.mallet else []:
        seconds = mallet(bench, options.mallet, topics, alpha, sweeps)
        figures = bench.score("state.gz", alpha)
        figures["million_tokens_a_second"] = tokens * sweeps / seconds / 1e6
        show("MALLET", topics=topics, sweeps=sweeps, seconds=seconds, **figures)
