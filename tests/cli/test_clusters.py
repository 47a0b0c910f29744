"""Jobs on real HDFS, YARN and S3 servers."""

import json
import shutil
import subprocess
import sys
import time

import pytest
from clusters.base import kill_family
from clusters.s3 import S3
from clusters.standalone import Standalone
from clusters.yarn import Yarn
from helpers import ROOT, manifest, rows

from mlptm_spark import RunSettings, load, run

PIPELINE = """
[prepare]
input = { en = "dumps/enwiki-*.xml.bz2", fr = "dumps/frwiki-*.xml.bz2" }
links = ["dumps/frwiki-*-langlinks.sql.gz"]
test_fraction = 0.15

[train]
topics = 6
sweeps = 24
partitions = 2
replicas = 2
checkpoint_seconds = 2
"""
TABLES = ["corpus/documents", "corpus/vocabulary", "model/topic_words", "model/doc_topics"]
LOAD = """
import json, sys, psutil, mlptm_spark
print(json.dumps(mlptm_spark.load(sys.argv[1]).topics()))
assert not psutil.Process().children()
"""


@pytest.fixture(scope="module")
def site(spark, tmp_path_factory):
    """A pipeline file beside its dumps, and in `../local` what it gives in local[2]."""
    folder = tmp_path_factory.mktemp("pipeline") / "site"
    shutil.copytree(ROOT / "data-samples/dumps", folder / "dumps")
    (folder / "wiki.toml").write_text(PIPELINE)
    run(spark, RunSettings(config=folder / "wiki.toml", output=folder.parent / "local"))
    return folder


@pytest.fixture
def work(tmp_path):
    if not (shutil.which("mvn") and shutil.which("micromamba")):
        pytest.skip("the servers are fetched with mvn and micromamba")
    yield tmp_path / "cluster"
    shutil.rmtree(tmp_path / "cluster")


def assert_same_tables(site, folder):
    for table in TABLES:
        found, expected = (sorted(map(repr, rows(x / table))) for x in (folder, site / "../local"))
        assert found == expected
    assert "planète" in (folder / "report/report.html").read_text("utf-8")


def test_yarn_in_cluster_mode_gives_the_local_tables_on_hdfs(site, work, tmp_path):
    with Yarn(work) as cluster:
        cluster.hadoop("fs.FsShell", "-put", site.as_uri(), "/site")
        places = ("--output", "out", "--result-file", "out/result.json")
        settings = {"submit.deployMode": "cluster"}
        job = cluster.submit("run", "hdfs:///site/wiki.toml", *places, settings=settings)
        said = job.communicate()[0]
        assert job.returncode == 0, said
        cluster.hadoop("fs.FsShell", "-get", f"{cluster.root}/out", (tmp_path / "out").as_uri())
    assert json.loads((tmp_path / "out/result.json").read_text())["status"] == 0
    assert_same_tables(site, tmp_path / "out")


@pytest.mark.slow
def test_on_yarn_only_a_pipeline_files_relative_paths_are_local(site, work, tmp_path):
    with Yarn(work) as cluster:
        job = cluster.submit("run", site / "wiki.toml", "--output", "out")
        said = job.communicate()[0]
        assert job.returncode == 0, said
        cluster.hadoop("fs.FsShell", "-get", f"{cluster.root}/out", (tmp_path / "out").as_uri())
        job = cluster.submit("prepare", "--input", "en=dumps", "--output", "corpus")
        assert f"{cluster.root}/dumps: no such file" in job.communicate()[0]
        assert job.returncode == 2
    assert_same_tables(site, tmp_path / "out")


def test_a_refresh_on_s3_outlives_a_worker_copies_nothing_and_loads_without_java(
    site, work, tmp_path
):
    with S3(work) as cluster:
        cluster.upload(site, "site")
        root = cluster.root
        places = ("--output", f"{root}/out", "--result-file", f"{root}/out/result.json")
        job = cluster.submit("refresh", f"{root}/site/wiki.toml", *places, shipped=False)
        said = ""
        for line in job.stdout:
            if line.startswith("Sweep") and "\nSweep" not in said:
                kill_family(cluster.workers[0])
            said += line
        assert job.wait() == 0, said
        assert cluster.copies() == 0
        cluster.files.copy_file("test/ready", "test/copied")
        deadline = time.monotonic() + 10  # the server counts a request after it has answered
        while not cluster.copies() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert cluster.copies() == 1
        command = [sys.executable, "-c", LOAD, f"{root}/out"]
        loaded = subprocess.check_output(command, env=cluster.environment)
        cluster.download("out", tmp_path / "out")
    assert json.loads(loaded) == load(site / "../local/model").topics()
    assert json.loads((tmp_path / "out/result.json").read_text())["result"]["status"] == "published"
    assert_same_tables(site, tmp_path / "out/versions/000001")
    assert manifest(tmp_path / "out/versions/000001/model")["training"]["recoveries"] >= 1
    assert "which this job lacks" not in said
    written = b"".join(x.read_bytes() for x in (tmp_path / "out").rglob("*") if x.is_file())
    assert cluster.environment["AWS_SECRET_ACCESS_KEY"].encode() not in written + said.encode()


@pytest.mark.slow
def test_executors_without_the_package_are_reported_at_the_start(work):
    with Standalone(work) as cluster:
        options = ("--corpus", "unread", "--output", f"{cluster.root}/no")
        bare = {"pyspark.python": sys._base_executable}
        job = cluster.submit("train", *options, shipped=False, settings=bare)
        said = job.communicate()[0]
    assert job.returncode == 2, said
    assert "mlptm-spark is missing" in said
    assert "--archives" in said
