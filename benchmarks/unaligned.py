"""How well a classifier of one language's mixtures labels the other's, with no counterparts.

An SVM with scikit-learn's defaults learns from 5,000 training documents of one language, and is
scored on up to 5,000 test documents of the other. No topic model sees a label.
"""

from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from data_files import read_documents, split_file
from harness import arguments, parse_with_training_options, show
from sklearn.svm import SVC
from tasks import Tasks

from mlptm_spark import load
from mlptm_spark.cli.options import parse
from mlptm_spark.cli.session import session

TOPICS = 50
DOCUMENTS = 5000
SHARED = 0.2  # of a topic's tokens, which each language must have
VERBATIM = {"tokenizer": "whitespace", "stopwords": "none", "min_df": 1, "max_df": 1.0}


def sample(folder: Path, split: str, lang: str) -> tuple[list[str], list[str]]:
    """Texts and labels. The split `tuning` is training documents that the SVM does not get."""
    documents = read_documents(split_file(folder, "test" if split == "test" else "train", lang))
    order = np.random.default_rng(0).permutation(len(documents))
    chosen = [documents[n] for n in order[DOCUMENTS * (split == "tuning") :][:DOCUMENTS]]
    return [x["text"] for x in chosen], [x["label"] for x in chosen]


def accuracy_across(model: Path, folder: Path, split: str) -> float:
    opened = load(model)
    figures = []
    for source, target in (opened.languages, opened.languages[::-1]):
        texts, labels = sample(folder, "train", source)
        classifier = SVC().fit(opened.infer(texts, source), labels)
        texts, labels = sample(folder, split, target)
        figures.append(classifier.score(opened.infer(texts, target), labels))
    return float(mean(figures))


def shared_topics(model: Path) -> int:
    counts = pq.read_table(model / "topic_words").to_pandas()
    tokens = counts.pivot_table("count", "topic", "lang", aggfunc="sum", fill_value=0)
    return int((tokens.min(axis=1) >= SHARED * tokens.sum(axis=1)).sum())


def main() -> None:
    parser = arguments(__doc__, "a set of DATA/unaligned; further options go to train")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tuning", action="store_true", help="score on training documents")
    options, of_train = parse_with_training_options(parser)
    folder = options.data
    (dictionary,) = folder.glob("*.tsv")
    model = options.work / f"model-{folder.name}"
    with session(light=True) as spark:
        tasks = Tasks(spark, folder.parent, options.work)
        other, english = dictionary.stem.split("-")
        corpus = tasks.corpus(folder.name, (english, other), align="none", min_tokens=1, **VERBATIM)
        command = ["train", f"--corpus={corpus}", f"--output={model}", f"--topics={TOPICS}"]
        settings = parse([*command, f"--dictionary={dictionary.stem}={dictionary}", *of_train])[1]
        given = settings.model_dump(exclude_unset=True, exclude={"output"})
        runs: list[dict[str, Any]] = []
        for seed in range(options.seeds):
            seconds = tasks.job("train", model.name, **given, seed=seed)["seconds"]["total"]
            across = accuracy_across(model, folder, "tuning" if options.tuning else "test")
            runs.append({"across": across, "shared": shared_topics(model), "seconds": seconds})
    means = {name: float(mean(run[name] for run in runs)) for name in runs[0]}
    by_seed = [(round(run["across"], 3), run["shared"]) for run in runs]
    show(" ".join([folder.name, *of_train]), **means, by_seed=by_seed)


if __name__ == "__main__":
    main()
