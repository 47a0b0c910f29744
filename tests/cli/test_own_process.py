"""The command as users start it: in a process of its own, with Spark's default settings."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from clusters.base import QUICK_JVM
from helpers import ROOT, rows, write

QUICK_START = {"MLPTM_CLASS_ARCHIVE": "off", "JAVA_TOOL_OPTIONS": QUICK_JVM}
PIPELINE = """
[prepare]
input = { en = "dumps/enwiki-*.xml.bz2", fr = "dumps/frwiki-*.xml.bz2" }
links = ["dumps/frwiki-*-langlinks.sql.gz"]
test_fraction = 0.15

[train]
topics = 6
sweeps = 60

[infer]
input = { en = "en.jsonl", fr = "fr.jsonl" }

[evaluate]

[lexicon]
source = "fr"
target = "en"

[match]
source = { fr = "fr.jsonl" }
target = { en = "en.jsonl" }
gold = "same-id"

[cluster]
input = { en = "en.jsonl", fr = "fr.jsonl" }

[classify]
train = { en = "labelled.jsonl" }
input = { fr = "fr.jsonl" }

[search]
queries = { fr = "fr.jsonl" }
input = { en = "en.jsonl" }
"""


@pytest.fixture
def start(tmp_path):
    """Starts `mlptm` beside the sample, as the leader of a process group."""
    shutil.copytree(ROOT / "data-samples/dumps", tmp_path / "dumps")
    shutil.copytree(ROOT / "data-samples/new-texts", tmp_path, dirs_exist_ok=True)
    english = (tmp_path / "en.jsonl").read_text("utf-8")
    labelled = re.sub(r'"id": ("\w+")', r'"id": \1, "label": \1', english)
    write(tmp_path / "labelled.jsonl", labelled.encode())
    write(tmp_path / "pipeline.toml", PIPELINE.encode())
    started = []

    def start(*arguments, limit="unlimited", **variables):
        job, *options = map(str, arguments)
        command = [sys.executable, ROOT / f"jobs/{job}.py", *options, "--result-file=result.json"]
        process = subprocess.Popen(
            ["sh", "-c", f'ulimit -f {limit}; exec "$@"', "sh", *command],
            cwd=tmp_path,
            env=os.environ | QUICK_START | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def written_status(folder):
    return json.loads((folder / "result.json").read_text())["status"]


@pytest.mark.slow
def test_every_stage_works_with_code_generation_and_adaptive_execution(start, tmp_path):
    write(tmp_path / "site/spark-defaults.conf", b"spark.master local[1]\n")
    site = {"SPARK_CONF_DIR": str(tmp_path / "site")}
    process = start("run", "pipeline.toml", "--output", "out", "--json", **site)
    printed, logged = process.communicate()
    assert process.returncode == written_status(tmp_path) == 0, logged
    assert "running in local[*]" in logged
    assert "names the master local[1]" in logged

    out = tmp_path / "out"
    assert json.loads(printed)["stages"]["match"]["result"]["metrics"]["mrr"] == 1
    assert "farine\tflour\n" in (out / "lexicon/lexicon.tsv").read_text("utf-8")
    assert len(rows(out / "infer/doc_topics")) == len(rows(out / "cluster/clusters")) == 12
    assert [row["id"] == row["label"] for row in rows(out / "classify/labels")] == [True] * 6
    best = [row for row in rows(out / "search/results") if row["rank"] == 1]
    assert [row["query_id"] == row["doc_id"] for row in best] == [True] * 6


@pytest.mark.parametrize(
    ("number", "word"),
    [
        (signal.SIGINT, "interrupted"),
        pytest.param(signal.SIGTERM, "terminated", marks=pytest.mark.slow),
    ],
)
def test_a_signal_to_the_process_group_gives_one_line(start, tmp_path, number, word):
    process = start("refresh", "pipeline.toml", "--output", "out", "--json")
    assert "Forming groups\n" in process.stderr  # the step that starts Spark
    leader = psutil.Process(process.pid)
    while len(leader.children(recursive=True)) < 3:  # Java, Spark's daemon and a worker
        time.sleep(0.1)
    os.killpg(process.pid, number)
    assert process.stderr.read() == f"error: {word}\n"
    assert json.load(process.stdout) == {"status": "failed", "error": word}
    assert process.wait() == written_status(tmp_path) == 128 + number
    assert not list(tmp_path.rglob("*.mlptm-claim*"))


def test_ctrl_c_while_spark_starts_leaves_no_java(start):
    process = start("refresh", "pipeline.toml", "--output", "out")
    leader = psutil.Process(process.pid)
    launched = []
    while not launched:
        time.sleep(0.05)
        with suppress(psutil.NoSuchProcess):
            launched = [child for child in leader.children() if "pyspark-shell" in child.cmdline()]
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[1].endswith("Forming groups\nerror: interrupted\n")
    with suppress(psutil.NoSuchProcess):
        assert launched[0].status() == psutil.STATUS_ZOMBIE


def test_a_failed_write_gives_its_cause_and_no_trace(start, tmp_path):
    options = ("--corpus", ROOT / "tests/stored/ad0301f/corpus", "--output", "model", "--sweeps", 1)
    process = start("train", *options, "--topics", 100, limit=20)
    *progress, last = process.communicate()[1].splitlines()
    assert process.returncode == written_status(tmp_path) == 1
    assert last.startswith("error: File too large")
    assert len(progress) <= 2, progress
    assert not list(tmp_path.glob("model*"))
