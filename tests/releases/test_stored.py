"""What each release stored opens, and gives what it gave."""

import json
import shutil

import pytest
from helpers import ROOT, manifest, rows
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql.functions import lit

import mlptm_spark as mlptm
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.storage.upgrades import upgraded_manifest
from mlptm_spark.text.words.tokenizer import Tokenizer

only_second = pytest.mark.parametrize("stored", ["3d8f4e8"], indirect=True)


@pytest.fixture(params=["ad0301f", "3d8f4e8"])
def stored(request, tmp_path):
    copy = shutil.copytree(ROOT / "tests/stored" / request.param, tmp_path / "stored")
    shutil.copytree(ROOT / "data-samples/dumps", copy / "inputs/dumps")
    return copy


def assert_same_rows(stored, table, *order):
    now = rows(stored / "again" / table.partition("/")[2], *order)
    then = rows(stored / table, *order)
    assert len(now) == len(then) > 0
    for new_row, old_row in zip(now, then, strict=True):
        for column, value in old_row.items():
            assert new_row[column] == pytest.approx(value, abs=1e-5), column


def common(stored):
    return {"model": stored / "model", "output": stored / "again"}


def test_the_model_reads_own_text_and_wikitext_by_its_own_rules(spark, stored):
    inputs = {"en": stored / "inputs/en.jsonl", "fr": stored / "inputs/frwiki.xml"}
    mlptm.infer(spark, mlptm.InferSettings(input=inputs, **common(stored)))
    assert_same_rows(stored, "infer/doc_topics", "lang", "id")


def test_the_model_loads_without_spark(stored):
    model = mlptm.load(next(stored.glob("curate"), stored / "model"), lexicon=stored / "lexicon")
    listed = manifest(stored / "topics")["topics"]
    assert [{key: topic[key] for key in listed[0]} for topic in model.topics()] == listed
    document = json.loads((stored / "inputs/en.jsonl").read_text("utf-8").splitlines()[0])
    then = rows(stored / "infer/doc_topics", "lang", "id")[0]
    now = model.infer(document["text"], "en")
    assert now[then["topics"]] == pytest.approx(then["weights"], abs=1e-5)
    best = rows(stored / "lexicon/lexicon", "source_word", "rank")[0]
    assert model.translate(best["source_word"], "fr", "en")[0][0] == best["target_word"]


def test_the_classifier_gives_the_same_labels(spark, stored):
    saved = {"classifier": stored / "classify", "lexicon": stored / "lexicon"}
    inputs = {"fr": stored / "inputs/fr.jsonl"}
    mlptm.classify(spark, mlptm.ClassifySettings(input=inputs, **saved, **common(stored)))
    assert_same_rows(stored, "classify/labels", "id")


def test_the_events_take_further_documents(spark, stored):
    inputs = {lang: stored / f"inputs/{lang}.jsonl" for lang in ("en", "fr")}
    options = {"start_from": stored / "cluster", **common(stored)}
    if (stored / "cluster/documents").exists():
        del inputs["fr"]
    else:
        with pytest.raises(mlptm.InputError, match="once more, beside the new ones: 6 are missing"):
            mlptm.cluster(spark, mlptm.ClusterSettings(input={"en": inputs["en"]}, **options))
    mlptm.cluster(spark, mlptm.ClusterSettings(input=inputs, **options))
    assert_same_rows(stored, "cluster/clusters", "lang", "id")


def test_the_index_gives_the_same_first_hits(spark, stored):
    saved = {"index": stored / "search", "lexicon": stored / "lexicon"}
    queries = {"fr": stored / "inputs/fr.jsonl"}
    mlptm.search(spark, mlptm.SearchSettings(queries=queries, **saved, **common(stored)))
    now, then = (rows(stored / x / "results", "rank", "query_id") for x in ("again", "search"))
    assert len(now) == len(then)
    firsts = {row["query_id"]: row["doc_id"] for row in then if row["rank"] == 1}
    assert {row["query_id"]: row["doc_id"] for row in now if row["rank"] == 1} == firsts
    query = json.loads(queries["fr"].read_text("utf-8").splitlines()[0])
    assert mlptm.open_index(stored / "search").search(query["text"])[0].id == firsts[query["id"]]


