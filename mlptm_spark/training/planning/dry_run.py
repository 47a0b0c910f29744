"""`train --dry-run`: the plan of a run, what it should cost, and the Spark settings to use."""

from math import ceil

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.text.terminal_tables import aligned_columns
from mlptm_spark.training.planning.cost_model import CostModel
from mlptm_spark.training.planning.plan import plan_run, taken_as_linked
from mlptm_spark.training.planning.several_runs import (
    plan_after_runs,
    plan_one_of_several,
    run_count,
)
from mlptm_spark.training.planning.sizing import spark_settings

_USUAL_EXECUTOR_CORES = 8


def estimate_run(corpus: TrainingCorpus, settings: AnyGibbsSettings) -> Manifest:
    cluster = corpus.runner.cluster
    if settings.executors or settings.executor_cores:
        usual_cores = _USUAL_EXECUTOR_CORES if cluster.is_local else cluster.cores
        executors = settings.executors or cluster.executors
        cluster = Cluster(executors, settings.executor_cores or usual_cores)
    topic_count = settings.topic_count
    if SAMPLERS[settings.kind].learns_topics:
        topic_count = settings.max_topics
    elif settings.start_from:
        earlier = open_output(locate(corpus.runner.spark, settings.start_from), "model")
        topic_count = earlier.manifest["topics"]
    schedule = plan_run(settings, corpus.size, corpus.linked_size, cluster)
    runs = run_count(settings, schedule, corpus)
    seconds_of_runs = 0.0
    if runs > 1:
        seconds_of_runs = _seconds_of_runs(corpus, settings, runs, cluster)
        schedule = plan_after_runs(schedule)
    linked = taken_as_linked(settings, corpus.size, corpus.linked_size)
    size = (corpus.frequencies, corpus.size, linked, topic_count)
    costs = CostModel(settings.kind, *size, schedule, cluster)
    estimate = costs.estimate()
    estimate = estimate._replace(seconds=estimate.seconds + seconds_of_runs)
    phases = [
        each.phase.record() | {"tokens": each.tokens, "seconds": round(each.seconds)}
        for each in costs.phases
    ]
    return {
        "dry_run": True,
        "kind": settings.kind,
        "topics": topic_count,
        "counts": {"groups": corpus.groups, "tokens": corpus.token_total},
        "cluster": cluster._asdict(),
        "runs": {"count": runs, "seconds": round(seconds_of_runs)},
        "plan": schedule.outline() | {"phases": phases},
        "estimate": {name: round(value) for name, value in estimate._asdict().items()},
        "spark_settings": spark_settings(estimate, cluster) if estimate.least_heap_bytes else {},
    }


def _seconds_of_runs(
    corpus: TrainingCorpus, settings: AnyGibbsSettings, runs: int, cluster: Cluster
) -> float:
    """Of the runs that come before the model's own chain, with every number of topics."""
    linked = taken_as_linked(settings, corpus.size, corpus.linked_size)
    total = 0.0
    for topics in settings.topic_counts:
        own = settings.model_copy(update={"topics": topics})
        plan = plan_run(own, corpus.size, corpus.linked_size, cluster)
        plan = plan_one_of_several(plan, corpus, runs, 1)
        threads = min(plan.whole.partitions, cluster.cores)
        most = settings.max_topics if SAMPLERS[settings.kind].learns_topics else topics
        size = (corpus.frequencies, corpus.size, linked, most)
        costs = CostModel(settings.kind, *size, plan, Cluster(1, threads, is_local=True))
        waves = ceil(runs / (cluster.executors * (cluster.cores // threads)))
        total += waves * sum(each.seconds for each in costs.phases)
    return total


def summary(result: Manifest) -> str:
    cluster = result["cluster"]
    plan = result["plan"]
    estimate = result["estimate"]
    runs = result["runs"]
    where = "this machine" if cluster["is_local"] else f"{cluster['executors']:,} executors"
    up_to = "up to " if SAMPLERS[result["kind"]].learns_topics else ""
    phases = [["phase", "sweeps", "tokens", "replicas", "partitions", "time"]]
    for phase in plan["phases"]:
        scope = phase["scope"]
        numbers = (phase["sweeps"], phase["tokens"], scope["replicas"], scope["partitions"])
        phases.append([phase["name"], *(f"{x:,}" for x in numbers), _duration(phase["seconds"])])
    rows = [
        ["time", _duration(estimate["seconds"])],
        *[[f"  {runs['count']} runs before these phases", _duration(runs["seconds"])]]
        * (runs["count"] > 1),
        ["  sampling", _duration(estimate["sampling_seconds"])],
        ["  exchanging counts", _duration(estimate["exchange_seconds"])],
        ["the driver's Python", _gigabytes(estimate["driver_bytes"])],
    ]
    if result["spark_settings"]:
        rows += [
            ["an executor's Python", _gigabytes(estimate["python_bytes"])],
            ["an executor's heap, to spill nothing", _gigabytes(estimate["heap_bytes"])],
            ["an executor's network traffic", _gigabytes(estimate["network_bytes"])],
        ]
    settings = [f"  --conf {name}={value}" for name, value in result["spark_settings"].items()]
    return "\n".join(
        [
            f"An estimate for {result['kind']} with {up_to}{result['topics']:,} topics on "
            f"{result['counts']['tokens']:,} tokens, on {where} with {cluster['cores']} cores.",
            aligned_columns(phases),
            aligned_columns(rows),
            "Settings for spark-submit:" if settings else "On one machine, train needs no Spark.",
            *settings,
            "Nothing was trained or written.",
        ]
    )


def _duration(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds < 180 else f"{seconds / 60:,.0f} min"


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
