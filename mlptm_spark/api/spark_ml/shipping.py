"""Getting a model to the workers that apply it, once for each session."""

import pickle
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from mlptm_spark.model.assignments import Assigner
from mlptm_spark.storage.driver import is_connect


class Shipper:
    def __init__(self, assigner: Assigner) -> None:
        self.assigner = assigner
        self._shipped: tuple[object, Callable[[], Assigner]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Shipper, (self.assigner,)

    def on_workers(self, spark: Any) -> Callable[[], Assigner]:
        """A small function that gives a worker the model."""
        owner = spark if is_connect(spark) else spark.sparkContext
        if self._shipped is None or self._shipped[0] is not owner:
            self._shipped = (owner, _ship(spark, self.assigner))
        return self._shipped[1]


def _ship(spark: Any, assigner: Assigner) -> Callable[[], Assigner]:
    if not is_connect(spark):
        shared = spark.sparkContext.broadcast(assigner)
        return lambda: shared.value
    # Connect has no broadcasts, and a model within a query would exceed the limit on its size.
    name = f"mlptm-{uuid4().hex}.pickle"
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).write_bytes(pickle.dumps(assigner))
        spark.addArtifact(str(file), file=True)
    return partial(_added_model, name)


@lru_cache(maxsize=4)
def _added_model(name: str) -> Assigner:
    from pyspark import SparkFiles

    assigner: Assigner = pickle.loads(Path(SparkFiles.get(name)).read_bytes())
    return assigner
