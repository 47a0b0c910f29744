"""The short form of benchmarks/faults.py."""

import json
import shutil

import pytest
from helpers import ROOT, manifest
from standalone import DATA, Standalone, kill_family

from mlptm_spark import RunSettings, run

PIPELINE = """
[run]
skip_report = true

[prepare]
input = {{ en = "{0}/enwiki-*.xml.bz2", fr = "{0}/frwiki-*.xml.bz2" }}
links = ["{0}/frwiki-*-langlinks.sql.gz"]
test_fraction = 0.15

[train]
topics = 6
sweeps = 24
partitions = 2
replicas = 2
checkpoint_seconds = 2

[topics]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    work = tmp_path_factory.mktemp("standalone")
    with Standalone(work) as started:
        yield started
    shutil.rmtree(work)


def test_a_cluster_that_loses_a_worker_gives_the_local_model(spark, cluster, tmp_path):
    shutil.copytree(ROOT / "data-samples/dumps", cluster.data / "dumps")
    (tmp_path / "cluster.toml").write_text(PIPELINE.format(f"{DATA}/dumps"))
    places = ("--output", f"{DATA}/out", "--result-file", f"{DATA}/result.json")
    job = cluster.submit("refresh", tmp_path / "cluster.toml", *places)
    said = ""
    killed = False
    for line in job.stdout:
        said += line
        if line.startswith("Sweep") and not killed:
            kill_family(cluster.workers[0])
            killed = True
    assert job.wait() == 0, said
    outcome = json.loads((cluster.data / "result.json").read_text())
    assert (outcome["status"], outcome["result"]["status"]) == (0, "published")
    assert "which this job lacks" not in said

    (tmp_path / "local.toml").write_text(PIPELINE.format(cluster.data / "dumps"))
    paths = {"config": tmp_path / "local.toml", "output": tmp_path / "out"}
    local = run(spark, RunSettings(**paths))
    model = manifest(cluster.data / "out/versions/000001/model")
    assert "Lost executor" in said
    assert model["fingerprint"] == local["stages"]["train"]["result"]["fingerprint"]


@pytest.mark.slow
def test_executors_without_the_package_are_reported_at_the_start(cluster):
    job = cluster.submit("train", "--corpus", "unread", "--output", f"{DATA}/no", shipped=False)
    said = job.communicate()[0]
    assert job.returncode == 2, said
    assert "mlptm-spark is missing" in said
    assert "--archives" in said
