"""`fit`: the jobs `prepare` and `train`, for a table in place of files."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any

from mlptm_spark.api.local_model import LocalModel
from mlptm_spark.api.model_folders import ModelFolders, as_toml, with_report_facts, without_groups
from mlptm_spark.api.rows import Names, Rows, column_named
from mlptm_spark.api.scratch import Snapshot, scratch
from mlptm_spark.corpus.input_languages import found_languages
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.kinds.opening import model_at
from mlptm_spark.pipeline.job_calls import job_function, job_runner
from mlptm_spark.readers.frames import eager_frame
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.settings.tables import is_frame
from mlptm_spark.storage.driver import has_jvm
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.training.gibbs.progress import bar_for_a_call
from mlptm_spark.training.settings import TrainSettings

_NOT_KEYWORDS = {"input", "output", "corpus", "overwrite", "id_column", "text_column", "dry_run"}
_MAIN_LANGUAGE_SHARE = 0.9  # of the documents; the others are strays, if nothing links them


def fit(
    data: Any,
    text: Names | None = None,
    lang: str | None = None,
    group: str | None = None,
    topics: int | Sequence[int] | None = None,
    dictionary: Any = None,
    work_dir: str | PathLike[str] | None = None,
    **settings: Any,
) -> LocalModel:
    """Learn topics from a list of strings, or from a pandas, Polars, Arrow or Spark table.

    `text` names the column of texts, or several. `lang` is a column's name or a language code;
    without it, the column `lang` counts, or languages are detected. Rows with the same value in
    the column `group` are counterparts. On a cluster, `work_dir` is a folder that all nodes share.
    Of several numbers of `topics`, the best is kept. Further keywords are the settings of `prepare`
    and `train`.
    """
    rows = Rows.of(data, text, lang, {})
    settings = {x: own for x, own in (settings | {"topics": topics}).items() if own is not None}
    with scratch(rows.spark, work_dir) as folder, bar_for_a_call():
        settings |= {} if dictionary is None else {"dictionary": dictionary}
        train_into(folder, rows, group, *_by_job(_with_files(settings, folder)))
        model, output = model_at(folder / "model")
        output.manifest["columns"] = rows.usual
        corpus = open_output(folder / "corpus")
        if rows.spark:  # what grows with the corpus stays on the cluster
            kept = without_groups(output)
            folders = ModelFolders(with_report_facts(rows.spark, kept, output, corpus))
        else:
            folders = ModelFolders(Snapshot.of(output), Snapshot.of(corpus))
        return LocalModel(model, output, folders)


def train_into(
    folder: Location,
    rows: Rows,
    group: str | None,
    of_prepare: Mapping[str, Any],
    of_train: Mapping[str, Any],
) -> None:
    """Write `corpus` and `model` in the folder."""
    paths: dict[str, Any] = {"corpus": (folder / "corpus").uri, "output": (folder / "model").uri}
    training = TrainSettings(**{**of_train, **paths})
    ids = column_named(group, rows.names) if group else rows.own_ids()
    align = "auto" if of_prepare.get("links") else "id" if group else "none"
    of_prepare = dict(of_prepare)
    reading = rows.for_jobs(ids, title=of_prepare.pop("title_column", None))
    given = {"align": align, **of_prepare, **reading, "output": paths["corpus"]}
    preparing = PrepareSettings(**given)
    is_meant = training.dictionary or training.start_from or "kind" in of_train
    with ExitStack() as stack:
        if has_jvm(rows.spark) and not rows.lang:  # it is read once more, for its languages
            (frame,) = reading["input"].values()
            stack.callback(frame.persist().unpersist)
        if preparing.align == "none" and not (is_meant or rows.lang or preparing.languages):
            with job_runner(rows.spark, preparing.output) as runner:
                sizes = found_languages(runner, preparing)
            main = max(sizes, key=sizes.__getitem__)
            if sizes[main] >= _MAIN_LANGUAGE_SHARE * sum(sizes.values()):
                preparing = preparing.model_copy(update={"languages": [main]})
        job_function("prepare")(rows.spark, preparing)
    job_function("train")(rows.spark, training)


def _by_job(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those of `prepare`, and those of `train`."""
    keys = [job.model_fields.keys() - _NOT_KEYWORDS for job in (PrepareSettings, TrainSettings)]
    known = {"text", "lang", "group", "work_dir"}.union(*keys)
    for name in settings.keys() - known:
        raise InputError(f"fit has no setting {name}. {suggestion(name, known)}")
    return [{name: settings[name] for name in settings.keys() & own} for own in keys]


def _with_files(settings: dict[str, Any], folder: Location) -> dict[str, Any]:
    """Word pairs and seed words that are given as values become the files that `train` reads."""
    if isinstance(seeds := settings.get("seed_words"), Mapping):
        (file := folder / "seed_words").write(as_toml(seeds))
        settings = settings | {"seed_words": file.uri}
    dictionary = settings.get("dictionary")
    if is_frame(dictionary):
        dictionary = {"-".join(map(str, eager_frame(dictionary).columns)): dictionary}
    if isinstance(dictionary, Mapping):
        files = {x: _pairs_file(own, folder / f"dictionary {x}") for x, own in dictionary.items()}
        settings = settings | {"dictionary": files}
    return settings


def _pairs_file(pairs: Any, file: Location) -> Any:
    if isinstance(pairs, str | PathLike):
        return pairs
    if is_frame(pairs):
        if len((table := eager_frame(pairs)).columns) != 2:
            raise InputError("A dictionary's table has two columns, each named by its language.")
        pairs = table.drop_nulls().rows()
    listed = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
    if all(isinstance(each, str | PathLike) for each in listed):
        return listed
    csv.writer(lines := io.StringIO(), delimiter="\t").writerows(listed)
    file.write(lines.getvalue().encode())
    return file.uri
