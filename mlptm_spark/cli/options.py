"""The argument parser, made from the jobs' settings."""

import argparse
from importlib import metadata
from typing import Any, Literal, NoReturn, get_args, get_origin

from mlptm_spark.cli.common_options import COMMON_OPTIONS, MASTER
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.pipeline.config import read_config
from mlptm_spark.settings import JOB_SETTINGS
from mlptm_spark.settings.base import ReadingSettings, Settings

_EXAMPLES = {
    "run": "conf/sample.toml --output output/sample",
    "refresh": "conf/sample.toml --output output/versions --json",
    "download": "--languages en fr --contact you@example.org --output dumps",
    "prepare": "--input en=enwiki.xml.bz2 --input fr=frwiki.xml.bz2 \\\n"
    "      --links frwiki-langlinks.sql.gz --test-fraction 0.05 --output corpus",
    "train": "--corpus corpus --topics 200 --output model",
    "topics": "--model model",
    "infer": "--model model --input fr=news.jsonl --output mixtures",
    "evaluate": "--model model --corpus corpus",
    "lexicon": "--model model --corpus corpus --source fr --target en --output lexicon",
    "match": "--model model --lexicon lexicon \\\n"
    "      --source en=news.en.jsonl --target fr=news.fr.jsonl --output matches",
    "cluster": "--model model --lexicon lexicon \\\n"
    "      --input en=news.en.jsonl --input fr=news.fr.jsonl --output events",
    "classify": "--model model --lexicon lexicon \\\n"
    "      --train en=labelled.jsonl --input fr=news.fr.jsonl --output labels",
    "search": "--model model --lexicon lexicon \\\n"
    "      --queries fr=queries.tsv --input en=news.en.jsonl --output results",
    "report": "--model model --output report.html",
    "export": "--model model --format csv word2vec --output exported",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(arguments: list[str]) -> tuple[argparse.Namespace, Settings]:
    """The common options with `job`, and the job's settings."""
    parser = _Parser(prog="mlptm", description="Multilingual topic models on Apache Spark.")
    parser.add_argument("--version", action="version", version=metadata.version("mlptm-spark"))
    jobs = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    known = {job: _add_job(jobs, job, settings) for job, settings in JOB_SETTINGS.items()}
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
            f"--master {options.master}: give local[N], spark://HOST:PORT, yarn or k8s://ADDRESS."
        )
    settings = JOB_SETTINGS[options.job]
    values = {name: value for name, value in vars(options).items() if name in settings.model_fields}
    if "config" in settings.model_fields:
        values["config"] = options.file or options.config
        if values["config"] is None:
            raise InputError(
                f"{options.job} needs a pipeline file, as in: mlptm {options.job} conf/sample.toml"
            )
    elif options.config:
        values = read_config(options.config).get(options.job, {}) | values
    return options, settings(**values)


def _add_job(jobs: Any, job: str, settings: type[Settings]) -> list[str]:
    """Returns the names of the job's options."""
    parser = jobs.add_parser(
        job,
        help=settings.__doc__,
        description=settings.__doc__,
        epilog=f"example:\n  mlptm {job} {_EXAMPLES[job]}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if "config" in settings.model_fields:
        parser.add_argument("file", nargs="?", metavar="CONFIG.toml", help="the pipeline file")
    options: dict[str, dict[str, Any]] = {
        "--" + name.replace("_", "-"): _option(settings, name)
        for name in sorted(settings.model_fields, key=ReadingSettings.model_fields.__contains__)
        if name != "config"
    }
    options |= {
        "--config": {"metavar": "FILE.toml", "help": "take settings from a pipeline file"},
        **COMMON_OPTIONS,
    }
    for name, option in options.items():
        parser.add_argument(name, **option)
    return list(options)


def _option(settings: type[Settings], name: str) -> dict[str, Any]:
    """Values stay strings: the settings convert and check them."""
    field, usage = settings.model_fields[name], settings.usage(name)
    option: dict[str, Any] = {"default": argparse.SUPPRESS, "help": field.description}
    if field.annotation is bool:
        return option | {"action": "store_true"}
    if field.is_required():
        option["help"] += " (required)"
    elif field.default not in (None, [], {}):
        shown = " ".join(field.default) if usage.repeats else field.default
        option["help"] += f" (default: {shown})"
    if get_origin(field.annotation) is Literal:
        return option | {"metavar": "|".join(get_args(field.annotation))}
    option["metavar"] = usage.metavar or ("F" if field.annotation in (float, float | None) else "N")
    if usage.bare:
        return option | {"nargs": "?", "const": usage.bare}
    # Several values after one option, since a shell expands globs that way.
    return option | {"action": "extend", "nargs": "+"} if usage.repeats else option
