"""The kinds of model: the paper's experiments, learning the number of topics, and baselines."""

from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from data_files import LANGUAGES, split_file, training_texts, write_documents
from harness import GIVEN_PRIORS, Bench, arguments, show
from scipy.linalg import eigvalsh
from scipy.sparse import diags_array, hstack
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from tasks import VERBATIM, Tasks

PAPER_RUNS: dict[str, dict[str, Any]] = {
    "npsymcorrlda": {"kind": "npsymcorrlda"},
    "npsymcorrlda-lengths": {"kind": "npsymcorrlda", "flags": "lengths"},
    "symcorrlda-learned": {"kind": "symcorrlda"},
    "symcorrlda-50": {"kind": "symcorrlda", "topics": 50},
    **{f"{kind}-80": {"kind": kind, "topics": 80} for kind in ("symcorrlda", "switchlda")},
    **{
        f"corrlda-{lang}-80": {"kind": "corrlda", "topics": 80, "pivot": lang} for lang in LANGUAGES
    },
    **{f"{kind}-80": {"kind": kind, "topics": 80} for kind in ("bilda", "mixlda")},
}
DIMENSIONS = 500  # of lsi

# The planted topics.
VOCABULARY_SIZE = 5000  # in each language, whose words are named `en0`, `en1` and so on
WORD_PRIOR = 0.01
DOCUMENT_CONCENTRATION = 2.0  # the sum of alpha
MIN_LENGTH = 50
MEAN_LENGTH = 200


def paper() -> None:
    """Sections 4.3 and 4.4 of Cai et al. 2015, for every kind and with the defaults."""
    options = arguments().parse_args()
    tasks = Tasks(options.data, options.work)
    training, test = (
        {lang: split_file(tasks.data / "wikipedia/en-fr", split, lang) for lang in LANGUAGES}
        for split in ("train", "test")
    )
    tasks.job("prepare", "paper-corpus", input=training, test_tokens=0.1)
    topics: dict[str, int] = {}
    for name, run in PAPER_RUNS.items():
        if name == "symcorrlda-learned":
            run = run | {"topics": topics["npsymcorrlda"]}
        corpus = tasks.work / "paper-corpus"
        topics[name] = tasks.job("train", f"paper/{name}", corpus=corpus, **run)["topics"]
    models = [tasks.work / "paper" / name for name in PAPER_RUNS]
    tokens = tasks.job("evaluate", "evaluate", model=models)
    documents = tasks.job("evaluate", "evaluate", model=models, input=test)

    for name, by_token, by_document in zip(
        PAPER_RUNS, tokens["models"], documents["models"], strict=True
    ):
        figures = by_token["token_log_likelihood"] | by_document["mrr"]
        show(
            name, topics=by_token["topics"], **figures, perplexity=by_document["perplexity"]["all"]
        )
    for comparison in tokens["comparisons"] + documents["comparisons"]:
        first, second, better = (
            Path(comparison[key] or "").name for key in ("first", "second", "better")
        )
        if comparison["metric"] != "perplexity" and first in ("npsymcorrlda", "symcorrlda-80"):
            name = f"{first} / {second}: {comparison['metric']} {comparison['languages']}"
            show(name, better=better, p=f"{comparison['p_value']:.1g}")


def learned() -> None:
    parser = arguments()
    parser.add_argument("--starts", type=int, nargs="+", default=[10, 500])
    parser.add_argument("--resolution", type=float, default=1.0)
    parser.add_argument("--alone", action="store_true", help="leave out bilda")
    options = parser.parse_args()
    bench = Bench(options.data / "bench", options.work)
    bench.prepare()
    for start in options.starts:
        settings = ("--kind", "npsymcorrlda", "--topics", start, "--resolution", options.resolution)
        seconds, model = bench.train("learned", *settings)
        figures = {
            "topics": model["topics"],
            **model["training"]["search"],
            **bench.score("learned"),
        }
        show(f"npsymcorrlda from {start}", seconds=seconds, **figures)
        if options.alone:
            continue
        seconds, _ = bench.train("fixed", "--topics", model["topics"], *GIVEN_PRIORS)
        show(f"bilda with {model['topics']}", seconds=seconds, **bench.score("fixed"))


def draw_pair(random: np.random.Generator, alpha: np.ndarray) -> np.ndarray:
    """A pair's tokens by language and topic, as `symcorrlda` assumes that they arise.

    A pivot token takes its topic from its own document's mixture. Every other token copies the
    topic of a pivot token in the other language.
    """
    lengths = MIN_LENGTH + random.poisson(MEAN_LENGTH - MIN_LENGTH, size=2)
    pivot_shares = random.dirichlet([1, 1])
    pivots = random.binomial(lengths, pivot_shares).clip(min=1)
    pivot_counts = random.multinomial(pivots, random.dirichlet(alpha, size=2))
    copied_mixtures = (pivot_counts / pivots[:, None])[::-1]
    return np.asarray(pivot_counts + random.multinomial(lengths - pivots, copied_mixtures))


