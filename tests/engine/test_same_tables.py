"""Every job gives the same tables with no Java as on Spark with its default settings."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from helpers import manifest, write, write_jsonl
from world import stories, write_stories

PIPELINE = """
[prepare]
input = { en = "train.en.jsonl", fr = "train.fr.jsonl" }
test_fraction = 0.2
test_tokens = 0.1
[train]
topics = 6
sweeps = 20
[curate]
edits = "edits.toml"
[infer]
input = { en = "texts", fr = "news.fr.jsonl" }
[evaluate]
[lexicon]
[match]
source = { en = "news.en.jsonl" }
target = { fr = "news.fr.jsonl" }
one_to_one = true
gold = "same-id"
[cluster]
input = { auto = "dated.parquet" }
[classify]
train = { en = "train.en.jsonl" }
input = { fr = "news.fr.jsonl" }
[index]
input = { auto = "dated.parquet" }
[search]
queries = { fr = "queries.jsonl" }
[trends]
input = { auto = "dated.parquet" }
by = ["label", "date:month"]
[export]
[topics]
"""
STAGES = "corpus model curate infer evaluate lexicon match cluster classify index search trends"
# Small blocks, so that each job has several tasks. The prefix hides the environment's own Java.
PROGRAM = """
import sys
from mlptm_spark.applications.common import collection
from mlptm_spark.cli.main import main
from mlptm_spark.engine import batches
collection.BLOCK_DOCUMENTS = 150
batches._ROWS_PER_PLACE = (200, 400)
if "--master" not in sys.argv:
    sys.prefix = "/none"
status = main()
assert "--master" in sys.argv or "pyspark" not in sys.modules
sys.exit(status)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")
    write_stories(folder, "train", stories(1, [1] * 300))
    news = stories(2, [1] * 170)
    write_stories(folder, "news", news)
    dated = [
        row | {"lang": lang, "date": pd.Timestamp(2024, 1 + row["event"] % 3, 9)}
        for lang, own in news.items()
        for row in own
    ]
    pd.DataFrame(dated).to_parquet(folder / "dated.parquet", row_group_size=100)
    for row in news["en"][:5]:
        write(folder / "texts" / f"{row['id']}.txt", row["text"].encode())
    write_jsonl(folder / "queries.jsonl", {x["id"]: x["text"][:44] for x in news["fr"][:9]})
    write(folder / "edits.toml", b"hide = [0]")
    write(folder / "pipeline.toml", PIPELINE.encode())

    no_java = {key: x for key, x in os.environ.items() if key != "JAVA_HOME"} | {"PATH": ""}
    runs = {"here": (no_java, []), "spark": (os.environ, ["--master", "local[2]"])}
    for name, (environment, options) in runs.items():
        command = [sys.executable, "-c", PROGRAM, "run", "pipeline.toml", "--output", name]
        done = subprocess.run(
            [*command, *options], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    return folder


def table(folder):
    rows = pd.read_parquet(folder).drop(columns="model", errors="ignore")  # that is a path
    rows = rows.astype(object).where(rows.notna(), "null")  # NaN equals nothing
    return sorted(
        rows.map(lambda x: x.tolist() if hasattr(x, "tolist") else x).values.tolist(), key=str
    )


@pytest.mark.parametrize("stage", [*STAGES.split(), "topics"])
def test_a_jobs_tables_and_counts(folder, stage):
    here, spark = (folder / name / stage for name in ("here", "spark"))
    tables = {name.partition("/")[0] for name in manifest(here)["files"] if "/" in name} - {"model"}
    assert tables
    for name in tables:
        assert table(here / name) == table(spark / name), name
    for key in ("counts", "metrics"):
        assert manifest(here).get(key) == manifest(spark).get(key)


@pytest.mark.parametrize("file", ["search/run.trec", "export/vectors.txt", "trends/trends.html"])
def test_a_jobs_files(folder, file):
    assert (folder / "here" / file).read_bytes() == (folder / "spark" / file).read_bytes()


def test_the_reports_topics(folder):
    pages = ((folder / x / "report/report.html").read_text("utf-8") for x in ("here", "spark"))
    here, spark = (page.partition('"topics":[{')[2].partition("</script>")[0] for page in pages)
    assert '"examples":{"' in here
    assert here == spark
