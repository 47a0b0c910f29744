"""Write what follows from the source: docs/reference.md, and the package's stub for type checkers.

Usage: python scripts/generate_reference.py
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mlptm_spark
from mlptm_spark.cli.options import job_options
from mlptm_spark.pipeline.jobs import JOBS, Job
from mlptm_spark.settings.base import ReadingSettings

ROOT = Path(__file__).resolve().parent.parent

_INTRODUCTION = """\
# Reference

This page lists every job's options and every public Python name. The [glossary](glossary.md)
defines the main terms. `python scripts/generate_reference.py` writes the page from the source.

An option such as `--min-df` is the key `min_df` in a pipeline file, and the argument `min_df` of
the job's settings class in Python. An option that ends in `...` takes several values, and may be
repeated. `LANG=PATH` is a language code and a file, folder or glob. `N`, `K`, `P` and the seed are
whole numbers. Any other single letter is a decimal number. [Sizing](sizing.md) explains the
estimate of memory that `train` checks.
"""
_PYTHON = """\
## Python

Each job is a function `JOB(spark, settings)` of `mlptm_spark`, which returns the output's manifest
as a dict. `spark` is a SparkSession, or None to start Spark only where the job needs it.
The other public names follow.
"""
_STUB_HEADER = "# scripts/generate_reference.py writes this file."


def generated_files() -> dict[Path, str]:
    return {
        ROOT / "docs/reference.md": "\n".join(_reference()),
        ROOT / "mlptm_spark/__init__.pyi": _stub(),
    }


def _reference() -> Iterator[str]:
    yield _INTRODUCTION
    options = {name: job_options(job.settings) for name, job in JOBS.items()}
    first = next(iter(options.values()))
    common = {x: y for x, y in first.items() if all(own.get(x) == y for own in options.values())}
    yield f"## Options of every job\n\n{_option_table(common)}"
    reading = {x: y for x, y in job_options(ReadingSettings).items() if x not in common}
    readers = [name for name, job in JOBS.items() if issubclass(job.settings, ReadingSettings)]
    yield f"## Options for reading documents\n\nThese jobs take them: {', '.join(readers)}.\n"
    yield _option_table(reading)
    for name, job in JOBS.items():
        shared = common | reading
        yield _job_section(job, {x: y for x, y in options[name].items() if shared.get(x) != y})
    yield _PYTHON
    of_jobs = {*JOBS, *(job.settings_name for job in JOBS.values())}
    for name in mlptm_spark.__all__:
        if name not in of_jobs:
            yield _python_section(name, getattr(mlptm_spark, name))


def _job_section(job: Job, options: dict[str, dict[str, Any]]) -> str:
    return (
        f"## {job.name}\n\n{job.settings.__doc__} In Python its settings are "
        f"`{job.settings_name}`.\n\n    mlptm {job.name} {job.settings.example}\n\n"
        + _option_table(options)
    )


def _option_table(options: dict[str, dict[str, Any]]) -> str:
    rows = []
    for flag, option in options.items():
        usage = f"{flag} {option.get('metavar', '')}".strip() + "..." * (option.get("nargs") == "+")
        rows.append((f"`{usage}`", option["help"]))
    return _table("Option", rows)


def _python_section(name: str, member: Any) -> str:
    heading = f"### {name}\n\n"
    if not inspect.isclass(member):
        return f"{heading}`{_call(name, member)}`\n\n{inspect.getdoc(member)}\n"
    rows = []
    accessors = []
    for base in member.__mro__:
        for own_name, value in vars(base).items() if "mlptm" in base.__module__ else ():
            if re.match(r"[gs]et[A-Z]", own_name):
                accessors.append(f"`{own_name}`")
            elif not own_name.startswith("_"):
                meaning = getattr(value, "doc", None) or inspect.getdoc(getattr(member, own_name))
                rows.append((f"`{_call(own_name, getattr(member, own_name))}`", meaning or ""))
    parts = [f"{heading}{str(member.__doc__).splitlines()[0]}\n"]
    parts += [_table("Member", rows)] if rows else []
    parts += [f"Its getters and setters are {', '.join(accessors)}.\n"] if accessors else []
    return "\n".join(parts)


def _call(name: str, member: Any) -> str:
    if not inspect.isroutine(member):
        return name
    parameters = inspect.signature(member).parameters.values()
    shown = (str(x.replace(annotation=x.empty)) for x in parameters if x.name != "self")
    return f"{name}({', '.join(shown)})"


def _table(subject: str, rows: list[tuple[str, str]]) -> str:
    lines = [f"| {subject} | Meaning |", "|---|---|"]
    for row in rows:
        cells = (" ".join(cell.split()).replace("|", "\\|") for cell in row)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _stub() -> str:
    homes = mlptm_spark._MODULE_OF_NAME  # type: ignore[attr-defined]
    lines = (f"from mlptm_spark.{home} import {name} as {name}" for name, home in homes.items())
    imports = sorted([*lines, "from mlptm_spark.storage.driver import Session"])
    jobs = [
        f"def {name}(spark: Session, settings: {job.settings_name}) -> dict[str, Any]: ..."
        for name, job in JOBS.items()
    ]
    head = [_STUB_HEADER, "from typing import Any", ""]
    return "\n".join([*head, *imports, "", *jobs, "", "__all__: list[str]", ""])


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, "utf-8")
