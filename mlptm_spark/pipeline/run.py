"""The `run` job."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from itertools import filterfalse
from pathlib import Path
from typing import Any

from mlptm_spark.errors import InputError
from mlptm_spark.kinds import KINDS
from mlptm_spark.pipeline.added_lexicon import needs_lexicon, would_use_lexicon
from mlptm_spark.pipeline.config import ConfigTables, read_config
from mlptm_spark.pipeline.job_calls import job_function
from mlptm_spark.pipeline.jobs import JOBS, STAGES
from mlptm_spark.pipeline.resolving import resolved_settings
from mlptm_spark.readers.toml_files import read_toml
from mlptm_spark.settings.base import AUTO, Settings, as_entries, split_language
from mlptm_spark.settings.modelling import PrepareSettings, RunSettings
from mlptm_spark.settings.operating import DownloadSettings
from mlptm_spark.settings.tables import is_table
from mlptm_spark.storage.catalog import table_rows
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.language_codes import matching_code
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import find_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import differences, provenance
from mlptm_spark.storage.report_files import find_page, is_html_path
from mlptm_spark.storage.versions import current_output
from mlptm_spark.training.settings import TrainSettings

log = logging.getLogger(__name__)

DUMPS = "dumps"


def run(spark: Session, settings: RunSettings) -> Manifest:
    """Run each stage that is not up to date. `stages` gives each one's status and manifest."""
    tables = read_config(settings.config, spark)
    stages = plan(settings, tables)
    stages, results = fetch_dumps(spark, stages)
    for stage in stages.values():  # a mistyped path should not wait for hours of training
        for name, entries in stage.having_role("files").items():
            for entry in filterfalse(stage.usage(name).is_keyword, as_entries(entries or [])):
                path = split_language(entry)[1]
                if is_table(path):
                    table_rows(spark, path)
                elif not (stage.usage(name).output_kind and locate(spark, path).exists()):
                    find_files(spark, path)
    check_toml_files(spark, stages)
    for job, stage in stages.items():
        if job == "search":
            stage = _without_unneeded_model(spark, stage, tables[job])
        results[job] = run_stage(spark, job, stage)
    return {"stages": results}


def check_toml_files(spark: Session, stages: Mapping[str, Settings]) -> None:
    """A missing quotation mark in the edits should not wait for hours of training."""
    for stage in stages.values():
        for name, path in stage.having_role("files").items():
            if path and stage.usage(name).metavar == "FILE.toml":
                for file in find_files(spark, path):
                    read_toml(file, str(file))


def run_stage(spark: Session, job: str, stage: Settings) -> Manifest:
    if manifest := _up_to_date(spark, job, stage):
        log.info("[%s] is up to date", job)
        return {"status": "skipped", "result": manifest}
    log.info("[%s]", job)
    return {"status": "done", "result": job_function(job)(spark, stage)}


def fetch_dumps(
    spark: Session, stages: dict[str, Settings]
) -> tuple[dict[str, Settings], Manifest]:
    """Do the download, if there is one. Returns the stages that are left, and its outcome."""
    left = dict(stages)
    if not isinstance(stage := left.pop("download", None), DownloadSettings):
        return left, {}
    log.info("[download]")
    fetched = job_function("download")(spark, stage)
    if "prepare" in left and left["prepare"].having_role("files")["input"] == _placeholder(stage):
        needs_links = left["prepare"].having_role("value")["align"] != "none"
        links = left["prepare"].having_role("files")["links"] or fetched["links"] * needs_links
        files = {"input": fetched["input"], "links": links}
        left["prepare"] = left["prepare"].model_copy(update=files)
    return left, {"download": {"status": "done", "result": fetched}}


def _placeholder(download: DownloadSettings) -> dict[str, list[str]]:
    """Stands for the input of `prepare` until the date is known."""
    return {lang: [f"{download.output}/DATE"] for lang in download.languages}


