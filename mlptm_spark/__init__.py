"""Multilingual topic models on Apache Spark.

The names in `__all__` are the public API; the subpackages are not. Each job is a function of a
SparkSession and its settings, and returns its manifest.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlptm_spark.errors import BusyError, InputError

if TYPE_CHECKING:
    from mlptm_spark.api.local_model import LocalModel, load
    from mlptm_spark.api.ml_estimator import MultilingualLDA
    from mlptm_spark.api.ml_model import MultilingualLDAModel
    from mlptm_spark.applications.classify import classify
    from mlptm_spark.applications.cluster import cluster
    from mlptm_spark.applications.infer import infer
    from mlptm_spark.applications.lexicon import lexicon
    from mlptm_spark.applications.match import match
    from mlptm_spark.applications.search import search
    from mlptm_spark.corpus.prepare import prepare
    from mlptm_spark.evaluation.evaluate import evaluate
    from mlptm_spark.pipeline.refresh import refresh
    from mlptm_spark.pipeline.run import run
    from mlptm_spark.reporting.export import export
    from mlptm_spark.reporting.report import report
    from mlptm_spark.reporting.topics import topics
    from mlptm_spark.settings.applications import (
        ClassifySettings,
        ClusterSettings,
        LexiconSettings,
        MatchSettings,
        SearchSettings,
    )
    from mlptm_spark.settings.modelling import (
        EvaluateSettings,
        InferSettings,
        PrepareSettings,
        RunSettings,
        TopicsSettings,
        TrainSettings,
    )
    from mlptm_spark.settings.operating import DownloadSettings, RefreshSettings
    from mlptm_spark.settings.presenting import ExportSettings, ReportSettings
    from mlptm_spark.training.train import train
    from mlptm_spark.wikimedia.download import download

__all__ = [
    "BusyError",
    "ClassifySettings",
    "ClusterSettings",
    "DownloadSettings",
    "EvaluateSettings",
    "ExportSettings",
    "InferSettings",
    "InputError",
    "LexiconSettings",
    "LocalModel",
    "MatchSettings",
    "MultilingualLDA",
    "MultilingualLDAModel",
    "PrepareSettings",
    "RefreshSettings",
    "ReportSettings",
    "RunSettings",
    "SearchSettings",
    "TopicsSettings",
    "TrainSettings",
    "classify",
    "cluster",
    "download",
    "evaluate",
    "export",
    "infer",
    "lexicon",
    "load",
    "match",
    "prepare",
    "refresh",
    "report",
    "run",
    "search",
    "topics",
    "train",
]
_HOMES = {
    "load": "api.local_model",
    "LocalModel": "api.local_model",
    "MultilingualLDA": "api.ml_estimator",
    "MultilingualLDAModel": "api.ml_model",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `mlptm --help` and Spark's workers load only what they need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    from mlptm_spark import settings
    from mlptm_spark.pipeline.jobs import job_function

    return job_function(name) if name in settings.JOB_SETTINGS else getattr(settings, name)
