"""The jobs by name. They are imported on demand: Spark and numba take seconds to load."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

_MODULES = {
    "run": "pipeline.run",
    "prepare": "corpus.prepare",
    "train": "training.train",
    "topics": "tasks.topics",
    "infer": "tasks.infer",
    "evaluate": "tasks.evaluate",
    "lexicon": "applications.lexicon",
    "match": "applications.match",
    "cluster": "applications.cluster",
    "classify": "applications.classify",
    "search": "applications.search",
}


def job_function(job: str) -> Callable[..., dict[str, Any]]:
    function: Callable[..., dict[str, Any]] = getattr(
        import_module(f"mlptm_spark.{_MODULES[job]}"), job
    )
    return function