def plant(folder: Path, topics: int, pairs: int, seed: int) -> dict[str, np.ndarray]:
    """Writes LANG.jsonl.gz. Returns each language's P(word | topic), with a row for each topic."""
    random = np.random.default_rng(seed)
    alpha = DOCUMENT_CONCENTRATION * random.dirichlet([5] * topics)  # topics of unequal sizes
    counts = np.stack([draw_pair(random, alpha) for _ in range(pairs)], axis=1)
    phi = {}
    for lang, document_topics in zip(LANGUAGES, counts, strict=True):
        phi[lang] = random.dirichlet([WORD_PRIOR] * VOCABULARY_SIZE, size=topics)
        tokens: list[list[int]] = [[] for _ in range(pairs)]
        for topic, probabilities in enumerate(phi[lang]):
            documents = np.repeat(np.arange(pairs), document_topics[:, topic])
            words = random.choice(VOCABULARY_SIZE, len(documents), p=probabilities)
            for document, word in zip(documents, words, strict=True):
                tokens[document].append(word)
        texts = (" ".join(f"{lang}{word}" for word in random.permutation(ids)) for ids in tokens)
        rows = ({"id": str(number), "text": text} for number, text in enumerate(texts))
        write_documents(folder / f"{lang}.jsonl.gz", rows)
    return phi


def recovery(model: Path, phi: dict[str, np.ndarray]) -> dict[str, float]:
    """How many topics hold 99% of the tokens, and the share of true topics that have a match."""
    table = pq.read_table(model / "topic_words").to_pandas()
    sizes = np.sort(table.groupby("topic")["count"].sum())[::-1]
    cosines = []
    for lang, planted in phi.items():
        rows = table[table["lang"] == lang]
        learned = np.full((VOCABULARY_SIZE, table["topic"].max() + 1), 1e-9)
        learned[rows["word"].str.removeprefix(lang).astype(int), rows["topic"]] = rows["count"]
        norms = np.outer(np.linalg.norm(planted, axis=1), np.linalg.norm(learned, axis=0))
        cosines.append(planted @ learned / norms)
    return {
        "holding_99_percent": int(np.searchsorted(np.cumsum(sizes), 0.99 * sizes.sum())) + 1,
        "recovered": float(np.mean(np.min(cosines, axis=0).max(axis=1) > 0.9)),
    }


def planted() -> None:
    parser = arguments(needs_data=False)
    parser.add_argument("--topics", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    work = options.work / "planted"
    tasks = Tasks(work, work)
    for true_topics in options.topics:
        phi = plant(work, true_topics, options.documents, options.seed)
        tasks.job("prepare", "corpus", input={x: work / f"{x}.jsonl.gz" for x in LANGUAGES})
        for start, replicas in product((1, 300), (1, 8)):
            run = {"topics": start, "partitions": replicas, "replicas": replicas}
            model = tasks.job("train", "model", corpus=work / "corpus", kind="npsymcorrlda", **run)
            name = f"{true_topics} topics, from {start}, {replicas} replicas"
            show(name, topics=model["topics"], **recovery(work / "model", phi))


def exact_singular_values(tasks: Tasks) -> np.ndarray:
    sides = []
    for lang in LANGUAGES:
        texts = training_texts(tasks.data / "bench", lang).values()
        counts = CountVectorizer(analyzer=str.split).fit_transform(texts)
        idf = np.log((len(texts) + 1) / np.ravel(counts.sign().sum(axis=0)))
        sides.append(normalize(counts.log1p() @ diags_array(idf)))
    matrix = hstack(sides, format="csr")
    return np.asarray(np.sqrt(eigvalsh((matrix @ matrix.T).toarray())[::-1][:DIMENSIONS]))


def measure_lsi(tasks: Tasks, seeds: int) -> None:
    corpus = tasks.corpus("bench", LANGUAGES, **VERBATIM)
    exact = exact_singular_values(tasks)
    en, fr = ((lang, split_file(tasks.data / "bench", "test", lang)) for lang in LANGUAGES)
    for seed in range(seeds):
        trained = tasks.job("train", "lsi", corpus=corpus, kind="lsi", topics=DIMENSIONS, seed=seed)
        values = pq.read_table(tasks.work / "lsi/topics")["singular_value"].to_numpy()
        given = {"model": tasks.work / "lsi", "method": "cosine"}
        show(
            "lsi",
            mrr=mean([tasks.match(en, fr, **given), tasks.match(fr, en, **given)]),
            largest_error=f"{np.abs(values / exact - 1).max():.1e}",
            sweeps=trained["training"]["end"],
            seconds=trained["seconds"]["total"],
        )


def measure_bitam(tasks: Tasks, seeds: int, topic_counts: list[int]) -> None:
    languages = ("en", "ja")
    corpus = tasks.corpus("wikipedia/en-ja", languages)
    runs = [(topics, seed) for topics in topic_counts for seed in range(seeds if topics > 1 else 1)]
    names = [f"bitam-{topics}-{seed}" for topics, seed in runs]
    seconds = [
        tasks.job("train", name, corpus=corpus, kind="bitam", topics=topics, seed=seed)["seconds"]
        for name, (topics, seed) in zip(names, runs, strict=True)
    ]
    test = {lang: split_file(tasks.data / "wikipedia/en-ja", "test", lang) for lang in languages}
    result = tasks.job("evaluate", "evaluate", model=[tasks.work / x for x in names], input=test)
    for name, figures, own in zip(names, result["models"], seconds, strict=True):
        show(name, perplexity=figures["translation_perplexity"]["en>ja"], seconds=own["total"])


def baselines() -> None:
    parser = arguments()
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=["lsi", "bitam"], default=["lsi", "bitam"])
    parser.add_argument("--topics", type=int, nargs="+", default=[1, 3, 10], help="of bitam")
    options = parser.parse_args()
    tasks = Tasks(options.data, options.work / "baselines")
    if "lsi" in options.kinds:
        measure_lsi(tasks, options.seeds)
    if "bitam" in options.kinds:
        measure_bitam(tasks, options.seeds, options.topics)
