"""A client of a real Spark Connect server. It has its own process, which never starts a JVM."""

import json
import subprocess
import sys

import numpy as np
import pyspark
import pytest
from clusters.connect import connect_server
from helpers import KEEP_ALL, PLANTED_LANGUAGES, manifest, rows

import mlptm_spark as mlptm

TEXTS = [["en0x1 en0x2 en2x3", "en"], ["fr1x1 fr3x2 fr3x3", "fr"], ["unknown", "de"]]
IN_ROUNDS = {"topics": 4, "sweeps": 2, "partitions": 2, "replicas": 2}
CLIENT = """
import json, sys
from functools import reduce
from pyspark import SparkContext
from pyspark.sql import SparkSession, functions as F
import mlptm_spark as mlptm

address, planted, languages, texts, of_prepare, in_rounds = json.loads(sys.argv[1])
spark = SparkSession.builder.remote(address).getOrCreate()
sides = (spark.read.json(f"{planted}/{x}.jsonl").withColumn("lang", F.lit(x)) for x in languages)
estimator = mlptm.MultilingualLDA(k=4, maxIter=60, groupCol="id", prepareOptions=of_prepare)
model = estimator.fit(reduce(lambda x, y: x.union(y), sides))
model.save(f"{sys.argv[2]}/saved")
rows = spark.createDataFrame(texts, "text string, lang string")
mixtures = [row.topicDistribution.tolist() for row in model.transform(rows).collect()]
rows.createOrReplaceTempView("news")
mlptm.infer(spark, mlptm.InferSettings(model="saved/model", input="auto=table:news", output="out"))
mlptm.train(spark, mlptm.TrainSettings(corpus=f"{planted}/corpus", output="rounds", **in_rounds))
try:
    numbers = spark.range(2).toDF("text")
    mlptm.prepare(None, mlptm.PrepareSettings(input={"en": numbers}, output="corpus"))
except mlptm.InputError as error:
    refusal = str(error)
print(json.dumps([mixtures, model.describeTopics(1).count(), refusal, SparkContext._gateway]))
"""


@pytest.mark.skipif(pyspark.__version__.startswith("3."), reason="it has no Connect server")
def test_the_jobs_and_spark_ml_give_what_they_give_elsewhere(planted, planted_model, tmp_path):
    (server := tmp_path / "server").mkdir()
    (client := tmp_path / "client").mkdir()
    with connect_server(server, 2) as address:
        options = KEEP_ALL | {"test_fraction": 0.2}
        given = json.dumps([address, str(planted), PLANTED_LANGUAGES, TEXTS, options, IN_ROUNDS])
        printed = subprocess.check_output([sys.executable, "-c", CLIENT, given, client], cwd=client)
    mixtures, described, refusal, gateway = json.loads(printed)
    assert manifest(client / "saved/model")["fingerprint"] == manifest(planted_model)["fingerprint"]
    model = mlptm.load(planted_model)
    np.testing.assert_array_equal(mixtures, [model.infer(*row) for row in TEXTS])
    tops = [row["topics"][:1] for row in rows(client / "out/doc_topics", "id")]
    assert tops == [[np.argmax(mixtures[0])], [np.argmax(mixtures[1])], []]
    here = mlptm.TrainSettings(corpus=planted / "corpus", output=tmp_path / "here", **IN_ROUNDS)
    assert manifest(client / "rounds")["fingerprint"] == mlptm.train(None, here)["fingerprint"]
    assert (described, gateway) == (4 * 3, None)
    assert "row 1: the text is 0, not a string" in refusal
    assert sorted(file.name for file in client.iterdir() if file.is_dir()) == [
        "out",
        "rounds",
        "saved",
    ]