def test_the_corpus_gives_the_same_figures(spark, stored):
    result = mlptm.evaluate(spark, mlptm.EvaluateSettings(model=stored / "model"))
    then = manifest(stored / "evaluate")["models"][0]
    for metric in ("perplexity", "mrr", "coherence"):
        assert result["models"][0][metric] == pytest.approx(then[metric], rel=1e-5)


@pytest.mark.parametrize("kind", ["bilda", "npsymcorrlda"])
def test_a_checkpoint_resumes(spark, stored, kind):
    options = {"kind": kind, "topics": 6, "sweeps": 60, "partitions": 2}
    settings = mlptm.TrainSettings(corpus=stored / "corpus", output=stored / kind, **options)
    assert mlptm.train(spark, settings)["training"]["resumed_from"] >= 45
    tokens = sum(row["count"] for row in rows(stored / "corpus/vocabulary"))
    assert sum(row["count"] for row in rows(stored / kind / "topic_words")) == pytest.approx(tokens)


def test_saved_spark_ml_pipelines_load(spark, stored):
    (estimator,) = Pipeline.load(str(stored / "spark-ml/pipeline")).getStages()
    assert isinstance(estimator, mlptm.MultilingualLDA)
    assert (estimator.getK(), estimator.getPrepareOptions()) == (3, {"min_df": 1})
    french = spark.read.json(str(stored / "inputs/fr.jsonl")).withColumn("lang", lit("fr"))
    mixed = PipelineModel.load(str(stored / "spark-ml/fitted")).transform(french).collect()
    then = json.loads((stored / "spark-ml/mixtures.json").read_text())
    assert {row.id: list(row.topicDistribution) for row in mixed} == {
        name: pytest.approx(weights, abs=1e-5) for name, weights in then.items()
    }


@only_second
def test_texts_in_other_languages_give_the_same_words(stored):
    for case in json.loads((stored / "words.json").read_text("utf-8")):
        tokenizer = Tokenizer.from_record(case["tokenizer"])
        assert tokenizer.tokenize(case["text"], case["lang"])[0] == case["words"]


@only_second
def test_trends_are_the_same(spark, stored):
    inputs = {lang: stored / f"inputs/{lang}.jsonl" for lang in ("en", "fr")}
    settings = mlptm.TrendsSettings(input=inputs, by="lang, date:month", **common(stored))
    mlptm.trends(spark, settings.model_copy(update={"model": str(stored / "curate")}))
    assert_same_rows(stored, "trends/trends", "lang", "date", "topic")


@only_second
def test_stored_trends_are_summarised(stored):
    earlier = manifest(stored / "trends")
    sides = {"lower": "2024-01", "lower_share": 0.1, "higher": "2024-03", "higher_share": 0.3}
    earlier["findings"] = [{"kind": "rise", "topic": 1, "label": "", "column": "date", **sides}]
    said = JOBS["trends"].summary(upgraded_manifest(earlier))
    assert "Rises from 10% (2024-01) to 30% (2024-03)." in said


@only_second
def test_an_index_opens_and_its_next_update_deletes_what_was_removed(spark, stored):
    assert len(mlptm.open_index(stored / "index")) == 12
    folder = stored / "updated-index"
    assert len(rows(folder / "documents")) == 12

    def found():
        hits = mlptm.open_index(folder).search("violin orchestra", "en", top=12)
        return [(hit.lang, hit.id) for hit in hits]

    before = found()
    assert (len(before), before[0]) == (11, ("fr", "music"))
    mlptm.index(spark, mlptm.IndexSettings(update=folder))
    assert len(rows(folder / "documents")) == 11
    assert (set(found()), found()[0]) == (set(before), before[0])


def test_a_refresh_folder_goes_on_by_its_own_rules(spark, stored):
    config = stored / "inputs/refresh.toml"
    topic_ids = mlptm.load(stored / "refresh").topic_ids.tolist()
    config.write_text(config.read_text().replace("seed = 1", "seed = 2"))
    result = mlptm.refresh(spark, mlptm.RefreshSettings(config=config))
    assert (result["status"], result["version"]) == ("published", 3)
    assert mlptm.load(stored / "refresh").topic_ids.tolist() == topic_ids
    old, new = (stored / f"refresh/versions/00000{number}/corpus" for number in (2, 3))
    assert rows(new / "vocabulary", "lang", "word") == rows(old / "vocabulary", "lang", "word")
    result = mlptm.refresh(spark, mlptm.RefreshSettings(config=config, rollback=1))
    assert (result["status"], result["version"]) == ("rolled_back", 1)
