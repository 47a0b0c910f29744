"""Multilingual topic models on Apache Spark.

The names in `__all__` are the public API; the subpackages are not. Each job is a function of a
SparkSession and its settings, and returns its manifest.
"""

from importlib import import_module
from typing import Any

from mlptm_spark.pipeline.jobs import JOBS as _JOBS

# Each public name's module, apart from the jobs' functions.
_MODULE_OF_NAME = {
    "BusyError": "errors",
    "InputError": "errors",
    "fit": "api.fitting",
    "TopicVectorizer": "api.vectorizer",
    **dict.fromkeys(("Report", "Trends"), "api.pages"),
    "load": "api.local_model",
    "LocalModel": "api.local_model",
    **dict.fromkeys(("open_index", "LocalIndex", "Hit"), "applications.search.local_index"),
    "MultilingualLDA": "api.spark_ml.estimator",
    "MultilingualLDAModel": "api.spark_ml.model",
    **{job.settings_name: job.settings_module or job.module for job in _JOBS.values()},
}
__all__ = sorted([*_MODULE_OF_NAME, *_JOBS])


def __getattr__(name: str) -> Any:
    """Import on first use, so that `mlptm --help` and Spark's workers load only what they need."""
    if name in _JOBS:
        return import_module(f"{__name__}.pipeline.job_calls").job_function(name)
    if name in _MODULE_OF_NAME:
        return getattr(import_module(f"{__name__}.{_MODULE_OF_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