def plan(settings: RunSettings, tables: ConfigTables | None = None) -> dict[str, Settings]:
    """Every stage's settings, checked, with each stage's output passed on to the next ones."""
    tables = tables or read_config(settings.config)
    own = RunSettings(**tables.get("run", {}) | settings.model_dump(exclude_defaults=True))
    root = (own.output or f"output/{Path(settings.config).stem}").rstrip("/")
    flags = {flag for flag in ("overwrite", "restart") if getattr(settings, flag)}
    if own.skip_report:
        tables = {job: table for job, table in tables.items() if job != "report"}
    elif "train" in tables and _has_topic_counts(tables["train"].get("kind")):
        tables = {"report": {"overwrite": True}} | tables
    outputs = {folder: f"{root}/{folder}" for folder in ("corpus", "model")}
    overridden: dict[str, str] = {}  # outputs that the file names and --output overrides
    stages: dict[str, Settings] = {}
    if "download" in tables:
        fetching = {"output": f"{root}/{DUMPS}"} | tables["download"]
        stages["download"] = _stage(settings.config, "download", fetching)
    if "update" in tables.get("index", {}):
        raise InputError(
            f"{settings.config}: [index] has update, but a stage always makes a new output. "
            "Run mlptm index --update by itself."
        )
    if is_added := needs_lexicon(tables, stages.get("download")):
        tables = {"lexicon": {}} | tables
    for job, folder in ((stage.name, stage.folder_name) for stage in STAGES):
        if job not in tables:
            continue
        fields = JOBS[job].settings.model_fields
        values: dict[str, Any] = {"output": f"{root}/{folder}", "overwrite": own.overwrite}
        if "restart" in fields:
            values["restart"] = own.restart
        if job == "prepare" and isinstance(download := stages.get("download"), DownloadSettings):
            values["input"] = _placeholder(download)
        if "model" in fields:
            values["model"] = outputs["model"]
        takes_lexicon = would_use_lexicon(job, tables[job]) if is_added else "lexicon" in fields
        if takes_lexicon and "lexicon" in stages:
            # A lexicon serves only the model that it was made with.
            models = as_entries(tables[job].get("model", outputs["model"]))
            if stages["lexicon"].model_dump()["model"] in (overridden.get(x, x) for x in models):
                values["lexicon"] = outputs["lexicon"]
        if job == "search" and "index" in stages and not tables[job].keys() & {"input", "index"}:
            values |= {"index": outputs["index"], "model": None, "lexicon": []}
        if job == "train" or (
            "corpus" in fields
            and "train" in stages
            and "input" not in tables[job]
            and job not in ("report", "curate")  # they find the corpus of their model
        ):
            values["corpus"] = outputs["corpus"]
        values |= tables[job] | dict.fromkeys(flags & values.keys(), True)
        for key in values.keys() & outputs.keys():
            if isinstance(paths := values[key], list):
                values[key] = [overridden.get(path, path) for path in paths]
            else:
                values[key] = overridden.get(paths, paths)
        if settings.output:
            overridden[values["output"]] = f"{root}/{folder}"
            values["output"] = f"{root}/{folder}"
        stages[job] = _stage(settings.config, job, values)
        outputs[folder] = values["output"]
        if job == "curate":
            outputs["model"] = values["output"]
        outputs["corpus"] = values.get("corpus", outputs["corpus"])
    if not stages:
        raise InputError(f"{settings.config} names no stage, such as [prepare] or [train].")
    if getattr(stages.get("train"), "dry_run", False):
        raise InputError(
            f"{settings.config}: [train] has dry_run, so it would make no model. Take it out, and "
            "run mlptm train --dry-run on the corpus."
        )
    _require_usable_model(settings.config, stages)
    return stages


def _without_unneeded_model(spark: Session, search: Settings, table: Mapping[str, Any]) -> Settings:
    """An index that holds or finds its own model gets neither the pipeline's nor its lexicon."""
    if "index" not in table or "model" in table:
        return search
    paths = search.having_role("earlier")
    index = find_output(current_output(locate(spark, paths["index"]), "index"))
    is_complete = index is not None and index.folder_kind == "index"
    if not is_complete and paths["model"] and locate(spark, paths["model"]).exists():
        return search
    lexicons = paths["lexicon"] if "lexicon" in table else []
    return search.model_copy(update={"model": None, "lexicon": lexicons})


def _has_topic_counts(kind: object) -> bool:
    return not (found := KINDS.get(str(kind).lower())) or found.has_topic_counts


def _require_usable_model(config: str, stages: dict[str, Settings]) -> None:
    """A mistyped language, or a kind that a job refuses, should not wait for training."""
    prepare = stages.get("prepare")
    train = stages.get("train")
    if not (isinstance(prepare, PrepareSettings) and isinstance(train, TrainSettings)):
        return
    if train.corpus != prepare.output or AUTO in prepare.input:
        return
    own_models = {train.output}
    for job, stage in stages.items():
        models = as_entries(stage.having_role("earlier").get("model") or [])
        if stage is not train and own_models.isdisjoint(models):
            continue
        if job in ("report", "export") and not KINDS[train.kind].has_topic_counts:
            raise InputError(f"{config}: [{job}] does not work with a {train.kind} model.")
        if job == "curate":
            own_models.add(stage.destination)
        for name, lang in _named_languages(stage):
            if matching_code(lang, prepare.input) not in (*prepare.input, AUTO):
                raise InputError(
                    f"{config}, [{job}]: {name} has the language {lang!r}, "
                    f"and [prepare] only {', '.join(prepare.input)}."
                )


def _named_languages(stage: Settings) -> Iterator[tuple[str, str]]:
    """Each with the name of its setting."""
    for name, value in stage:
        if isinstance(value, dict) and stage.usage(name).role == "files":
            yield from ((name, lang) for lang in value)
        elif isinstance(value, str) and stage.usage(name).metavar == "LANG":
            yield name, value


def _stage(config: str, job: str, values: dict[str, Any]) -> Settings:
    try:
        return JOBS[job].settings(**values)
    except InputError as error:
        raise InputError(*(f"{config}, [{job}]: {line}" for line in error.args)) from None


def _up_to_date(spark: Session, job: str, stage: Settings) -> Manifest | None:
    """The stage's manifest, if it was made from the same inputs and settings."""
    path = stage.destination
    find = find_page if job == "report" and is_html_path(path) else find_output
    found = find(locate(spark, path))
    if found is None or found.folder_kind != JOBS[job].folder_kind:
        return None
    now = provenance(spark, resolved_settings(spark, stage))
    changes = differences(found.manifest, now) or found.faults()
    if not changes:
        return found.manifest
    if not stage.overwrite:
        raise InputError(
            f"{found.folder} is out of date: {'; '.join(changes)}. Add --overwrite to replace it "
            "(stages that are up to date are still skipped), or choose another --output."
        )
    log.info("[%s] is out of date: %s", job, "; ".join(changes))
    return None


def summary(result: Manifest) -> str:
    return "\n\n".join(
        f"[{job}]{' up to date, skipped' if stage['status'] == 'skipped' else ''}\n"
        + JOBS[job].summary(stage["result"])
        for job, stage in result["stages"].items()
    )
