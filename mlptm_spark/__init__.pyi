# scripts/generate_reference.py writes this file.
# ruff: noqa: I001
from mlptm_spark.api.local_model import LocalModel as LocalModel
from mlptm_spark.api.local_model import load as load
from mlptm_spark.api.ml_estimator import MultilingualLDA as MultilingualLDA
from mlptm_spark.api.ml_model import MultilingualLDAModel as MultilingualLDAModel
from mlptm_spark.applications.classify import classify as classify
from mlptm_spark.applications.cluster import cluster as cluster
from mlptm_spark.applications.infer import infer as infer
from mlptm_spark.applications.lexicon import lexicon as lexicon
from mlptm_spark.applications.match import match as match
from mlptm_spark.applications.search import search as search
from mlptm_spark.corpus.prepare import prepare as prepare
from mlptm_spark.errors import BusyError as BusyError
from mlptm_spark.errors import InputError as InputError
from mlptm_spark.evaluation.evaluate import evaluate as evaluate
from mlptm_spark.pipeline.refresh import refresh as refresh
from mlptm_spark.pipeline.run import run as run
from mlptm_spark.reporting.export import export as export
from mlptm_spark.reporting.report import report as report
from mlptm_spark.reporting.topics import topics as topics
from mlptm_spark.settings.applications import ClassifySettings as ClassifySettings
from mlptm_spark.settings.applications import ClusterSettings as ClusterSettings
from mlptm_spark.settings.applications import LexiconSettings as LexiconSettings
from mlptm_spark.settings.applications import MatchSettings as MatchSettings
from mlptm_spark.settings.applications import SearchSettings as SearchSettings
from mlptm_spark.settings.modelling import EvaluateSettings as EvaluateSettings
from mlptm_spark.settings.modelling import InferSettings as InferSettings
from mlptm_spark.settings.modelling import PrepareSettings as PrepareSettings
from mlptm_spark.settings.modelling import RunSettings as RunSettings
from mlptm_spark.settings.modelling import TopicsSettings as TopicsSettings
from mlptm_spark.settings.operating import DownloadSettings as DownloadSettings
from mlptm_spark.settings.operating import RefreshSettings as RefreshSettings
from mlptm_spark.settings.presenting import ExportSettings as ExportSettings
from mlptm_spark.settings.presenting import ReportSettings as ReportSettings
from mlptm_spark.training.settings import TrainSettings as TrainSettings
from mlptm_spark.training.train import train as train
from mlptm_spark.wikimedia.download import download as download

__all__: list[str]
