"""The applications on the public test sets, for the scripts that measure them."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import timed
from pyspark.sql import SparkSession

import mlptm_spark

DATA_HELP = "a folder with bench/, wikipedia/ and tasks/"


@dataclass(frozen=True)
class Tasks:
    """Each method runs a job, and returns the scorer's figure or else the job's own."""

    spark: SparkSession
    data: Path
    work: Path
    scorer: Path | None

    def job(self, job: str, output: str, **options: Any) -> Any:
        settings = getattr(mlptm_spark, f"{job.title()}Settings")
        values = {"output": self.work / output, "overwrite": True, **options}
        return getattr(mlptm_spark, job)(self.spark, settings(**values))

    def corpus(self, folder: str, languages: tuple[str, str], **options: Any) -> Path:
        name = f"corpus-{Path(folder).name}"
        if not (self.work / name).exists():
            inputs = {x: self.data / folder / f"train.{x}.jsonl.gz" for x in languages}
            self.job("prepare", name, input=inputs, **options)
        return self.work / name

    def model(self, name: str, corpus: Path, **options: Any) -> Path:
        """A corpus or model that is there from an earlier run is used again."""
        if not (self.work / name).exists():
            self.job("train", name, corpus=corpus, **options)
        return self.work / name

    def match(self, source: tuple[str, Path], target: tuple[str, Path], **options: Any) -> float:
        sides = {"source": dict([source]), "target": dict([target])}
        return self._figure(
            "match", "mrr", [source[1]], **sides, gold="same-id", top=100, **options
        )

    def cluster(self, task: str, **options: Any) -> float:
        inputs = {lang: self._file(task, lang) for lang in ("en", "fr")}
        files = list(inputs.values())
        return self._figure("cluster", "f1", files, input=inputs, gold=files, **options)

    def classify(self, task: str, **options: Any) -> float:
        train, test = ({lang: self._file(task, lang)} for lang in ("en", "fr"))
        sides = {"train": train, "input": test, "gold": test["fr"]}
        return self._figure("classify", "macro_f1", [test["fr"]], **sides, **options)

    def search(self, task: str, lang: str, **options: Any) -> float:
        folder = self.data / "tasks" / task
        sides = {
            "queries": {lang: folder / f"queries.{lang}.tsv"},
            "input": {"en": self._file(task, "en")},
        }
        gold = folder / "qrels.txt"
        return self._figure("search", "map", [gold], **sides, gold=gold, **options)

    def lexicon(self, output: str, listed: bool, **options: Any) -> list[float]:
        """Accuracy at 1 and at 10, from French."""
        gold = self.data / "tasks/lexicon/fr-en.tsv"
        options |= {"source": "fr", "target": "en", "gold": gold, "words": gold if listed else None}
        own = self.job("lexicon", output, **options)["metrics"]
        scored = self._scored("lexicon", output, [gold])
        return [round(scored.get(f"acc{n}", own[f"accuracy_at_{n}"]), 4) for n in (1, 10)]

    def _file(self, task: str, lang: str) -> Path:
        return self.data / "tasks" / task / f"{lang}.jsonl.gz"

    def _figure(self, job: str, name: str, answers: list[Path], **options: Any) -> float:
        own = self.job(job, job, **options)["metrics"][name]
        scored = self._scored(job, job, answers).get(name, own)
        if abs(scored - own) > 1e-3:
            sys.exit(f"{job} reports {name} {own}, and the scorer {scored}.")
        return float(scored)

    def _scored(self, job: str, output: str, answers: list[Path]) -> dict[str, float]:
        if self.scorer is None:
            return {}
        done = timed(sys.executable, self.scorer, job, self.work / output, *answers)[1]
        return dict(json.loads(done.stdout))
