"""Perplexity against time, beside four peers. Run it with nothing else running."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from every_job import saved
from harness import arguments, mlptm, show, timed
from scoring import score_topics, score_withheld, vocabulary_sizes

HERE = Path(__file__).parent
OURS = "mlptm-spark"
PEERS = ("MALLET", "tomotopy", "topica", "BigARTM")
OUR_SWEEPS = (5, 10, 20, 40, None)
SHARES_OF_TIME = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)

Points = dict[str, Any]  # under "points": the seconds, sweeps, perplexity and MRR of each model


def main() -> None:
    """A run that was interrupted goes on from its last tool. It draws race.svg in --work."""
    parser = arguments(needs_data=False)
    parser.add_argument("corpus", type=Path, help="prepared with --test-fraction")
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=3600, help="for each peer")
    parser.add_argument("--tools", nargs="+", choices=(OURS, *PEERS), default=(OURS, *PEERS))
    parser.add_argument("--mallet", type=Path, help="a folder with MALLET's jars")
    parser.add_argument("--python", default=sys.executable, help="one that has the other peers")
    options = parser.parse_args()
    work = options.work / f"race-{options.corpus.name}-{options.topics}"
    work.mkdir(parents=True, exist_ok=True)
    curves = {}
    for tool in options.tools:
        program = [options.python, HERE / "race_programs.py", tool.lower()]
        if tool == "MALLET":
            program = ["java", "-Xmx8g", "-cp", f"{options.mallet}/*", HERE / "MalletRace.java"]
        run = _ours if tool == OURS else partial(_peer, program, options.seconds)
        measure = partial(run, options.corpus, options.topics, work)
        curves[tool] = saved(work / f"{tool}.json", measure)["points"]
        for point in curves[tool]:
            show(tool, **point)
    _draw(curves, work / "race.svg")


def _ours(corpus: Path, topics: int, work: Path) -> Points:
    """Each point is a whole command."""
    points = []
    for sweeps in OUR_SWEEPS:
        paths = ("--corpus", corpus, "--output", work / "model", "--overwrite")
        seconds, model = mlptm(
            "train", *paths, "--topics", topics, *["--sweeps", sweeps] * bool(sweeps)
        )
        point = {"seconds": seconds, "sweeps": model["training"]["end"]}
        points.append(point | score_withheld(work / "model", corpus))
    return {"points": points}


def _peer(program: list[object], seconds: float, corpus: Path, topics: int, work: Path) -> Points:
    sizes = vocabulary_sizes(corpus)
    _write_tokens(corpus, sizes, work / "tokens")
    models = work / "models"
    shutil.rmtree(models, ignore_errors=True)
    models.mkdir()
    timed(*program, work / "tokens", models, topics, *(seconds * x for x in SHARES_OF_TIME))
    points = []
    for file in models.iterdir():
        alpha, rows = np.split(np.fromfile(file, ">f4").astype(np.float32).reshape(-1, topics), [1])
        weights = dict(zip(sizes, np.split(rows, np.cumsum([*sizes.values()])[:-1]), strict=True))
        point = dict(zip(("seconds", "sweeps"), map(json.loads, file.name.split("_")), strict=True))
        points.append(point | score_topics(weights, alpha[0], corpus))
    shutil.rmtree(models)
    return {"points": sorted(points, key=lambda point: point["seconds"])}


def _write_tokens(corpus: Path, sizes: dict[str, int], file: Path) -> None:
    """In the form that race_programs.py describes."""
    table = pq.read_table(corpus / "documents", filters=pc.field("split") == "train")
    keys = zip(table["group_id"].to_pylist(), table["lang"].to_pylist(), strict=True)
    sides = dict(zip(keys, table["tokens"].to_numpy(), strict=True))
    numbers: list[Any] = [[len(sizes), *sizes.values()]]
    for group in sorted({group for group, _ in sides}):
        for lang in sizes:
            tokens = sides.get((group, lang), np.zeros(0, int))
            numbers += [[len(tokens)], tokens]
    np.concatenate(numbers).astype(">i4").tofile(file)


def _draw(curves: dict[str, list[dict[str, float]]], file: Path) -> None:
    import matplotlib.pyplot as plt  # only this part needs it

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for tool, points in curves.items():
        axes.plot(
            *([x[name] for x in points] for name in ("seconds", "perplexity")), "o-", label=tool
        )
    axes.set(xlabel="Seconds", ylabel="Perplexity of withheld groups", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    figure.savefig(file, metadata={"Date": None, "Creator": None})
