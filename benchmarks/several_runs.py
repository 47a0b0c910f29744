"""Whether runs agree, whether the rule picks a planted number of topics, and `curate`'s split."""

import json
from itertools import combinations
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from data_files import LANGUAGES, split_file
from harness import arguments, show
from kinds import plant, recovery
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import cosine_similarity
from tasks import VERBATIM, Tasks

_SAME = 0.8
_STABLE = 2 / 3
_SINGLE_RUNS = 8
_CANDIDATES = [10, 20, 40, 80, 160]


def _topics(model: Path) -> csr_array:
    """(topics, words of all languages): every count, and not only the top words'."""
    cells = pq.read_table(model / "topic_words").to_pandas()
    words = cells["word_id"] * len(LANGUAGES) + cells["lang"].map(LANGUAGES.index)
    return csr_array((cells["count"], (cells["topic"], words.astype(int))))


def _recurs(first: Path, second: Path) -> np.ndarray:
    """For each topic of the first model, whether the second has it, when matched one to one."""
    is_same = cosine_similarity(_topics(first), _topics(second)) >= _SAME
    return np.asarray(is_same[linear_sum_assignment(is_same, maximize=True)])


def _figures(tasks: Tasks, models: list[Path], test: dict[str, Any]) -> dict[str, Any]:
    """Perplexity is that of the `test` files or, without any, of the withheld groups."""
    scored = tasks.job("evaluate", "scores", model=models)["models"]
    tested = tasks.job("evaluate", "scores", model=models, input=test)["models"] if test else scored
    seconds = (json.loads((x / "manifest.json").read_bytes())["seconds"]["total"] for x in models)
    return {
        "shared": mean(float(_recurs(*pair).mean()) for pair in combinations(models, 2)),
        "perplexity": mean(each["perplexity"]["all"] for each in tested),
        "coherence": mean(each["coherence"][lang] for each in scored for lang in LANGUAGES),
        "seconds": round(mean(seconds), 1),
    }


def stability() -> None:
    parser = arguments()
    parser.add_argument("--corpus", choices=["en-fr", "news"], nargs="+", default=["en-fr", "news"])
    parser.add_argument("--topics", type=int, default=30)
    parser.add_argument("--runs", type=int, nargs="+", default=[4, 16])
    options = parser.parse_args()
    tasks = Tasks(options.data, options.work / "stability")
    wikipedia, test = (
        {lang: split_file(options.data / "wikipedia/en-fr", split, lang) for lang in LANGUAGES}
        for split in ("train", "test")
    )
    news = {lang: options.data / f"tasks/classify-news/{lang}.jsonl.gz" for lang in LANGUAGES}
    corpora: dict[str, dict[str, Any]] = {
        "en-fr": {"input": wikipedia},
        "news": {"input": news, "align": "none", "test_fraction": 0.1},
    }
    for name in options.corpus:
        if not (corpus := tasks.work / name).exists():
            tasks.job("prepare", name, **corpora[name])
        singles: list[Path] = []
        for runs in (1, *options.runs):
            models = [
                tasks.model(
                    f"{name}-{options.topics}-{runs}-{seed}",
                    corpus,
                    topics=options.topics,
                    runs=runs,
                    seed=100 * runs + seed,
                )
                for seed in range(_SINGLE_RUNS if runs == 1 else 2)
            ]
            figures = _figures(tasks, models, test if name == "en-fr" else {})
            if singles:
                tables = (pq.read_table(x / "topics").sort_by("topic") for x in models)
                is_stable = np.concatenate([x["stability"].to_numpy() for x in tables]) >= _STABLE
                recurring = np.mean([np.r_[*(_recurs(x, y) for x in models)] for y in singles], 0)
                figures["called_stable"] = is_stable.mean()
                figures["stable_recur"] = recurring[is_stable].mean()
                figures["others_recur"] = recurring[~is_stable].mean()
            singles = singles or models
            show(f"{name}, {options.topics} topics, {runs} runs", **figures)


def choice() -> None:
    """In each chosen model, two topics are then merged, and split again."""
    parser = arguments(needs_data=False)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--planted", type=int, nargs="+", default=_CANDIDATES)
    parser.add_argument("--documents", type=int, default=2000)
    options = parser.parse_args()
    for seed in options.seeds:
        for planted in options.planted:
            work = options.work / f"choice/{planted}-{seed}"
            tasks = Tasks(work, work)
            phi = plant(work, planted, options.documents, seed)
            inputs = {lang: work / f"{lang}.jsonl.gz" for lang in LANGUAGES}
            tasks.job("prepare", "corpus", input=inputs, **VERBATIM)
            model = tasks.job("train", "model", corpus=work / "corpus", topics=_CANDIDATES)
            (edits := work / "merge.toml").write_text("merge = [[0, 1]]")
            tasks.job("curate", "merged", model=work / "model", edits=edits)
            edits.write_text("split = { 0 = 2 }")
            tasks.job("curate", "split", model=work / "merged", edits=edits)
            recovered = {
                x: recovery(work / x, phi)["recovered"] for x in ("model", "merged", "split")
            }
            seconds = model["seconds"]["total"]
            show(
                f"{planted} topics, seed {seed}",
                seconds=seconds,
                **recovered,
                **model["topic_choice"],
            )
