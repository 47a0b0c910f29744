"""The fitted Model, and how it is saved."""

from collections.abc import Callable
from typing import Any, Self

import pyarrow as pa
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseMatrix, DenseVector
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.api.local_model import PathLike
from mlptm_spark.api.rows import Rows, column_named
from mlptm_spark.api.spark_ml.columns import assignments, summed_scores
from mlptm_spark.api.spark_ml.params import ColumnParams, TrainingParams
from mlptm_spark.api.spark_ml.shipping import Shipper
from mlptm_spark.engine.spark.compatibility import check_session
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import topic_model_at
from mlptm_spark.model.assignments import Assigner
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import write_topic_model
from mlptm_spark.settings.base import AUTO
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.driver import is_connect
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.paths import locate, locate_for_reading

_FOLDER = "model"  # beside Spark's `metadata`
_SMALL_TABLES = ("vocabulary", "phrases", "topic_pivots", "drift", schemas.STORED_FACTS)
_PARAM_OF_FIELD = {
    "mixture": "topicDistributionCol",
    "topic": "topicIdCol",
    "label": "topicLabelCol",
}
_RESULTS = "mlptm results"
_DESCRIBE_TOPICS_SCHEMA = (
    "topic int, termIndices array<int>, termWeights array<double>, "
    "lang string, terms array<string>, topicId int, label string"
)


class MultilingualLDAModel(
    Model, TrainingParams, DefaultParamsReadable["MultilingualLDAModel"], DefaultParamsWritable
):
    """Gives texts in any of its languages their topic mixtures.

    As in Spark's LDA, a `topic` is an index into a mixture. `topicId` is the id that the jobs'
    outputs use.
    """

    __module__ = "mlptm_spark"  # a saved pipeline records this name

    _model: TopicModel
    _tables: dict[str, pa.Table]
    _manifest: Manifest
    _presentation: Presentation
    _shipper: Shipper | None = None

    @classmethod
    def fromFolder(cls, path: PathLike) -> Self:
        """Load the output of `train` or `refresh`."""
        return cls._open(SparkSession.active(), str(path))._as_trained()

    def _as_trained(self) -> Self:
        """Training may choose the kind and the number of topics itself."""
        return self._set(k=len(self._model.alpha), kind=self._model.kind)

    @classmethod
    def _open(cls, spark: SparkSession, path: str) -> Self:
        """Read everything now, since the folder may be a scratch one, or be overwritten later."""
        found = cls()
        found._model, output = topic_model_at(_readable(spark, path), "Spark ML")
        found._manifest = output.manifest
        found._tables = {name: output.table(name) for name in _SMALL_TABLES if output.has(name)}
        found._presentation = Presentation.of(found._model, output)
        return found

    def vocabSize(self) -> int:
        """The number of words in all languages together."""
        return len(self._model.vocabulary)

    def estimatedDocConcentration(self) -> DenseVector:
        """The prior alpha of each topic."""
        return DenseVector(self._model.alpha)

    def topicsMatrix(self) -> DenseMatrix:
        """A matrix of counts, with a row for each word and a column for each topic.

        The first language's words come first. The `termIndices` of `describeTopics` are row
        numbers.
        """
        counts = self._model.counts
        words, topics = counts.shape
        return DenseMatrix(words, topics, counts.toarray(order="F").ravel(order="F"))

    def describeTopics(self, maxTermsPerTopic: int = 10) -> DataFrame:
        """The top words, with a row for each topic and language.

        The columns are Spark's `topic`, `termIndices` and `termWeights`, plus `lang`, `terms`,
        `topicId` and `label`. `topic` is a position in a mixture, and `topicId` is the id in the
        jobs' outputs. A hidden topic has no rows.
        """
        model = self._model
        presentation = self._presentation
        rows = []
        for lang in model.vocabulary.languages:
            first = model.vocabulary.span(lang).start
            words = model.vocabulary.words_of(lang)
            for topic, (ids, weights) in enumerate(model.top_words(lang, maxTermsPerTopic)):
                named = (lang, words.take(ids).to_pylist(), int(model.topic_ids[topic]))
                label = presentation.labels(lang)[topic]
                if presentation.is_shown[topic]:
                    rows.append((topic, (first + ids).tolist(), weights.tolist(), *named, label))
        rows.sort(key=lambda row: row[0])
        return SparkSession.active().createDataFrame(rows, _DESCRIBE_TOPICS_SCHEMA)

    def logLikelihood(self, dataset: DataFrame) -> float:
        """Of the texts' known words, each half given the mixture of the other half."""
        return self._scores(dataset)[0]

    def logPerplexity(self, dataset: DataFrame) -> float:
        """The negated `logLikelihood` of a token. Lower is better."""
        likelihood, tokens = self._scores(dataset)
        return -likelihood / tokens

    def _scores(self, dataset: DataFrame) -> tuple[float, float]:
        on_workers = self._on_workers(dataset)
        if not (sums := summed_scores(rows_of(dataset, self), on_workers))[1]:
            raise InputError("No text has a word that the model knows.")
        return sums

    def _transform(self, dataset: DataFrame) -> DataFrame:
        check_session(dataset.sparkSession)
        outputs: dict[str, str] = {}
        for field, param in _PARAM_OF_FIELD.items():
            if (name := self.getOrDefault(param) or "").lower() not in map(
                str.lower, dataset.columns
            ):
                outputs |= {field: name} if name else {}
            elif field == "mixture" or self.isSet(param):  # or else an earlier stage's stays
                raise InputError(f"The column {name} already exists. Set {param}.")
        handling = self.getHandleInvalid()
        on_workers = self._on_workers(dataset)
        results = assignments(rows_of(dataset, self), on_workers, True, handling == "error")
        frame = dataset.withColumn(_RESULTS, results)
        if handling == "skip":
            frame = frame.where(F.array_max(frame[_RESULTS]["mixture"]) > 0)
        for field, name in outputs.items():
            cells = frame[_RESULTS][field]
            if field == "mixture":  # so that later stages know the size without reading a row
                size = {"ml_attr": {"num_attrs": len(self._model.alpha)}}
                cells = array_to_vector(cells).alias(name, metadata=size)
            frame = frame.withColumn(name, cells)
        return frame.drop(_RESULTS)

    def _on_workers(self, dataset: DataFrame) -> Callable[[], Assigner]:
        self._shipper = self._shipper or Shipper(Assigner.of(self._presentation))
        return self._shipper.on_workers(dataset.sparkSession)

    def write(self) -> DefaultParamsWriter:
        """Spark ML's writer for this model, which `save` uses."""
        return _Writer(self)

    @classmethod
    def read(cls) -> DefaultParamsReader["MultilingualLDAModel"]:
        """Spark ML's reader for a saved model, which `load` uses."""
        return _Reader(cls)


