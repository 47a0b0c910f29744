"""The Params, named as in `pyspark.ml.clustering.LDA` where it has them."""

from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters


def _param(name: str, doc: str, convert: Any = None) -> Param[Any]:
    """A Param whose converter lets None through, which stands for "not given"."""

    def unless_none(value: Any) -> Any:
        return value if value is None else convert(value)

    return Param(Params._dummy(), name, doc, unless_none if convert else None)


def _symmetric(prior: Any) -> float:
    """The one value of a symmetric prior, given as a number or, as Spark allows, as a list."""
    values = set(TypeConverters.toListFloat(prior if hasattr(prior, "__len__") else [prior]))
    if len(values) != 1:
        raise TypeError("Give one value for all topics, or none to learn one for each.")
    return values.pop()


def _handling(name: Any) -> str:
    if name not in ("keep", "skip", "error"):
        raise TypeError("Give keep, skip or error.")
    return str(name)


class ColumnParams(Params):
    """The columns that `transform` reads and writes."""

    textCol = _param("textCol", "the column of raw text", TypeConverters.toString)
    langCol = _param(
        "langCol", "the column of languages; a missing one is detected", TypeConverters.toString
    )
    topicDistributionCol = _param(
        "topicDistributionCol", "the column that gets the mixture", TypeConverters.toString
    )
    topicIdCol = _param(
        "topicIdCol", "the column that gets the top topic's id", TypeConverters.toString
    )
    topicLabelCol = _param(
        "topicLabelCol", "the column that gets the top topic's label", TypeConverters.toString
    )
    handleInvalid = _param(
        "handleInvalid",
        "for a row without known words or in another language: keep (with a mixture of zeros and "
        "a null topic), skip or error",
        _handling,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(textCol="text", langCol="lang", topicDistributionCol="topicDistribution")
        self._setDefault(topicIdCol="topicId", topicLabelCol="topicLabel", handleInvalid="keep")

    def getTopicIdCol(self) -> str:
        return str(self.getOrDefault(self.topicIdCol))

    def setTopicIdCol(self, value: str) -> Self:
        return self._set(topicIdCol=value)

    def getTopicLabelCol(self) -> str:
        return str(self.getOrDefault(self.topicLabelCol))

    def setTopicLabelCol(self, value: str) -> Self:
        return self._set(topicLabelCol=value)

    def getHandleInvalid(self) -> str:
        return str(self.getOrDefault(self.handleInvalid))

    def setHandleInvalid(self, value: str) -> Self:
        return self._set(handleInvalid=value)

    def getTextCol(self) -> str:
        return str(self.getOrDefault(self.textCol))

    def setTextCol(self, value: str) -> Self:
        return self._set(textCol=value)

    def getLangCol(self) -> str:
        return str(self.getOrDefault(self.langCol))

    def setLangCol(self, value: str) -> Self:
        return self._set(langCol=value)

    def getTopicDistributionCol(self) -> str:
        return str(self.getOrDefault(self.topicDistributionCol))

    def setTopicDistributionCol(self, value: str) -> Self:
        return self._set(topicDistributionCol=value)


class TrainingParams(ColumnParams):
    """The params of `fit`. The fitted model keeps a copy of them, as Spark's models do."""

    groupCol = _param(
        "groupCol",
        "the column whose value is equal for counterparts; not needed with one language",
        TypeConverters.toString,
    )
    k = _param("k", "the number of topics", TypeConverters.toInt)
    kind = _param("kind", "the model, as for mlptm train", TypeConverters.toString)
    maxIter = _param("maxIter", "sweeps; without it, until converged", TypeConverters.toInt)
    seed = _param("seed", "the random seed", TypeConverters.toInt)
    docConcentration = _param("docConcentration", "alpha; learned unless given", _symmetric)
    topicConcentration = _param(
        "topicConcentration", "beta; learned unless given", TypeConverters.toFloat
    )
    prepareOptions = _param("prepareOptions", "a dict of further PrepareSettings", dict)
    trainOptions = _param("trainOptions", "a dict of further TrainSettings", dict)
    workDir = _param(
        "workDir", "a folder that all nodes share, for fit's scratch files", TypeConverters.toString
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(groupCol="group", k=100, kind="bilda", seed=0)
        self._setDefault(maxIter=None, docConcentration=None, topicConcentration=None, workDir=None)
        self._setDefault(prepareOptions={}, trainOptions={})

    def getGroupCol(self) -> str:
        return str(self.getOrDefault(self.groupCol))

    def getK(self) -> int:
        return int(self.getOrDefault(self.k))

    def getKind(self) -> str:
        return str(self.getOrDefault(self.kind))

    def getMaxIter(self) -> Any:
        return self.getOrDefault(self.maxIter)

    def getSeed(self) -> int:
        return int(self.getOrDefault(self.seed))

    def getDocConcentration(self) -> Any:
        return self.getOrDefault(self.docConcentration)

    def getTopicConcentration(self) -> Any:
        return self.getOrDefault(self.topicConcentration)

    def getPrepareOptions(self) -> dict[str, Any]:
        return dict(self.getOrDefault(self.prepareOptions))

    def getTrainOptions(self) -> dict[str, Any]:
        return dict(self.getOrDefault(self.trainOptions))

    def getWorkDir(self) -> Any:
        return self.getOrDefault(self.workDir)
