"""The Estimator: it runs `prepare` and `train` on its rows."""

from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from mlptm_spark.api.fitting import train_into
from mlptm_spark.api.model_folders import report_facts
from mlptm_spark.api.scratch import scratch
from mlptm_spark.api.spark_ml.model import MultilingualLDAModel, rows_of
from mlptm_spark.api.spark_ml.params import TrainingParams
from mlptm_spark.engine.spark.compatibility import check_session
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.kinds import KINDS
from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import open_output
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
        of_train = self._train_options()
        paths: dict[str, Any] = {"corpus": "corpus", "output": "model"}
        kind = TrainSettings(**of_train | paths).kind
        if not KINDS[kind].has_topic_counts:
            raise InputError(f"Spark ML has no {kind} models. Use the job train.")
        rows = rows_of(dataset, self)
        is_grouped = self.isSet(self.groupCol) or self.getGroupCol() in dataset.columns
        group = self.getGroupCol() if is_grouped else None
        with scratch(spark, self.getWorkDir()) as work:
            train_into(work, rows, group, self.getPrepareOptions(), of_train)
            model = MultilingualLDAModel._open(spark, (work / "model").uri)
            outputs = (open_output(work / name) for name in ("model", "corpus"))
            model._tables[schemas.STORED_FACTS] = report_facts(spark, *outputs)
        return self._copyValues(model)._as_trained()

    def _train_options(self) -> dict[str, Any]:
        """The keywords of `TrainSettings`, from the params that were set and from trainOptions."""
        given = {x: self.getOrDefault(p) for p, x in _SETTING_OF_PARAM.items() if self.isSet(p)}
        if twice := sorted(given.keys() & self.getTrainOptions().keys()):
            raise InputError(f"trainOptions has {twice[0]}, which a param sets too. Give it once.")
        return given | self.getTrainOptions()
