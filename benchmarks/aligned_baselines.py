"""LSI beside scipy's SVD on `bench`, and BiTAM beside IBM model 1 on `wikipedia/en-ja`."""

from statistics import mean

import numpy as np
import pyarrow.parquet as pq
from data_files import LANGUAGES, split_file, training_texts
from harness import arguments, show
from scipy.linalg import eigvalsh
from scipy.sparse import diags_array, hstack
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from tasks import DATA_HELP, Tasks
from unaligned import VERBATIM

from mlptm_spark.cli.session import session

DIMENSIONS = 500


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
    corpus = tasks.corpus("bench", LANGUAGES, min_tokens=1, **VERBATIM)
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


def main() -> None:
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=["lsi", "bitam"], default=["lsi", "bitam"])
    parser.add_argument("--topics", type=int, nargs="+", default=[1, 3, 10], help="of bitam")
    options = parser.parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        if "lsi" in options.kinds:
            measure_lsi(tasks, options.seeds)
        if "bitam" in options.kinds:
            measure_bitam(tasks, options.seeds, options.topics)


if __name__ == "__main__":
    main()
