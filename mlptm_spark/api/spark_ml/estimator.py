"""The Estimator: it writes its rows out, and runs `prepare` and `train` on them."""

import re
import secrets
import tempfile
from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.api.spark_ml.model import MultilingualLDAModel, language_column, text_column
from mlptm_spark.api.spark_ml.params import TrainingParams
from mlptm_spark.engine.spark.compatibility import check_session
from mlptm_spark.engine.spark.executors import runs_locally
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.kinds import KINDS
from mlptm_spark.pipeline.job_calls import job_function
from mlptm_spark.settings.base import LANGUAGE, same_code
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.paths import locate
from mlptm_spark.training.settings import TrainSettings

_SETTING_OF_PARAM = {
    "k": "topics",
    "kind": "kind",
    "maxIter": "sweeps",
    "seed": "seed",
    "docConcentration": "alpha",
    "topicConcentration": "beta",
}


class MultilingualLDA(
    Estimator[MultilingualLDAModel],
    TrainingParams,
    DefaultParamsReadable["MultilingualLDA"],
    DefaultParamsWritable,
):
    """Learns topics that languages share, from rows of a text, its language and its group.

    Rows of one group are counterparts: texts on one subject in different languages.
    `explainParams()` lists the keyword arguments.
    """

    __module__ = "mlptm_spark"  # a saved pipeline records this name

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        for name in params:
            if not self.hasParam(name):
                known = suggestion(name, (param.name for param in self.params))
                raise TypeError(f"MultilingualLDA has no param {name}. {known}")
        return self._set(**params)

    def setGroupCol(self, value: str) -> Self:
        return self._set(groupCol=value)

    def setK(self, value: int) -> Self:
        return self._set(k=value)

    def setKind(self, value: str) -> Self:
        return self._set(kind=value)

    def setMaxIter(self, value: int) -> Self:
        return self._set(maxIter=value)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)

    def setDocConcentration(self, value: float | list[float]) -> Self:
        return self._set(docConcentration=value)

    def setTopicConcentration(self, value: float) -> Self:
        return self._set(topicConcentration=value)

    def setPrepareOptions(self, value: dict[str, Any]) -> Self:
        return self._set(prepareOptions=value)

    def setTrainOptions(self, value: dict[str, Any]) -> Self:
        return self._set(trainOptions=value)

    def setWorkDir(self, value: str) -> Self:
        return self._set(workDir=value)

    def _fit(self, dataset: DataFrame) -> MultilingualLDAModel:
        spark = dataset.sparkSession
        check_session(spark)
        work = self._work_folder(spark)
        corpus, output = ((work / name).uri for name in ("corpus", "model"))
        paths: dict[str, Any] = {"corpus": corpus, "output": output}
        training = TrainSettings(**self._train_options() | paths)
        if not KINDS[training.kind].has_topic_counts:
            raise InputError(f"Spark ML has no {training.kind} models. Use the job train.")
        try:
            inputs = self._write_rows(dataset, work / "rows")
            paths = {"input": inputs, "output": corpus}
            job_function("prepare")(spark, PrepareSettings(**self.getPrepareOptions() | paths))
            job_function("train")(spark, training)
            return self._copyValues(MultilingualLDAModel._open(spark, output))._as_trained()
        finally:
            work.delete()

    def _train_options(self) -> dict[str, Any]:
        """The keywords of `TrainSettings`, from the params that were set and from trainOptions."""
        given = {x: self.getOrDefault(p) for p, x in _SETTING_OF_PARAM.items() if self.isSet(p)}
        if twice := sorted(given.keys() & self.getTrainOptions().keys()):
            raise InputError(f"trainOptions has {twice[0]}, which a param sets too. Give it once.")
        return given | self.getTrainOptions()

    def _work_folder(self, spark: SparkSession) -> Location:
        """A new scratch folder that all nodes can reach."""
        parent = self.getWorkDir() or spark.sparkContext.getCheckpointDir()
        if not parent and not runs_locally(spark):
            raise InputError(
                "On a cluster, fit needs a folder that all nodes share. "
                "Set workDir, or the SparkContext's checkpoint directory."
            )
        return locate(spark, parent or f"file:{tempfile.gettempdir()}") / (
            f"mlptm-fit-{secrets.token_hex(8)}"
        )

    def _write_rows(self, dataset: DataFrame, folder: Location) -> list[str]:
        """Write the rows as input for `prepare`, and return each language's folder as LANG=PATH.

        The checks read the written files, so that the dataset is computed only once.
        """
        name = self.getGroupCol()
        grouped = self.isSet(self.groupCol) or name in dataset.columns
        if grouped and name not in dataset.columns:
            raise InputError(f"There is no column {name}. {suggestion(name, dataset.columns)}")
        rows = dataset.select(
            language_column(dataset, self).alias("lang"),
            (F.col(f"`{name}`") if grouped else F.monotonically_increasing_id()).cast("string"),
            text_column(dataset, self),
        ).toDF("lang", "id", "text")
        rows.write.partitionBy("lang").parquet(folder.uri)
        written = dataset.sparkSession.read.schema(rows.schema).parquet(folder.as_glob)
        languages = self._checked_languages(written)
        is_aligned = self.getPrepareOptions().get("align") != "none"
        if is_aligned and not (grouped or all(same_code(x, languages[0]) for x in languages)):
            raise InputError(
                f"With several languages, set groupCol: there is no column {name}. If rows have no "
                'counterparts, give prepareOptions {"align": "none"} and a dictionary.'
            )
        return [f"{lang}={(folder / f'lang={lang}').uri}" for lang in languages]

    def _checked_languages(self, rows: DataFrame) -> list[str]:
        """The rows' languages, after checking their language codes and groups.

        `prepare` would find the same faults, but would name scratch files instead of the user's
        columns.
        """
        repeated = F.when(F.col("id").isNotNull() & (F.col("count") > 1), F.col("id"))
        found = (
            rows.groupBy("lang", "id")
            .count()
            .groupBy("lang")
            .agg(F.sum(F.when(F.col("id").isNull(), F.col("count"))), F.min(repeated))
            .collect()
        )
        if not found:
            raise InputError("The dataset has no rows.")
        for lang, ungrouped, twice in found:
            if not re.fullmatch(LANGUAGE, lang or ""):
                raise InputError(
                    f"The column {self.getLangCol()} has {lang!r}, not a language code."
                )
            if ungrouped:
                raise InputError(f"{ungrouped:,} {lang} rows have no {self.getGroupCol()}.")
            if twice is not None:
                raise InputError(
                    f"Several {lang} rows have the {self.getGroupCol()} {twice!r}. "
                    "A group has one row a language: join their texts."
                )
        return sorted(row.lang for row in found)
