import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import KEEP_ALL, PLANTED_LANGUAGES, manifest
from pyspark.errors import PythonException
from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression

import mlptm_spark as mlptm
from mlptm_spark import InputError, MultilingualLDA, MultilingualLDAModel

IN_A_NEW_SESSION = """
import json, sys
from pyspark.ml import PipelineModel
from mlptm_spark.engine.spark.session import session

with session("local[1]", light=True) as spark:
    french = [(f"fr{k}x3 fr{k}x9", "fr") for k in range(4)]
    pipeline = PipelineModel.load(sys.argv[1])
    found = pipeline.transform(spark.createDataFrame(french, ["body", "lang"]))
    print(json.dumps([row.prediction for row in found.collect()]))
    spark._jvm.System.out.println("This is the JVM's, and stays out of standard output.")
"""


@pytest.fixture(scope="module")
def fitted(spark, planted):
    aligned = [
        (row["id"], lang.upper(), row["text"])
        for lang in PLANTED_LANGUAGES
        for row in map(json.loads, (planted / f"{lang}.jsonl").read_text().splitlines())
    ]
    options = KEEP_ALL | {"test_fraction": 0.2}
    estimator = MultilingualLDA(k=4, textCol="body", groupCol="article", prepareOptions=options)
    return estimator.setMaxIter(60).fit(spark.createDataFrame(aligned, ["article", "lang", "body"]))


def test_fit_gives_the_model_of_the_jobs_and_saves_one_that_they_read(
    fitted, planted_model, tmp_path
):
    fitted.save(str(tmp_path / "saved"))
    fingerprints = (manifest(x)["fingerprint"] for x in (tmp_path / "saved/model", planted_model))
    assert len(set(fingerprints)) == 1
    paths = {"model": tmp_path / "saved/model", "output": tmp_path / "report.html"}
    assert not mlptm.report(None, mlptm.ReportSettings(**paths))["notes"]
    loaded = MultilingualLDAModel.load(str(tmp_path / "saved"))
    assert (loaded.uid, loaded.getK(), loaded.getTextCol()) == (fitted.uid, 4, "body")
    with pytest.raises(InputError, match="overwrite"):
        loaded.save(str(tmp_path / "saved"))
    loaded.write().overwrite().save(str(tmp_path / "saved"))
    assert mlptm.load(tmp_path / "saved/model").topics() == mlptm.load(planted_model).topics()


def test_a_pipeline_fitted_on_english_labels_french_in_a_new_session(
    spark, fitted, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLPTM_CLASS_ARCHIVE", "off")
    labelled = [(f"en{k}x{w} en{k}x{w + 1}", "en", float(k)) for k in range(4) for w in range(1, 9)]
    stages = [fitted, LogisticRegression(featuresCol="topicDistribution", maxIter=5)]
    pipeline = Pipeline(stages=stages).fit(
        spark.createDataFrame(labelled, ["body", "lang", "label"])
    )
    pipeline.save(str(tmp_path / "pipeline"))
    command = [sys.executable, "-c", IN_A_NEW_SESSION, tmp_path / "pipeline"]
    assert json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout) == [0, 1, 2, 3]


def test_transform_keeps_the_rows_and_agrees_with_load(spark, planted_model):
    given = [(1, "en", "en1x1 en2x2"), (2, "fr", "fr3x1"), (3, "en", None)]
    frame = spark.createDataFrame(given, ["n", "lang", "text"])
    model, local = MultilingualLDAModel.fromFolder(planted_model), mlptm.load(planted_model)
    found = model.transform(frame, {model.topicDistributionCol: "mix"}).collect()
    assert [tuple(row)[:3] for row in found] == given
    for row in found:
        assert row.mix.toArray() == pytest.approx(local.infer(row.text or "", row.lang))
    assert list(found[0].asDict())[3:] == ["mix", "topicId", "topicLabel"]
    assert found[1].topicLabel.startswith("en3")


def test_bad_rows_are_kept_skipped_or_refused_in_a_stream_too(spark, untidy, tmp_path):
    text = next(map(json.loads, (untidy / "en.jsonl").read_text().splitlines()))["text"]
    given = [(0, "en-US", text), (1, None, text), (2, "de", text), (3, "en", None), (4, "?", "")]
    frame = spark.createDataFrame(given, "n int, lang string, text string")
    frame.write.parquet(str(tmp_path / "rows"))
    model = MultilingualLDAModel.fromFolder(untidy / "model")
    stream = model.transform(spark.readStream.schema(frame.schema).parquet(str(tmp_path / "rows")))
    writer = stream.writeStream.format("memory").queryName("streamed").trigger(availableNow=True)
    writer.option("checkpointLocation", str(tmp_path / "marks")).start().awaitTermination()
    found = sorted(spark.table("streamed").collect())
    assert [row.topicId is None for row in found] == [False, False, True, True, True]
    assert [row.topicDistribution.norm(1) for row in found] == pytest.approx([1, 1, 0, 0, 0])
    assert [row.n for row in model.setHandleInvalid("skip").transform(frame).collect()] == [0, 1]
    with pytest.raises(PythonException, match="of the language de, has no word"):
        model.setHandleInvalid("error").transform(frame.where("n = 2")).collect()


