"""Time and memory of the jobs on a corpus of any size, and the share of planted topics found.

A word is its language's code and a number. Word n belongs to planted topic `n % topics`. A pair of
documents has four topics. 60% of its tokens come from those, and the rest from the whole
vocabulary. Each choice follows Zipf's law.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from data_files import LANGUAGES
from harness import KEEP_EVERY_TOKEN, arguments, profiled, show

from mlptm_spark import TrainSettings
from mlptm_spark.corpus.training_corpus import CorpusSize
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.training.planning.cost_model import CostModel
from mlptm_spark.training.planning.plan import plan_run
from mlptm_spark.training.planning.sizing import spark_settings

JOBS = ("prepare", "train", "infer", "evaluate", "report", "lexicon")
WORDS = 200_000  # in each language
LENGTH = 400  # tokens of a document
TOPICS_OF_A_PAIR = 4
TOPICAL_SHARE = 0.6
PAIRS_IN_A_FILE = 10_000


def write_corpus(folder: Path, tokens: int, topics: int) -> None:
    """Write a folder of Parquet files for each language."""
    pairs = tokens // (LENGTH * len(LANGUAGES))
    names = pa.array(np.arange(WORDS)).cast(pa.string())
    for first in range(0, pairs, PAIRS_IN_A_FILE):
        random = np.random.default_rng(first)
        ids = np.arange(first, min(first + PAIRS_IN_A_FILE, pairs))
        own_topics = random.integers(topics, size=(len(ids), TOPICS_OF_A_PAIR))
        offsets = np.arange(len(ids) + 1, dtype=np.int32) * LENGTH
        for lang in LANGUAGES:
            spellings = pc.binary_join_element_wise(lang, names, "")
            words = spellings.take(_word_numbers(random, own_topics, topics))
            texts = pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ")
            (folder / lang).mkdir(parents=True, exist_ok=True)
            table = pa.table({"id": pa.array(ids).cast(pa.string()), "text": texts})
            pq.write_table(table, folder / lang / f"{first:09}.parquet", row_group_size=2000)


def found_share(model: Path, topics: int) -> float:
    """A planted topic is found if its words are over half of one topic in every language."""
    size = 1 + pc.max(pq.read_table(model / "topics")["topic"]).as_py()
    tokens = np.zeros((len(LANGUAGES), size, topics))
    for file in sorted((model / "topic_words").glob("*.parquet")):
        cells = pq.read_table(file)
        languages = pc.index_in(cells["lang"], pa.array(LANGUAGES)).to_numpy()
        numbers = pc.utf8_ltrim(cells["word"], "".join(LANGUAGES)).cast(pa.int32()).to_numpy()
        places = (languages, cells["topic"].to_numpy(), numbers % topics)
        np.add.at(tokens, places, cells["count"].to_numpy())
    is_majority = tokens > tokens.sum(axis=2, keepdims=True) / 2
    return float(is_majority.all(axis=0).any(axis=0).mean())


def _word_numbers(random: np.random.Generator, own_topics: np.ndarray, topics: int) -> np.ndarray:
    """The tokens of one document for each row of `own_topics`, end to end."""
    pair_of_token = np.repeat(np.arange(len(own_topics)), LENGTH)
    numbers = _ranks(random, WORDS, len(pair_of_token))
    topical = np.flatnonzero(random.random(len(numbers)) < TOPICAL_SHARE)
    chosen = own_topics[pair_of_token[topical], _ranks(random, TOPICS_OF_A_PAIR, len(topical))]
    numbers[topical] = chosen + topics * _ranks(random, WORDS // topics, len(topical))
    return numbers


def _ranks(random: np.random.Generator, choices: int, size: int) -> np.ndarray:
    """Numbers below `choices`, where r has a probability of about `1 / (r + 1.5)`, scaled."""
    return np.expm1(random.uniform(0, np.log1p(choices), size)).astype(np.int64)


def main() -> None:
    """A run that was interrupted goes on from its last job. Unknown options go to `train`."""
    parser = arguments(needs_data=False)
    parser.add_argument("--tokens", type=float, default=20e6)
    parser.add_argument("--topics", type=int, default=1000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS[:3])
    options, of_train = parser.parse_known_args()
    work = options.work / f"large-{options.tokens:.0f}-{options.topics}"
    if not (work / "texts").exists():
        write_corpus(work / "unfinished", int(options.tokens), options.topics)
        (work / "unfinished").rename(work / "texts")
    inputs = ["--input", *(f"{lang}={work}/texts/{lang}" for lang in LANGUAGES)]
    corpus = ["--corpus", work / "prepare"]
    model = ["--model", work / "train"]
    commands: dict[str, list[object]] = {
        "prepare": [*inputs, *KEEP_EVERY_TOKEN.split()],
        "train": [*corpus, "--topics", options.topics, *of_train],
        "infer": [*model, *inputs],
        "evaluate": [*model],
        "report": [*model],
        "lexicon": [*model, *corpus, "--source", LANGUAGES[0], "--target", LANGUAGES[1]],
    }
    for job in (job for job in options.jobs if not (work / job).exists()):
        run = profiled(job, *commands[job], "--output", work / job)
        show(
            job,
            seconds=run.seconds,
            processor_seconds=run.processor_seconds,
            driver_processor_seconds=run.driver_processor_seconds,
            driver_gigabytes=max(run.driver),
            worker_gigabytes=max(run.worker),
            java_gigabytes=max(run.java),
            gigabytes=max(run.total),
        )
        if job == "train":
            estimates = {key: run.result.get(f"estimated_{key}") for key in ("seconds", "bytes")}
            show("model", found=found_share(work / job, options.topics), estimated=estimates)


def estimate() -> None:
    """For the English and French Wikipedias, as docs/sizing.md shows it. Nothing is trained.

    The corpus is assumed: its sizes are round, and each language's 100,000 words follow Zipf's law
    without the 100 commonest, which are stop words.
    """
    parser = argparse.ArgumentParser()
    parser.add_argument("--replicas", type=int)
    replicas = parser.parse_args().replicas
    size = CorpusSize(groups=2_000_000, sides=4_000_000, tokens=2_000_000_000)
    cluster = Cluster(executors=16, cores=8)
    topics = 1000
    shares = np.tile(1 / (np.arange(100_000) + 100), 2)
    frequencies = np.round(size.tokens * shares / shares.sum()).astype(np.int64)
    settings = TrainSettings(corpus="corpus", output="model", topics=topics, replicas=replicas)
    schedule = plan_run(settings, size, size, cluster)
    cost = CostModel(settings.kind, frequencies, size, size, topics, schedule, cluster).estimate()
    show("plan", **schedule.outline())
    show("estimate", **{name: round(value) for name, value in cost._asdict().items()})
    show("settings", **spark_settings(cost, cluster))