class _Writer(DefaultParamsWriter):
    instance: Any

    def save(self, path: str) -> None:
        if locate(self.sparkSession, path).exists() and not self.shouldOverwrite:
            raise InputError(f"{path} exists. Use write().overwrite().save(path) to replace it.")
        super().save(path)

    def saveImpl(self, path: str) -> None:
        """Save the params, and beside them a model folder that the jobs can open.

        Its table of the training groups' mixtures is empty.
        """
        super().saveImpl(path)
        fitted = self.instance
        with replacing(locate(self.sparkSession, path) / _FOLDER, "model", False) as draft:
            shown = fitted._presentation
            write_topic_model(fitted._model, draft, shown.stability, shown.curation.parents)
            for name, table in fitted._tables.items():
                draft.write_table(name, table)
            draft.write_table("doc_topics", schemas.GROUP_TOPICS.empty_table())
            draft.finish(fitted._manifest)


class _Reader(DefaultParamsReader[MultilingualLDAModel]):
    def load(self, path: str) -> MultilingualLDAModel:
        spark = self.sparkSession
        params = super().load(path)
        found = MultilingualLDAModel._open(spark, (_readable(spark, path) / _FOLDER).uri)
        return params._copyValues(found._resetUid(params.uid))._as_trained()


def _readable(spark: SparkSession, path: str) -> Location:
    """Over Connect the client reads the folder itself."""
    return locate_for_reading(path) if is_connect(spark) else locate(spark, path)


def rows_of(dataset: DataFrame, params: ColumnParams) -> Rows:
    """A column of languages of the usual name may be missing."""
    name = params.getLangCol()
    lang = column_named(name, dataset.columns) if name != "lang" else None
    rows = Rows.of(dataset, params.getTextCol(), None if lang is None else AUTO, {})
    rows.lang_column = lang or rows.lang_column
    return rows