def test_a_joined_table_is_fitted_and_keeps_its_own_columns(spark):
    given = [(n, n, "x", f"a{n % 2} b{n % 2}", ("pt-BR", "pt-PT")[n % 2], n // 2) for n in range(8)]
    frame = spark.createDataFrame(given).toDF("id", "id", "TopicID", "text", "lang", "group")
    options = KEEP_ALL | {"languages": ["pt-br", "pt-pt"]}
    model = MultilingualLDA(k=2, maxIter=2, prepareOptions=options).fit(frame)
    assert {row.lang for row in model.describeTopics().collect()} == {"pt-br", "pt-pt"}
    assert {row.TopicID for row in model.transform(frame).collect()} == {"x"}


def test_likelihood_is_that_of_the_local_model(spark, planted_model):
    given = [("en", "en1x1 en1x2 en1x3"), ("fr", "fr3x1 fr2x1 zzz"), ("it", "ciao")]
    frame = spark.createDataFrame(given, ["lang", "text"])
    model = MultilingualLDAModel.fromFolder(planted_model)
    expected = np.log(mlptm.load(planted_model).perplexity(frame.toPandas()))
    assert model.logPerplexity(frame) == pytest.approx(expected)
    assert model.logLikelihood(frame) == pytest.approx(-5 * expected)


def test_described_topics_point_into_the_topics_matrix(fitted):
    described, matrix = fitted.describeTopics(3).collect(), fitted.topicsMatrix().toArray()
    assert matrix.shape == (fitted.vocabSize(), len(fitted.estimatedDocConcentration())) == (144, 4)
    assert [(x.topic, x.lang) for x in described] == [
        (k, lang) for k in range(4) for lang in PLANTED_LANGUAGES
    ]
    for row in described:
        own = np.split(matrix[:, row.topic], 3)[PLANTED_LANGUAGES.index(row.lang)]
        assert matrix[row.termIndices, row.topic] / own.sum() == pytest.approx(row.termWeights)


def test_an_estimator_is_saved_and_copied_with_its_params(spark, tmp_path):
    estimator = MultilingualLDA(docConcentration=[0.5], trainOptions={"partitions": 3}).setK(7)
    Pipeline(stages=[estimator]).save(str(tmp_path / "saved"))
    (loaded,) = Pipeline.load(str(tmp_path / "saved")).getStages()
    assert loaded.explainParams() == estimator.explainParams()
    assert (loaded.copy({loaded.k: 9}).getK(), loaded.getK()) == (9, 7)
    assert loaded.getDocConcentration() == 0.5
    with pytest.raises(TypeError, match="Did you mean textCol"):
        MultilingualLDA(textCols="body")


@pytest.mark.parametrize(
    ("given", "params", "message"),
    [
        ([], {}, "no rows"),
        ([], {"textCol": "texts"}, "no column texts. Did you mean text"),
        ([], {"k": 0}, "topics: it takes whole numbers"),
        ([("a", "en", "x"), ("a", "en", "y")], {}, "the id 'a' occurs more than once in en"),
    ],
)
def test_bad_rows_are_named_and_leave_nothing(spark, tmp_path, given, params, message):
    frame = spark.createDataFrame(given, "group string, lang string, text string")
    with pytest.raises(InputError, match=message):
        MultilingualLDA(**params, workDir=str(tmp_path)).fit(frame)
    assert not list(tmp_path.iterdir())


def test_a_model_from_a_folder_has_that_folders_kind_and_topics(spark, unaligned, tmp_path):
    paths = {"corpus": unaligned / "corpus", "output": tmp_path / "model"}
    dictionary = f"fr-en={unaligned / 'fr-en.tsv'}"
    mlptm.train(spark, mlptm.TrainSettings(dictionary=dictionary, topics=3, sweeps=2, **paths))
    model = MultilingualLDAModel.fromFolder(tmp_path / "model")
    assert (model.getKind(), model.getK()) == ("tiedlda", 3)
