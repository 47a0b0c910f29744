"""A model's results as columns of a DataFrame of Spark's."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema

from mlptm_spark.api.rows import Rows, as_pandas
from mlptm_spark.applications.infer.spreadsheet import kept_name
from mlptm_spark.engine.spark.frames import column
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.perplexity import text_scores
from mlptm_spark.model.assignments import Assigner, Texts
from mlptm_spark.storage import schemas

_MIXTURES = pa.schema([*schemas.ASSIGNMENTS, ("mixture", pa.list_(pa.float64()))])
_RESULTS = "mlptm results"


def assignments(
    rows: Rows, assigner: Callable[[], Assigner], mixtures: bool = False, strict: bool = False
) -> Column:
    """A struct of `schemas.ASSIGNMENTS`. If `strict`, a row without a mixture is an error."""

    def assign(texts: pd.Series, langs: pd.Series) -> pd.DataFrame:
        batch, whole = assigner().assign(_texts(texts, langs))
        for row in np.flatnonzero(~whole.any(axis=1)) if strict else ():
            raise InputError(
                f"The text {texts.iloc[row]!r:.60}, of the language {langs.iloc[row]}, has no word "
                'that the model knows. To go on, set handleInvalid to "keep" or "skip".'
            )
        results = as_pandas(pa.Table.from_batches([batch]))
        return results.assign(mixture=list(whole)) if mixtures else results

    schema = from_arrow_schema(_MIXTURES if mixtures else schemas.ASSIGNMENTS)
    return _applied(assign, schema, rows)


def with_assignments(rows: Rows, assigner: Callable[[], Assigner]) -> DataFrame:
    names = schemas.ASSIGNMENTS.names
    kept = (kept_name(name, set(names), rows.names) for name in rows.names)
    frame: DataFrame = rows.table.select("*", assignments(rows, assigner)).toDF(*kept, _RESULTS)
    return frame.withColumns({x: column(_RESULTS)[x] for x in names}).drop(_RESULTS)


def summed_scores(rows: Rows, assigner: Callable[[], Assigner]) -> tuple[float, float]:
    """The sums of `text_scores`."""

    def score(texts: pd.Series, langs: pd.Series) -> pd.DataFrame:
        return pd.DataFrame(text_scores(assigner().model, _texts(texts, langs)), columns=["x", "y"])

    scores = rows.table.select(_applied(score, "x double, y double", rows).alias("own"))
    likelihood, tokens = scores.agg(F.sum("own.x"), F.sum("own.y")).first()
    return likelihood or 0.0, tokens or 0.0


def is_key(frame: DataFrame, name: str) -> bool:
    if dict(frame.dtypes)[name] not in ("string", "int", "bigint", "smallint"):
        return False
    return bool(frame.agg(F.count_distinct(column(name)) == F.count("*")).collect()[0][0])


def _applied(function: Callable[..., pd.DataFrame], schema: object, rows: Rows) -> Column:
    langs = F.lit(rows.lang).cast("string")
    if rows.lang_column:
        (langs,) = _strings(rows.table, [rows.lang_column])
    texts = F.concat_ws("\n", *_strings(rows.table, rows.text_columns))
    result: Column = pandas_udf(function, schema)(texts, langs)  # type: ignore[call-overload]
    return result


def _strings(frame: DataFrame, names: Sequence[str]) -> list[Column]:
    for name in names:
        if (kind := dict(frame.dtypes)[name]) not in ("string", "array<string>", "void"):
            raise InputError(f"The column {name} holds {kind}, not strings.")
    return [F.concat_ws("\n", column(name)) for name in names]


def _texts(texts: pd.Series, langs: pd.Series) -> Texts:
    return Texts(texts.tolist(), langs.fillna("").tolist())
