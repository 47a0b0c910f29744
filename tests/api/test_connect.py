"""A client of a real Spark Connect server. It has its own process, which never starts a JVM."""

import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pyspark
import pytest
from clusters.base import HOST, QUICK_JVM, free_port, is_listening, kill_family
from clusters.downloads import SPARK

from mlptm_spark import load
from mlptm_spark.cli.main import main
from mlptm_spark.engine.spark.java import java_home

TEXTS = [["en0x1 en0x2 en2x3", "en"], ["fr1x1 fr3x2 fr3x3", "fr"], ["unknown", "de"]]
CLIENT = """
import json, sys
from pyspark.sql import SparkSession
import mlptm_spark as mlptm

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
rows = spark.createDataFrame(json.loads(sys.argv[3]), "text string, lang string")
model = mlptm.MultilingualLDAModel.fromFolder(sys.argv[2])
mixtures = [row.topicDistribution.tolist() for row in model.transform(rows).collect()]
refusals = []
for attempt in (
    lambda: mlptm.MultilingualLDA().fit(rows),
    lambda: model.save("saved"),
    lambda: mlptm.topics(spark, mlptm.TopicsSettings(model=sys.argv[2])),
    lambda: mlptm.train(spark, mlptm.TrainSettings(corpus="corpus", output="model")),
):
    try:
        attempt()
    except mlptm.InputError as error:
        refusals.append(str(error))
print(json.dumps([mixtures, model.describeTopics(1).count(), refusals]))
"""


@pytest.fixture
def server(tmp_path):
    if pyspark.__version__.startswith("3."):
        pytest.skip("PySpark 3.5 has no Connect server")
    port = free_port()
    settings = {"connect.grpc.binding.address": HOST, "connect.grpc.binding.port": port}
    settings |= {"ui.enabled": "false", "driver.extraJavaOptions": QUICK_JVM}
    command = [SPARK / "bin/spark-submit", "--master", "local[1]"]
    command += [f"--conf=spark.{name}={value}" for name, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    variables = {"SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": sys.executable}
    variables |= {"JAVA_HOME": str(home)} if (home := java_home()) else {}
    process = psutil.Popen([*command, "spark-internal"], env=os.environ | variables, cwd=tmp_path)
    try:
        while not is_listening(port):
            assert not psutil.wait_procs([process], 0.2)[0], "the server did not start"
        yield f"sc://{HOST}:{port}"
    finally:
        kill_family(process)


def test_transform_gives_the_local_mixtures_and_the_rest_is_refused(
    server, planted_model, tmp_path
):
    command = [sys.executable, "-c", CLIENT, server, planted_model, json.dumps(TEXTS)]
    mixtures, described, refusals = json.loads(subprocess.check_output(command, cwd=tmp_path))
    model = load(planted_model)
    np.testing.assert_array_equal(mixtures, [model.infer(*row) for row in TEXTS])
    assert described == 4 * 3
    assert len(refusals) == 4
    assert all("Spark Connect" in each and "spark-submit" in each for each in refusals)


def test_a_command_refuses_a_connect_server_without_calling_it(planted, tmp_path, capsys):
    paths = ["--corpus", str(planted / "corpus"), "--output", str(tmp_path / "model")]
    assert main(["train", *paths, "--master", f"sc://{HOST}:{free_port()}"]) == 2
    assert "Spark Connect" in capsys.readouterr().err
