"""Handing whole files to tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO

from mlptm_spark.engine.runner import Dataset, Runner, Value, union
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.storage.locations import Location, is_local

# From a task's files, each as its name and its open content.
Reader = Callable[[Iterator[tuple[str, BinaryIO]]], Iterable[Value]]

TASK_BYTES = 8 << 20
_OPENING_BYTES = 2 << 10  # that take as long to read as a file takes to open


def read_files(runner: Runner, files: Sequence[Location], read: Reader[Value]) -> Dataset[Value]:
    """Small files share a task. A file that only Hadoop can open is held in memory whole."""
    local = (file for file in files if is_local(file.uri))
    tasks = in_runs(local, lambda file: file.stat().size + _OPENING_BYTES, TASK_BYTES)
    paths = [list(map(str, own)) for own in tasks]
    found = [runner.distribute(paths).flat_map(lambda own: read(_opened(own)))] if paths else []
    if remote := [file for file in files if not is_local(file.uri)]:
        from mlptm_spark.engine.spark.hadoop_files import read_whole  # it loads Spark

        found.append(read_whole(runner, remote, read, TASK_BYTES))
    return union(found)


def _opened(paths: Iterable[str]) -> Iterator[tuple[str, BinaryIO]]:
    for path in paths:
        with open(path, "rb") as content:
            yield path, content
