"""Getting a model to the workers that apply it, once for each session."""

import pickle
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from uuid import uuid4

from pyspark.sql import SparkSession

from mlptm_spark.api.local_model import LocalModel
from mlptm_spark.storage.driver import is_connect


def ship(spark: SparkSession, model: LocalModel) -> Callable[[], LocalModel]:
    """Returns a small function that gives a worker the model."""
    if not is_connect(spark):
        shared = spark.sparkContext.broadcast(model)
        return lambda: shared.value
    # Connect has no broadcasts, and a model within a query would exceed the limit on its size.
    name = f"mlptm-{uuid4().hex}.pickle"
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).write_bytes(pickle.dumps(model))
        spark.addArtifact(str(file), file=True)
    return partial(_added_model, name)


@lru_cache(maxsize=4)
def _added_model(name: str) -> LocalModel:
    from pyspark import SparkFiles

    model: LocalModel = pickle.loads(Path(SparkFiles.get(name)).read_bytes())
    return model
