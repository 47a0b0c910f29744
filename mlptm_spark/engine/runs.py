"""Cutting a stream into runs of a size that one task can hold."""

from collections.abc import Callable, Iterable, Iterator

from mlptm_spark.engine.runner import Value


def in_runs(
    values: Iterable[Value], size_of: Callable[[Value], float], limit: float
) -> Iterator[list[Value]]:
    """In order. A run ends with the value that takes it to the limit."""
    run: list[Value] = []
    size = 0.0
    for value in values:
        run.append(value)
        size += size_of(value)
        if size >= limit:
            yield run
            run = []
            size = 0
    if run:
        yield run
