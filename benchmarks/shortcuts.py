"""What the ways of training sooner cost in perplexity: stale counts and `refresh`."""

import json
import random
import shutil
from itertools import islice
from pathlib import Path
from statistics import mean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES, training_texts
from harness import GIVEN_PRIORS, Bench, arguments, mlptm, show

SWEEPS = 150  # of the streams
NEW_SHARE = 0.1
REMOVED_SHARE = 0.05


def _sample_perplexity(bench: Bench, seed: int, streams: int | None) -> float:
    _, current_counts = next(islice(bench.sweeps(seed, streams), SWEEPS - 1, None))
    counts = current_counts().toarray()
    vocabulary = bench.vocabulary()
    words, topics = np.nonzero(counts)
    table = {
        "lang": pa.array(LANGUAGES).take(vocabulary.language_of_index[words]),
        "word": vocabulary.words.take(words),
        "topic": topics,
        "count": counts[words, topics].astype(np.int64),
    }
    (bench.work / "sample").mkdir(exist_ok=True)
    pq.write_table(pa.table(table), bench.work / "sample/topic_words")
    return bench.score("sample")["perplexity"]


def staleness() -> None:
    """One stream is exact, and so is one partition."""
    parser = arguments()
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    bench = Bench(options.data / "bench", options.work)
    bench.prepare()
    for name, streams in (("one stream", 1), ("streams", None)):
        scores = [_sample_perplexity(bench, seed, streams) for seed in range(options.seeds)]
        show(name, mean=mean(scores), perplexities=scores)
    for run in ("--partitions 1", "--partitions 256", "--partitions 256 --sweeps-per-round 2"):
        bench.train("model", *GIVEN_PRIORS, "--sweeps", 100, *run.split())
        show(run, perplexity=bench.score("model")["perplexity"])


def refresh() -> None:
    parser = arguments()
    parser.add_argument("--kinds", nargs="+", default=["bilda", "npsymcorrlda"])
    options = parser.parse_args()
    texts = {lang: training_texts(options.data / "wikipedia/en-fr", lang) for lang in LANGUAGES}
    ids = list(texts["en"])
    random.Random(0).shuffle(ids)
    for kind in options.kinds:
        work = options.work.resolve() / f"refresh-{kind}"
        shutil.rmtree(work, ignore_errors=True)
        mlptm("refresh", _pipeline(work, texts, ids[: -int(NEW_SHARE * len(ids))], kind))
        _, result = mlptm(
            "refresh", _pipeline(work, texts, ids[int(REMOVED_SHARE * len(ids)) :], kind)
        )
        show(kind, **{key: result[key] for key in ("sweeps", "drift", "gate")})
        new = work / "out/versions/000002"
        _, fresh = mlptm(
            "train", "--corpus", new / "corpus", "--output", work / "fresh", "--kind", kind
        )
        _, evaluation = mlptm("evaluate", "--model", new / "model", work / "fresh")
        refreshed, retrained = (model["perplexity"]["all"] for model in evaluation["models"])
        sweeps = fresh["training"]["end"]
        show(f"{kind}, from scratch", sweeps=sweeps, perplexity=retrained, refreshed=refreshed)


def _pipeline(work: Path, texts: dict[str, dict[str, str]], ids: list[str], kind: str) -> Path:
    """Writes the texts that have these ids, and returns a pipeline file that reads them."""
    work.mkdir(parents=True, exist_ok=True)
    for lang, by_id in texts.items():
        lines = (json.dumps({"id": name, "text": by_id[name]}) + "\n" for name in ids)
        (work / f"{lang}.jsonl").write_text("".join(lines))
    inputs = "".join(f'{lang} = "{lang}.jsonl"\n' for lang in texts)
    config = work / "pipeline.toml"
    config.write_text(
        f'[refresh]\noutput = "out"\n[prepare.input]\n{inputs}[train]\nkind = "{kind}"\n'
    )
    return config
