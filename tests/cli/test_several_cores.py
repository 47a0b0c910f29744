"""Executors with several cores, as every real cluster has."""

import json
import os
import subprocess
import sys

import pytest
from helpers import ROOT, manifest, rows, slow

from mlptm_spark import TrainSettings, train
from mlptm_spark.engine.spark.java import java_home
from mlptm_spark.pipeline.jobs import STAGES

TRAIN_ALL = """
import json, sys
from pyspark.sql import SparkSession
from mlptm_spark import TrainSettings, train
spark = SparkSession.builder.getOrCreate()
for options in json.loads(sys.argv[1]):
    train(spark, TrainSettings(**options))
"""


def submit(executors, cores, *arguments):
    settings = {
        "executor.cores": cores,
        "cores.max": executors * cores,
        "sql.shuffle.partitions": 4,
        "ui.enabled": "false",
    }
    command = ["spark-submit", "--master", f"local-cluster[{executors},{cores},1024]"]
    command += [part for name, x in settings.items() for part in ("--conf", f"spark.{name}={x}")]
    own = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    own |= {"JAVA_HOME": str(home)} if (home := java_home()) else {}
    done = subprocess.run([*command, *arguments], env=os.environ | own, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()[-3000:]


@pytest.mark.parametrize(
    ("executors", "cores", "divisions"),
    [
        (1, 3, [(1, 2), (2, 4)]),
        *(
            slow(executors, cores, [(r, p) for r in (1, 2, 3) for p in (1, 2, 3, 6) if r <= p])
            for executors in (1, 2)
            for cores in (2, 4)
        ),
    ],
)
def test_train_gives_the_local_model(spark, planted, tmp_path, executors, cores, divisions):
    common = {"corpus": str(planted / "corpus"), "topics": 4, "sweeps": 6}
    runs = [
        common | {"replicas": r, "partitions": p, "output": str(tmp_path / f"{r}-{p}")}
        for r, p in divisions
    ]
    (script := tmp_path / "train_all.py").write_text(TRAIN_ALL)
    submit(executors, cores, script, json.dumps(runs))
    for options in runs:
        local = tmp_path / "local"
        train(spark, TrainSettings(**options | {"output": local, "overwrite": True}))
        found, expected = (
            rows(f"{x}/topic_words", "lang", "word", "topic") for x in (options["output"], local)
        )
        assert found == expected


def test_every_job_runs_and_finds_the_counterparts(tmp_path):
    stored = ROOT / "tests/stored/3d8f4e8"
    pipeline = (stored / "inputs/pipeline.toml").read_text().replace("skip_report = true", "")
    pipeline = pipeline.replace('"dumps/', f'"{ROOT}/data-samples/dumps/')
    pipeline = pipeline.replace("topics = 6", "topics = 6\nsweeps = 30\npartitions = 2")
    for file in (stored / "inputs").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "pipeline.toml").write_text(pipeline)
    submit(1, 3, ROOT / "jobs/run.py", tmp_path / "pipeline.toml", "--output", tmp_path / "out")
    for job in STAGES[1:]:  # all but download, which has no tasks
        assert manifest(tmp_path / "out" / job.folder_name)["files"]
    best = [row for row in rows(tmp_path / "out/match/matches") if row["rank"] == 1]
    assert [row["source_id"] for row in best] == [row["target_id"] for row in best]
    found = [row for row in rows(tmp_path / "out/search/results") if row["rank"] == 1]
    assert [row["query_id"] for row in found] == [row["doc_id"] for row in found]
    assert len(best) == len(found) == 6
