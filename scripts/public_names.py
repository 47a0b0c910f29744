"""The names that programs use: each job's flags, and Python's names with members and arguments."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mlptm_spark as mlptm
from mlptm_spark.cli.options import job_options
from mlptm_spark.pipeline.jobs import JOBS

ROOT = Path(__file__).resolve().parent.parent


def public_names() -> set[str]:
    """Each as a path, such as `train --topics` or `LocalIndex search top`."""
    flags = {f"{name} {flag}" for name, job in JOBS.items() for flag in job_options(job.settings)}
    return flags | {path for name in mlptm.__all__ for path in _paths(name, getattr(mlptm, name))}


def shown_names(names: set[str], manual: str) -> list[str]:
    words = set(re.findall(r"--[\w-]+|\w+", manual))
    return sorted(name for name in names if words.issuperset(name.split()))


def _paths(path: str, member: Any) -> Iterator[str]:
    yield path
    if inspect.isroutine(member):
        yield from (f"{path} {x}" for x in inspect.signature(member).parameters if x != "self")
    elif inspect.isclass(member) and not hasattr(member, "model_fields"):  # those are flags
        ours = (base for base in member.__mro__ if base.__module__.startswith("mlptm_spark"))
        for name in (name for base in ours for name in vars(base) if not name.startswith("_")):
            yield from _paths(f"{path} {name}", getattr(member, name))
        yield from (f"{path} {name}" for name in getattr(member, "__dataclass_fields__", ()))
