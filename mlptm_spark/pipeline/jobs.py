"""The list of jobs. The command line, pipeline files and the public API all follow from it.

A job's module loads only when the job runs, since Spark and numba take seconds to import.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlptm_spark.settings.base import Settings
    from mlptm_spark.storage.manifests import Manifest


@dataclass(frozen=True)
class Job:
    """Of a job called `count`, the module has `count(runner, settings)`, which returns the
    manifest, and `summary(manifest)`, which is printed. The settings are `CountSettings`."""

    name: str
    module: str
    # Where the settings are, if not in `module`. One that loads quickly keeps --help quick.
    settings_module: str | None = None
    output_kind: str | None = None  # if not `name`
    folder: str | None = None  # its folder in a pipeline, if that is not named by the kind
    runs_tasks: bool = True  # if not, its function takes the session in place of a runner
    tasks_write: bool = True  # its output, which the executors must then reach
    runs_stages: bool = False  # of a pipeline file
    light_jvm: bool = False  # whether its work is nearly all in Python
    caches_on_disk: bool = False  # if so, its JVM needs memory only for the tasks that are running

    @property
    def settings_name(self) -> str:
        return f"{self.name.title()}Settings"

    @property
    def settings(self) -> type[Settings]:
        found: type[Settings] = _load(self.settings_module or self.module, self.settings_name)
        return found

    @property
    def folder_kind(self) -> str:
        """Of its output."""
        return self.output_kind or self.name

    @property
    def folder_name(self) -> str:
        """In a pipeline."""
        return self.folder or self.folder_kind

    @property
    def unchecked_function(self) -> Callable[..., Manifest]:
        found: Callable[..., Manifest] = _load(self.module, self.name)
        return found

    def summary(self, result: Manifest) -> str:
        return str(_load(self.module, "summary")(result))


def _load(module: str, name: str) -> Any:
    return getattr(import_module(f"mlptm_spark.{module}"), name)


_OUTSIDE_STAGES = [
    Job("run", "pipeline.run", "settings.modelling", runs_tasks=False, runs_stages=True),
    Job("refresh", "pipeline.refresh", "settings.operating", runs_stages=True, runs_tasks=False),
    Job("download", "wikimedia.download", "settings.operating", runs_tasks=False),
]
# In the order in which a pipeline runs them. It ends on the topics, which a reader wants to see.
STAGES = [
    Job("prepare", "corpus.prepare", "settings.modelling", output_kind="corpus"),
    Job(
        "train",
        "training.train",
        "training.settings",
        output_kind="model",
        light_jvm=True,
    ),
    Job(
        "curate",
        "reporting.curate.curate",
        "settings.presenting",
        "model",
        "curate",
        runs_tasks=False,
    ),
    Job("infer", "applications.infer.infer", "settings.modelling"),
    Job("evaluate", "evaluation.evaluate", "settings.modelling"),
    Job("lexicon", "applications.lexicon.lexicon", "settings.applications"),
    Job("match", "applications.match.match", "settings.applications", caches_on_disk=True),
    Job("cluster", "applications.cluster.cluster", "settings.applications", caches_on_disk=True),
    Job("classify", "applications.classify.classify", "settings.applications"),
    Job("index", "applications.search.index", "settings.applications", caches_on_disk=True),
    Job("search", "applications.search.search", "settings.applications"),
    Job("trends", "applications.trends.trends", "settings.presenting"),
    Job("export", "reporting.export", "settings.presenting", runs_tasks=False),
    Job("report", "reporting.report.report", "settings.presenting", tasks_write=False),
    Job("topics", "reporting.topics", "settings.modelling", runs_tasks=False),
]
JOBS = {job.name: job for job in _OUTSIDE_STAGES + STAGES}
