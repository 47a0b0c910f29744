"""Record what the installed release offers and stores, for the tests of later releases.

Usage: python scripts/record_release.py tests/stored/COMMIT WORK_FOLDER

`tests/stored/COMMIT/inputs` must hold the new documents. The manifests will name WORK_FOLDER, so
choose a neutral path such as /data.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path
from typing import Any
from unittest import mock

from public_names import ROOT, public_names, shown_names
from pyspark.ml import Pipeline
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import mlptm_spark as mlptm
from mlptm_spark.cli.main import main
from mlptm_spark.engine.spark.session import session
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.training.gibbs.checkpoints import Checkpoints


def _record_jobs(work: Path) -> None:
    assert main(["run", str(work / "inputs/pipeline.toml"), "--output", str(work)]) == 0
    shutil.copytree(work / "index", work / "updated-index")
    # A removal in a segment that is too large to be written again.
    with mock.patch("mlptm_spark.applications.search.segment_merging._SMALL_SEGMENT", 2):
        removal = ["--update", str(work / "updated-index"), "--remove", f"{work}/inputs/gone.txt"]
        assert main(["index", *removal]) == 0
    for _ in range(2):  # the second version starts from the first
        assert main(["refresh", str(work / "inputs/refresh.toml")]) == 0
        with (work / "inputs/refresh.toml").open("a") as file:
            file.write("seed = 1\n")
    lines = (work / "inputs/refresh.toml").read_text().splitlines(keepends=True)
    (work / "inputs/refresh.toml").write_text("".join(lines[:-1]))


def _record_checkpoint(spark: SparkSession, work: Path, kind: Any) -> None:
    """Interrupt a run after a checkpoint, late enough for it to hold averaged counts."""
    save = Checkpoints.save

    def save_and_stop(checkpoints: Checkpoints, state: Any, *others: Any, **named: Any) -> None:
        if state.sweeps >= 45:
            save(checkpoints, state, *others, **named)
            raise KeyboardInterrupt

    options: dict[str, Any] = {"kind": kind, "topics": 6, "sweeps": 60, "partitions": 2}
    options |= {"corpus": str(work / "corpus"), "checkpoint_seconds": 0}
    with mock.patch.object(Checkpoints, "save", save_and_stop):  # noqa: SIM117
        with contextlib.suppress(KeyboardInterrupt):
            mlptm.train(spark, mlptm.TrainSettings(output=str(work / kind), **options))


def _record_spark_ml(spark: SparkSession, work: Path) -> None:
    english, french = (
        spark.read.json(f"{work}/inputs/{lang}.jsonl").withColumn("lang", F.lit(lang))
        for lang in ("en", "fr")
    )
    texts = english.union(french)
    estimator = mlptm.MultilingualLDA(k=3, maxIter=20, groupCol="id", prepareOptions={"min_df": 1})
    pipeline = Pipeline(stages=[estimator])
    pipeline.save(str(work / "spark-ml/pipeline"))
    fitted = pipeline.fit(texts)
    fitted.save(str(work / "spark-ml/fitted"))
    rows = fitted.transform(french).collect()
    mixtures = {row.id: row.topicDistribution.toArray().tolist() for row in rows}
    (work / "spark-ml/mixtures.json").write_text(json.dumps(mixtures, indent=1))


def _record_words(work: Path) -> None:
    """How the newest rules divide texts in languages that the stored model lacks."""
    found = []
    for lang, text in json.loads((work / "inputs/texts.json").read_text("utf-8")):
        tokenizer = Tokenizer.create("auto", {lang: []}, analysed=frozenset({lang} & {"ja", "ko"}))
        words = tokenizer.tokenize(text, lang)[0]
        found.append({"tokenizer": tokenizer.record(), "lang": lang, "text": text, "words": words})
    (work / "words.json").write_text(json.dumps(found, ensure_ascii=False, indent=1), "utf-8")


def record(stored: Path, work: Path) -> None:
    shutil.copytree(stored / "inputs", work / "inputs")
    shutil.copytree(ROOT / "data-samples/dumps", work / "inputs/dumps")
    manual = "".join(x.read_text("utf-8") for x in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    (work / "names.txt").write_text("\n".join(shown_names(public_names(), manual)) + "\n")
    _record_words(work)
    with session("local[2]") as spark:
        _record_jobs(work)
        for kind in ("bilda", "npsymcorrlda"):
            _record_checkpoint(spark, work, kind)
        _record_spark_ml(spark, work)
    unneeded = shutil.ignore_patterns("*.crc", "dumps", "_SUCCESS")
    shutil.copytree(work, stored, ignore=unneeded, dirs_exist_ok=True)


if __name__ == "__main__":
    record(Path(sys.argv[1]), Path(sys.argv[2]))
