"""Values that stay in a file on their executor, so that a task maps them and copies nothing.

Spark keeps only a short record, whose unpickling loads the file. Spark sends a task to the executor
that has its record, but if that one stays busy, the task goes elsewhere and fails with `AWAY`.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from mlptm_spark.engine.scratch import laid_out, loaded, write_parts

AWAY = "The task ran away from the executor that has its data"


class _Record(NamedTuple):
    path: str
    spans: list[slice]

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, tuple(self)


def left_in_files(name: str, values: Iterable[Any]) -> Iterator[Any]:
    """In a task. `name` is that of the whole dataset."""
    for value in values:
        parts, spans = laid_out(value)
        path = _folder() / f"{name}-{uuid4().hex}"
        with path.open("wb") as file:
            write_parts(file, 0, parts, spans)
            file.truncate(spans[-1].stop)
        yield _Record(str(path), spans)


def delete_files(name: str, values: Iterable[Any]) -> None:
    # Spark ends a worker that leaves its input unread, and a new one takes a second to start.
    deque(values, 0)
    for path in _folder().glob(f"{name}-*"):
        path.unlink(missing_ok=True)


def _folder() -> Path:
    """One of the executor's own, which Spark deletes when the executor ends."""
    return Path(os.environ["SPARK_LOCAL_DIRS"].split(",")[0])


def _load(path: str, spans: list[slice]) -> Any:
    try:
        with open(path, "rb") as file:
            return loaded(file.fileno(), 0, spans)
    except FileNotFoundError:
        raise RuntimeError(AWAY) from None
