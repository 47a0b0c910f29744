"""On a standalone cluster: the whole pipeline, and training while its processes are killed.

Every path is on viewfs://, and the package reaches the executors by --archives alone.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import psutil
from harness import arguments, mlptm, show
from standalone import DATA, ROOT, Standalone, kill_family

from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import open_output

KINDS = {"bilda": "--topics 50 --sweeps 60", "npsymcorrlda": "--topics 10 --sweeps 90"}
STAGES = """
[classify]
train = { en = "../data-samples/new-texts/en.jsonl" }
input = { fr = "../data-samples/new-texts/fr.jsonl" }
label_column = "id"

[cluster.input]
en = "../data-samples/new-texts/en.jsonl"
fr = "../data-samples/new-texts/fr.jsonl"

[search]
queries = { fr = "../data-samples/new-texts/fr.jsonl" }
input = { en = "../data-samples/new-texts/en.jsonl" }
"""


def manifest(folder: Path) -> dict[str, Any]:
    return open_output(locate(None, str(folder))).manifest


def finish(cluster: Standalone, job: str, *options: object) -> None:
    process = cluster.submit(job, *options)
    printed = process.communicate()[0]
    if process.returncode:
        sys.exit(printed)


def pipeline(cluster: Standalone) -> None:
    """Every job, on the sample wiki."""
    shutil.copytree(ROOT / "data-samples", cluster.data / "data-samples")
    text = (ROOT / "conf/sample.toml").read_text() + STAGES
    work = cluster.work
    for name, root in (("cluster", DATA), ("local", cluster.data)):
        (work / f"{name}.toml").write_text(text.replace('"../data-', f'"{root}/data-'))
    finish(cluster, "run", work / "cluster.toml", "--output", f"{DATA}/all")
    _, local = mlptm("run", work / "local.toml", "--output", work / "all", "--master", "local[2]")
    for folder in sorted((work / "all").iterdir()):
        tables = {name.partition("/")[0] for name in manifest(folder)["files"] if "/" in name}
        on_cluster = cluster.data / "all" / folder.name
        differing = [
            name for name in sorted(tables) if _rows(folder, name) != _rows(on_cluster, name)
        ]
        show(f"pipeline: {folder.name}", tables=len(tables), differing=differing)
    show("pipeline", stages=len(local["stages"]))


def kills(cluster: Standalone, texts: Path) -> None:
    inputs = (f"{lang}={texts}/train.{lang}.*" for lang in texts.name.split("-"))
    mlptm("prepare", "--input", *inputs, "--sample", 0.5, "--output", cluster.data / "corpus")
    for kind, sizes in KINDS.items():
        options = ["--kind", kind, *sizes.split(), "--checkpoint-seconds", "4"]
        options += ["--partitions", "2", "--replicas", "2"]
        paths = ["--corpus", cluster.data / "corpus", "--output", cluster.work / kind]
        expected = mlptm("train", *paths, *options, "--master", "local[2]")[1]["fingerprint"]
        for target in ("executor", "worker", "driver"):
            name = f"{kind}-{target}"
            command = [*options, "--corpus", f"{DATA}/corpus", "--output", f"{DATA}/{name}"]
            _kill_while_training(cluster, target, cluster.data / f"{name}.mlptm-partial", command)
            model = manifest(cluster.data / name)
            recovery = {key: model["training"][key] for key in ("resumed_from", "recoveries")}
            show(name, same_model=model["fingerprint"] == expected, **recovery)


def _kill_while_training(
    cluster: Standalone, target: str, partial_output: Path, command: list[str]
) -> None:
    """The kill comes once there is a checkpoint."""
    job = cluster.submit("train", *command)
    while not any(partial_output.glob("_checkpoints/*/manifest.json")):
        if psutil.wait_procs([psutil.Process(job.pid)], 0.2)[0]:
            sys.exit(f"The job ended before its first checkpoint:\n{job.communicate()[0]}")
    executor = cluster.executors()[0]
    targets = {"executor": executor, "worker": executor.parent(), "driver": psutil.Process(job.pid)}
    kill_family(targets[target])
    printed = job.communicate()[0]
    if target == "driver":
        finish(cluster, "train", *command)
    elif job.returncode:
        sys.exit(printed)
    if target == "worker":
        cluster.add_worker()


def _rows(folder: Path, table: str) -> list[str]:
    """Without the columns that hold a path."""
    rows = open_output(locate(None, str(folder))).table(table).to_pylist()
    return sorted(repr(row | {"model": None}) for row in rows)


def main() -> None:
    parser = arguments(__doc__, "a folder such as en-es, with train.en.* and train.es.*")
    parser.add_argument("--parts", nargs="+", default=["pipeline", "kills"])
    options = parser.parse_args()
    work = options.work / "faults"
    shutil.rmtree(work, ignore_errors=True)
    with Standalone(work) as cluster:
        if "pipeline" in options.parts:
            pipeline(cluster)
        if "kills" in options.parts:
            kills(cluster, options.data.resolve())


if __name__ == "__main__":
    main()
