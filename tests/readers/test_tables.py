"""Catalog tables and DataFrames as a job's input, and `infer --csv`."""

import csv
from decimal import Decimal

import pandas as pd
import pytest
from helpers import KEEP_ALL, manifest, rows

import mlptm_spark as mlptm
from mlptm_spark.applications.infer import spreadsheet


def test_a_catalogs_table_gives_the_corpus_of_its_files(spark, planted, tmp_path):
    tables = [
        pd.read_json(x, lines=True, dtype=False).assign(lang=x.stem)
        for x in planted.glob("*.jsonl")
    ]
    spark.createDataFrame(pd.concat(tables)).createOrReplaceTempView("planted")
    options = KEEP_ALL | {"test_fraction": 0.2, "output": tmp_path / "corpus"}
    found = mlptm.prepare(spark, mlptm.PrepareSettings(input="auto=table:planted", **options))
    assert found["fingerprint"] == manifest(planted / "corpus")["fingerprint"]
    with pytest.raises(mlptm.InputError, match=r"table:plantd cannot be read.*plantd"):
        mlptm.prepare(spark, mlptm.PrepareSettings(input="en=table:plantd", **options))


def test_a_pipeline_notices_that_a_table_has_changed(spark, planted_model, tmp_path):
    config = f'[infer]\nmodel = "{planted_model}"\ninput = {{ en = "table:news" }}\n'
    (tmp_path / "job.toml").write_text(config)
    settings = mlptm.RunSettings(config=tmp_path / "job.toml", output=tmp_path, overwrite=True)
    statuses = []
    for text in ("en1x1", "en1x1", "en2x1"):
        spark.createDataFrame([(text,)], ["text"]).createOrReplaceTempView("news")
        statuses.append(mlptm.run(spark, settings)["stages"]["infer"]["status"])
    assert statuses == ["done", "skipped", "done"]


def test_a_dataframe_of_sparks_brings_its_session(spark, planted_model, tmp_path):
    frame = spark.createDataFrame([("en1x1",), ("en1x1",), (None,)], ["My.Text"])
    paths = {"model": planted_model, "output": tmp_path / "out", "text_column": "my.text"}
    mlptm.infer(None, mlptm.InferSettings(input={"en": frame}, **paths))
    assert [len(row["topics"]) for row in rows(tmp_path / "out/doc_topics", "id")] == [1, 1, 0]


@pytest.mark.parametrize("source", ["csv", "parquet", "memory"])
def test_the_spreadsheet_has_every_row_with_its_columns(planted_model, tmp_path, source):
    table = pd.DataFrame(
        {
            "text": ["fr1x1 fr1x2", "en1x1 en1x2 en2x1", "ciao", "zzz"],
            "lang": ["fr", "en", "it", "en"],
            "label": ["=1+1", "a\nb", "x" * 40_000, None],
            "price": [Decimal("-3.5"), Decimal("2.0"), None, Decimal("1.0")],
        }
    )
    table.to_csv(tmp_path / "csv.csv", index=False)
    table.to_parquet(tmp_path / "parquet.parquet")
    given = {"auto": table if source == "memory" else tmp_path / f"{source}.{source}"}
    paths = {"model": planted_model, "output": tmp_path / "out"}
    result = mlptm.infer(None, mlptm.InferSettings(input=given, csv=True, **paths))
    with (tmp_path / "out/documents.csv").open(encoding="utf-8-sig", newline="") as file:
        found = list(csv.DictReader(file))
    assert [row["text"] for row in found] == table["text"].tolist()
    assert [row["input_label"][:5] for row in found] == ["'=1+1", "a\nb", "xxxxx", ""]
    assert [row["price"] for row in found] == ["-3.5", "2.0", "", "1.0"]
    assert [row["label"][:3] for row in found] == ["en1", "en1", "", ""]
    assert [row["label_2"][:3] for row in found] == ["", "en2", "", ""]
    assert result["counts"]["documents.csv"] == {"rows": 4, "shortened_cells": 1}


def test_more_rows_than_a_spreadsheet_holds_are_refused(planted_model, tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "MOST_ROWS", 1)
    given = {"en": pd.DataFrame({"text": ["en1x1", "en2x2"]})}
    with pytest.raises(mlptm.InputError, match="has 2 documents"):
        mlptm.infer(
            None, mlptm.InferSettings(model=planted_model, input=given, csv=True, output=tmp_path)
        )
