"""Planning by the executors that were asked for. A stand-in session has those that came so far."""

from types import SimpleNamespace

import pytest

from mlptm_spark.engine.runner import Cluster
from mlptm_spark.engine.spark import cluster
from mlptm_spark.engine.spark.cluster import await_executors, cluster_of, expected_cores

DYNAMIC = {"dynamicAllocation.enabled": "True", "executor.cores": "8"}


def session(monkeypatch, master, settings, arrivals):
    """`arrivals` has the executors' cores at each look; the last stays."""
    requests = []
    scala = SimpleNamespace(isLocal=lambda: False, requestExecutors=requests.append)
    named = {f"spark.{name}": value for name, value in settings.items()}
    context = SimpleNamespace(master=master, getConf=lambda: named, defaultParallelism=2)
    looks = iter(arrivals)
    monkeypatch.setattr(cluster, "_scala_context", lambda _: scala)
    monkeypatch.setattr(cluster, "_core_counts", lambda _: next(looks, arrivals[-1]))
    monkeypatch.setattr(cluster, "_POLLING_SECONDS", 0.001)
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS_IF_UNKNOWN", 0.5)
    return SimpleNamespace(sparkContext=context, requests=requests)


@pytest.mark.parametrize(
    ("master", "settings", "expected"),
    [
        ("yarn", {"executor.instances": "12", "executor.cores": "8"}, (12, 8)),
        ("k8s://api", {}, (2, 4)),
        ("spark://master", {"cores.max": "64"}, (16, 4)),
        ("yarn", DYNAMIC | {"dynamicAllocation.maxExecutors": "40"}, (40, 8)),
        ("yarn", DYNAMIC | {"dynamicAllocation.maxExecutors": "10000"}, (16, 8)),
        ("spark://master", DYNAMIC | {"cores.max": "24"}, (3, 8)),
    ],
)
def test_the_plan_does_not_depend_on_who_has_come(monkeypatch, master, settings, expected):
    spark = session(monkeypatch, master, settings, [[4]])
    assert cluster_of(spark) == Cluster(*expected)
    assert expected_cores(spark) == expected[0] * expected[1]


def test_without_a_request_the_executors_are_counted_when_no_more_come(monkeypatch):
    spark = session(monkeypatch, "spark://master", {}, [[4], [4], [4, 6], [4, 6, 4]])
    assert cluster_of(spark) == Cluster(3, 4)


def test_dynamic_allocation_is_asked_for_those_that_lack(monkeypatch, caplog):
    spark = session(monkeypatch, "yarn", DYNAMIC, [[8], [8], [8, 8]])
    await_executors(spark, 5)
    assert spark.requests == [4]
    assert "only 2 of 5 executors have come" in caplog.text
