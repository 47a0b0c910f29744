"""Topics of English and French articles that are not counterparts, linked by an induced lexicon.

Of the training pairs, 500 give the lexicon. Half of the others keep their English side, and the
rest their French side.
"""

import random
from pathlib import Path
from statistics import mean

from data_files import LANGUAGES, split_file, training_texts, write_documents
from harness import arguments, show
from tasks import DATA_HELP, Tasks

from mlptm_spark.cli.session import session

PAIRS = 500
TUNING_PAIRS = 366
TOPICS = 100
RUNS = [("bilda", "pairs"), ("tiedlda", "alone"), ("bilda", "both"), ("tiedlda", "both")]
BASELINES = [("lsi", "pairs"), ("pclsa", "both"), ("muto", "both"), ("jointlda", "both")]


def write_parts(tasks: Tasks, is_tuning: bool) -> dict[str, dict[str, Path]]:
    """The files of `pairs`, `alone` and `test`, by language."""
    articles = tasks.data / "wikipedia/en-fr"
    texts = {lang: training_texts(articles, lang) for lang in LANGUAGES}
    ids = list(texts["en"])
    random.Random(0).shuffle(ids)
    end = len(ids) - TUNING_PAIRS * is_tuning
    files: dict[str, dict[str, Path]] = {"pairs": {}, "alone": {}, "test": {}}
    for number, lang in enumerate(LANGUAGES):
        parts = {"pairs": ids[:PAIRS], "alone": ids[PAIRS + number : end : 2], "test": ids[end:]}
        for name, own in parts.items():
            files[name][lang] = split_file(tasks.work, name, lang)
            write_documents(files[name][lang], ({"id": x, "text": texts[lang][x]} for x in own))
    if not is_tuning:
        files["test"] = {lang: split_file(articles, "test", lang) for lang in LANGUAGES}
    return files


def write_corpora_and_lexicon(tasks: Tasks, files: dict[str, dict[str, Path]]) -> None:
    both = {lang: [files["pairs"][lang], files["alone"][lang]] for lang in LANGUAGES}
    tasks.job("prepare", "pairs", input=files["pairs"])
    tasks.job("prepare", "alone", input=files["alone"], min_languages=1)
    tasks.job("prepare", "both", input=both, min_languages=1)
    model = tasks.model("for-lexicon", tasks.work / "pairs", topics=TOPICS)
    tasks.job("lexicon", "lexicon", model=model, corpus=tasks.work / "pairs")


def main() -> None:
    parser = arguments(__doc__, DATA_HELP)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tuning", action="store_true", help="test on training pairs")
    parser.add_argument("--baselines", action="store_true", help="run the other kinds instead")
    options = parser.parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        files = write_parts(tasks, options.tuning)
        lexicon = tasks.work / "lexicon"
        if not lexicon.exists():
            write_corpora_and_lexicon(tasks, files)
        for kind, corpus in BASELINES if options.baselines else RUNS:
            training = {"corpus": tasks.work / corpus, "kind": kind, "topics": TOPICS}
            training |= {"dictionary": [lexicon]} if kind not in ("bilda", "lsi") else {}
            figures = []
            for seed in range(options.seeds):
                tasks.job("train", "model", **training, seed=seed)
                result = tasks.job(
                    "evaluate", "mrr", model=tasks.work / "model", input=files["test"]
                )
                figures.append(round(mean(result["models"][0]["mrr"].values()), 4))
            show(kind, corpus=corpus, mrr=mean(figures), by_seed=figures)


if __name__ == "__main__":
    main()
