"""The fitted Model, and how it is saved."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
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
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf

from mlptm_spark.api.local_model import LocalModel, PathLike
from mlptm_spark.api.spark_ml.params import ColumnParams, TrainingParams
from mlptm_spark.api.spark_ml.shipping import ship
from mlptm_spark.engine.spark.compatibility import check_session
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.kinds.opening import topic_model_at
from mlptm_spark.model.curation import Curation
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import write_topic_model
from mlptm_spark.storage import schemas
from mlptm_spark.storage.arrow_locations import locate_for_reading
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.driver import is_connect
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.paths import locate

_FOLDER = "model"  # beside Spark's `metadata`
_SMALL_TABLES = ("vocabulary", "phrases", "topic_pivots", "drift")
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
    _shipped: tuple[object, Callable[[], LocalModel]] | None = None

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
        tables = self._tables if "phrases" in self._tables else {}
        presentation = Presentation(model, Curation.of(self._manifest), tables)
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

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if not is_connect(dataset.sparkSession):
            check_session(dataset.sparkSession)
        if (output := self.getTopicDistributionCol()) in dataset.columns:
            raise InputError(f"The column {output} already exists. Set topicDistributionCol.")
        get_model = self._on_workers(dataset.sparkSession)
        topics = len(self._model.alpha)
        lang_column = self.getLangCol()

        def infer(texts: pd.Series, langs: pd.Series) -> pd.Series:
            if len(unnamed := texts[langs.fillna("") == ""]):
                raise InputError(
                    f"The column {lang_column} is null or empty in the row of the text "
                    f"{unnamed.iloc[0][:60]!r}. Give such rows a language, or filter them out."
                )
            mixtures = np.zeros((len(texts), topics))
            for lang in langs.unique():
                own = (langs == lang).to_numpy()
                mixtures[own] = get_model().infer(texts[own], lang)
            return pd.Series(list(mixtures))

        udf = pandas_udf(infer, "array<double>")  # type: ignore[call-overload]
        vector = array_to_vector(udf(text_column(dataset, self), language_column(dataset, self)))
        # So that later stages know the size without reading a row.
        return dataset.withColumn(
            output, vector.alias(output, metadata={"ml_attr": {"num_attrs": topics}})
        )

    def _on_workers(self, spark: SparkSession) -> Callable[[], LocalModel]:
        """Ship the model once, however often `transform` is called."""
        owner = spark if is_connect(spark) else spark.sparkContext
        if self._shipped is None or self._shipped[0] is not owner:
            self._shipped = (owner, ship(spark, LocalModel(self._model, {})))
        return self._shipped[1]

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
            write_topic_model(fitted._model, draft)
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


def text_column(dataset: DataFrame, params: ColumnParams) -> Column:
    return F.coalesce(_strings(dataset, params.getTextCol()), F.lit(""))


def language_column(dataset: DataFrame, params: ColumnParams) -> Column:
    return F.lower(F.trim(_strings(dataset, params.getLangCol())))


def _strings(dataset: DataFrame, name: str) -> Column:
    if name not in dataset.columns:
        raise InputError(f"There is no column {name}. {suggestion(name, dataset.columns)}")
    if (kind := dict(dataset.dtypes)[name]) != "string":
        raise InputError(f"The column {name} holds {kind}, not strings.")
    return F.col(f"`{name}`")
