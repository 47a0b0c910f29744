"""The argument parser, made from the jobs' settings."""

from __future__ import annotations

import argparse
from importlib import metadata
from typing import Any, Literal, NoReturn, get_args, get_origin

from mlptm_spark.cli.common_options import COMMON_OPTIONS, MASTER
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.pipeline.config import read_config
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.settings.base import ReadingSettings, Settings, as_entries
from mlptm_spark.storage.driver import Session


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class _Once(argparse.Action):
    """For a column or a path, of which the last would otherwise push out the others unseen."""

    def __call__(self, parser: Any, given: Any, value: Any, flag: str | None = None) -> None:
        if (earlier := getattr(given, self.dest, value)) != value:
            parser.error(f"{flag} takes one value, and has both {earlier} and {value}")
        setattr(given, self.dest, value)


def parse(arguments: list[str], spark: Session = None) -> tuple[argparse.Namespace, Settings]:
    """The common options with `job`, and the job's settings. A remote --config needs `spark`."""
    parser = _Parser(prog="mlptm", description="Multilingual topic models on Apache Spark.")
    parser.add_argument("--version", action="version", version=metadata.version("mlptm-spark"))
    jobs = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    known = {name: _add_job(jobs, name, job.settings) for name, job in JOBS.items()}
    if arguments and not arguments[0].startswith("-") and arguments[0] not in known:
        raise InputError(f"There is no job {arguments[0]}. {suggestion(arguments[0], known)}")

    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        typed = unknown[0].partition("=")[0] if unknown[0].startswith("-") else None
        if typed is None:
            raise InputError(f"{unknown[0]} belongs to no option. See mlptm {options.job} --help.")
        raise InputError(
            f"{options.job} has no option {typed}. {suggestion(typed, known[options.job])}"
        )
    if options.master and not MASTER.fullmatch(options.master):
        raise InputError(
            f"--master {options.master}: give local[N], spark://HOST:PORT, yarn, k8s://ADDRESS "
            "or sc://HOST:PORT."
        )
    settings = JOBS[options.job].settings
    values = {name: value for name, value in vars(options).items() if name in settings.model_fields}
    if "config" in settings.model_fields:
        values["config"] = options.file or options.config
        if values["config"] is None:
            raise InputError(
                f"{options.job} needs a pipeline file, as in: mlptm {options.job} conf/sample.toml"
            )
    elif options.config:
        values = read_config(options.config, spark).get(options.job, {}) | values
    return options, settings(**values)


def _add_job(jobs: Any, job: str, settings: type[Settings]) -> list[str]:
    """Returns the names of the job's options."""
    parser = jobs.add_parser(
        job,
        help=settings.__doc__,
        description=settings.__doc__,
        epilog=f"example:\n  mlptm {job} {settings.example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if "config" in settings.model_fields:
        parser.add_argument("file", nargs="?", metavar="CONFIG.toml", help="the pipeline file")
    options = job_options(settings)
    for name, option in options.items():
        parser.add_argument(name, **option)
    return list(options)


def job_options(settings: type[Settings]) -> dict[str, dict[str, Any]]:
    """Each flag, with its arguments for `add_argument`."""
    options: dict[str, dict[str, Any]] = {
        "--" + name.replace("_", "-"): _option(settings, name)
        for name in sorted(settings.model_fields, key=ReadingSettings.model_fields.__contains__)
        if name != "config"
    }
    return options | {
        "--config": {"metavar": "FILE.toml", "help": "take settings from a pipeline file"},
        **COMMON_OPTIONS,
    }


def _option(settings: type[Settings], name: str) -> dict[str, Any]:
    """Values stay strings: the settings convert and check them."""
    field = settings.model_fields[name]
    usage = settings.usage(name)
    option: dict[str, Any] = {"default": argparse.SUPPRESS, "help": field.description}
    if field.annotation is bool:
        return option | {"action": "store_true"}
    if field.is_required():
        option["help"] += " (required)"
    elif field.default not in (None, [], {}):
        shown = " ".join(map(str, as_entries(field.default))) if usage.repeats else field.default
        option["help"] += f" (default: {shown})"
    if get_origin(field.annotation) is Literal:
        return option | {"metavar": "|".join(get_args(field.annotation))}
    option["metavar"] = usage.metavar or ("F" if field.annotation in (float, float | None) else "N")
    if usage.value_if_bare:
        return option | {"nargs": "?", "const": usage.value_if_bare}
    if not usage.repeats and (usage.metavar == "COLUMN" or usage.role in ("files", "earlier")):
        return option | {"action": _Once}
    # Several values after one option, since a shell expands globs that way.
    return option | {"action": "extend", "nargs": "+"} if usage.repeats else option
