"""The `refresh` job: build the next version in its own folder, judge it, and point to it.

Nothing that a reader can reach changes but the pointer, so a run may be killed at any moment.
"""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from mlptm_spark.engine.choosing import with_spark_if_needed
from mlptm_spark.errors import InputError
from mlptm_spark.kinds import KINDS
from mlptm_spark.model.curation import has_asked_topics
from mlptm_spark.pipeline.config import ConfigTables, read_config
from mlptm_spark.pipeline.jobs import STAGES
from mlptm_spark.pipeline.run import DUMPS, check_toml_files, fetch_dumps, plan, run_stage
from mlptm_spark.pipeline.version_inputs import VersionInputs, changes, version_inputs
from mlptm_spark.settings.base import Settings, as_entries, split_language
from mlptm_spark.settings.modelling import PrepareSettings, RunSettings
from mlptm_spark.settings.operating import RefreshSettings
from mlptm_spark.storage.claims import Claim, claimed
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import MANIFEST, Manifest
from mlptm_spark.storage.outputs import find_output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.versions import POINTER, VERSIONS, Versions, version_folder
from mlptm_spark.text.languages.codes import written_language
from mlptm_spark.text.terminal_tables import aligned_columns, as_label
from mlptm_spark.text.words.analysers import LANGUAGES as ANALYSABLE
from mlptm_spark.text.words.tokenizer import RULES
from mlptm_spark.training.settings import TrainSettings
from mlptm_spark.training.warm_start.drift_text import drift_lines

log = logging.getLogger(__name__)

_BEFORE_GATE = ("prepare", "train")  # the stages that run before it
_TEST_FRACTION = 0.05
_SWEEPS_DIVISOR = 5  # a warm start makes the sweeps of [train] divided by this
_FEWEST_SWEEPS = 10
_STARTED_RECORD = "_started.json"  # in a version's folder: what it is being made from
# This file records inputs whose files changed, but which gave the newest version's corpus again.
_SAME_CORPUS = "_alike.json"


def refresh(spark: Session, settings: RefreshSettings) -> Manifest:
    """The result's `status` is published, unchanged, refused or rolled_back."""
    tables = read_config(settings.config, spark)
    own = RefreshSettings(**tables.get("refresh", {}) | settings.model_dump(exclude_unset=True))
    root = locate(spark, own.output or f"output/{Path(own.config).stem}-versions")
    with claimed(root / VERSIONS) as claim:
        run = _Refresh(spark, own, root, _own_versions(root), claim)
        return run.roll_back() if own.rollback is not None else run.update(tables)


def _own_versions(root: Location) -> Versions | None:
    """The folder's versions, or None if it is new.

    Raises if it holds another output, or has versions but no current.json: pruning would delete
    them.
    """
    if versions := Versions.find(root):
        return versions
    strangers = [x for x in (root / VERSIONS).children() if x.name != version_folder(root, 1).name]
    if (root / MANIFEST).exists():
        raise InputError(f"{root} holds another kind of output. Choose another --output.")
    if strangers or (root / POINTER).exists():
        raise InputError(
            f"{root} has no readable {POINTER} of ours, and is not empty. Restore that file, "
            "or choose another --output."
        )
    return None


@dataclass
class _Refresh:
    spark: Session
    settings: RefreshSettings
    root: Location
    versions: Versions | None
    claim: Claim

    def roll_back(self) -> Manifest:
        if (versions := self.versions) is None:
            raise InputError(f"{self.root} has no published version.")
        chosen = self.settings.rollback
        if chosen == "previous":
            chosen = max((x for x in versions.kept if x < versions.current), default=None)
        if chosen not in versions.kept:
            raise InputError(
                f"{self.root} keeps no such version. It has "
                f"{', '.join(map(str, versions.kept))}, and {versions.current} is current."
            )
        if faults := open_output(versions.folder(chosen), "version").faults():
            raise InputError(f"{faults[0]}, so version {chosen} was not restored.")
        self._point_to(replace(versions, current=chosen))
        return self._summary("rolled_back", previous=versions.current)

    def update(self, tables: ConfigTables) -> Manifest:
        number = self.versions.kept[-1] + 1 if self.versions else 1
        folder = version_folder(self.root, number)
        stages = fetch_dumps(self.spark, self._plan(tables, folder))[0]
        inputs = version_inputs(self.spark, self._with_own_events(stages, None))
        events = self.versions and self.versions.folder() / "cluster"
        stages = self._with_own_events(stages, events.uri if events and events.exists() else None)
        self._refuse_inputs_among_versions(stages)
        if not (reasons := self._rebuild_reasons(inputs)):
            self._prune(tables, stages)
            return self._summary("unchanged")
        from mlptm_spark.pipeline import gate  # it loads numba

        spark = self.spark
        log.info("Making version %s: %s", number, "; ".join(reasons))
        check_toml_files(spark, stages)
        training = self._train_settings(stages["train"])
        draft = self._begin(folder, stages, inputs)
        corpus = run_stage(spark, "prepare", self._prepare_settings(stages["prepare"]))["result"]
        gate.require_withheld(corpus)
        if self._corpus_unchanged(corpus, inputs):
            (self.root / _SAME_CORPUS).write(json.dumps({"version": number - 1, **inputs}).encode())
            folder.delete()
            return self._summary("unchanged")
        model = run_stage(spark, "train", training)["result"]
        log.info("[gate]")
        current = self.versions.folder() if self.versions else None
        report = {
            "previous": self.versions and self.versions.current,
            "reasons": reasons,
            "from_scratch": not model["inputs"]["start_from"],
            "sweeps": model.get("training", {}).get("end", 0),
            "drift": model.get("drift"),
            "gate": with_spark_if_needed(
                spark, partial(gate.judge, current, folder, self.settings)
            ),
        }
        if not report["gate"]["passed"]:
            return self._summary("refused", **report, candidate=str(folder))
        for job, stage in stages.items():
            if job not in _BEFORE_GATE:
                run_stage(spark, job, stage)
        draft.finish(report | {"recipe": inputs})
        # Versions that were rolled back go, so that the next rollback does not restore one.
        older = [x for x in self.versions.kept if x <= report["previous"]] if self.versions else []
        self._point_to(Versions(self.root, number, (*older, number)[-self.settings.keep :]))
        self._prune(tables, stages)
        return self._summary("published", **report)

    def _plan(self, tables: ConfigTables, folder: Location) -> dict[str, Settings]:
        config = self.settings.config
        if not tables.keys() >= set(_BEFORE_GATE):
            raise InputError(f"{config}: refresh needs the tables [prepare] and [train].")
        tables = {job: dict(table) for job, table in tables.items()}
        if "download" in tables:
            tables["download"].setdefault("output", (self.root / DUMPS).uri)
        skip_report = self.settings.skip_report
        run = RunSettings(config=config, output=folder.uri, overwrite=True, skip_report=skip_report)
        stages = plan(run, tables)
        if stages["train"].having_role("earlier")["corpus"] != f"{folder.uri}/corpus":
            raise InputError(f"{config}: refresh trains on what it prepares. Take corpus out.")
        given = stages["prepare"].having_role("value")["test_fraction"] or _TEST_FRACTION
        before = self._current("corpus")["settings"]["test_fraction"] if self.versions else 0
        if given < before:
            log.warning("test_fraction stays %s, or the gate would test on training data", before)
        withholding = {"test_fraction": max(given, before)}
        return stages | {"prepare": stages["prepare"].model_copy(update=withholding)}

    def _with_own_events(
        self, stages: dict[str, Settings], path: str | None
    ) -> dict[str, Settings]:
        """If [cluster] starts from this folder, it starts from `path` instead.

        Those events change with every version, and so are no reason for another.
        """
        start = "cluster" in stages and stages["cluster"].having_role("earlier")["start_from"]
        if not start or str(locate(self.spark, start)) != str(self.root):
            return stages
        return stages | {"cluster": stages["cluster"].model_copy(update={"start_from": path})}

    def _refuse_inputs_among_versions(self, stages: dict[str, Settings]) -> None:
        versions = self.root / VERSIONS
        for stage in stages.values():
            for name, entries in stage.having_role("files").items():
                files = filterfalse(stage.usage(name).is_keyword, as_entries(entries or []))
                for _, path in map(split_language, files):
                    if versions.contains(locate(self.spark, path)):
                        raise InputError(
                            f"{path} lies in {versions}, whose folders refresh deletes. Move it."
                        )

    def _rebuild_reasons(self, inputs: VersionInputs) -> list[str]:
        """Why a new version is needed; empty if none is.

        This compares with the newest version, not the current one, so that a version that was
        rolled back is not made again.
        """
        if self.versions is None:
            return ["there is none yet"]
        newest = self._newest()
        tried = _read_json(self.root / _SAME_CORPUS)
        if self.settings.from_scratch:
            rules = inputs["prepare"]["settings"]["tokenizer_rules"] or RULES
            tokenizer = self._newest("corpus")["tokenizer"]
            gains_analyser = _gains_analyser(tokenizer, inputs["prepare"]["settings"])
            if not newest["from_scratch"] or tokenizer["rules"] != rules or gains_analyser:
                return ["--from-scratch"]
        same = tried.pop("version", None) == self.versions.kept[-1] and not changes(tried, inputs)
        return [] if same else changes(newest["recipe"], inputs)

    def _corpus_unchanged(self, corpus: Manifest, inputs: VersionInputs) -> bool:
        """Files that were only copied or touched are no reason for a new model."""
        return (
            self.versions is not None
            and corpus["fingerprint"] == self._newest("corpus")["fingerprint"]
            and not self._rebuild_reasons(inputs | {"prepare": self._newest()["recipe"]["prepare"]})
        )

    def _prepare_settings(self, stage: Settings) -> Settings:
        """A model that starts from the current one must have its words divided in the same way."""
        assert isinstance(stage, PrepareSettings)
        if self.versions is None or self.settings.from_scratch or stage.tokenizer_rules:
            return stage
        current = self._current("corpus")["tokenizer"]
        same = {"tokenizer_rules": current["rules"]}
        if stage.analyser == "auto" and ANALYSABLE & {*map(written_language, current["stopwords"])}:
            same["analyser"] = "mecab" if current.get("analysed") else "icu"
        return stage.model_copy(update=same)

    def _train_settings(self, stage: Settings) -> Settings:
        assert isinstance(stage, TrainSettings)
        if self.versions is None:
            return stage
        options = KINDS[stage.kind].settings.model_fields
        unused = max(stage.first_new_topic, self._newest("model").get("next_topic", 0))
        if self.settings.from_scratch or "start_from" not in options:
            return stage.model_copy(update={"start_from": None, "first_new_topic": unused})
        trained = open_output(self.versions.folder() / "model")  # [curate] edits each version anew
        asks_for_topics = "topics" in stage.model_fields_set and "max_topics" not in options
        if asks_for_topics and not has_asked_topics(trained.manifest, stage.topic_counts):
            raise InputError(
                f"{self.settings.config} asks for "
                f"{' or '.join(f'{x:,}' for x in stage.topic_counts)} topics, and the current "
                f"model has {trained.manifest['topics']:,}. "
                "Add --from-scratch, which gives every topic a new id."
            )
        warm_sweeps = stage.sweeps and max(_FEWEST_SWEEPS, stage.sweeps // _SWEEPS_DIVISOR)
        warm = {
            "start_from": trained.folder.uri,
            "sweeps": self.settings.sweeps or warm_sweeps,
            "first_new_topic": unused,
            "runs": None,
        }
        return stage.model_copy(update=warm)

    def _begin(self, folder: Location, stages: dict[str, Settings], inputs: VersionInputs) -> Draft:
        """What an interrupted or refused run left is used again, if it had the same start.

        A change to a later stage costs no training: `run_stage` makes that stage again.
        """
        run_mode = [self.versions and self.versions.current, self.settings.from_scratch]
        training = {job: inputs[job] for job in _BEFORE_GATE}
        # The stored key `recipe` holds the stages' provenances, and `manner` the run's mode.
        started = {"recipe": training, "manner": [*run_mode, self.settings.sweeps]}
        before = _read_json(folder / _STARTED_RECORD)
        if before.get("manner") != started["manner"] or changes(before["recipe"], training):
            (folder / _STARTED_RECORD).delete()  # first, since a kill may cut the rest short
            folder.delete()
            (folder / _STARTED_RECORD).write(json.dumps(started).encode())
        taken_out = {job.folder_name for job in STAGES if job.name not in stages}
        for part in folder.children():
            if part.name.partition(".")[0] in taken_out:
                part.delete()
        return Draft(folder, "version", self.claim)

    def _point_to(self, versions: Versions) -> None:
        self.claim.confirm()
        versions.publish()
        self.versions = versions

    def _prune(self, tables: ConfigTables, stages: dict[str, Settings]) -> None:
        """Delete the versions that are not kept, and older dumps where we chose their place."""
        assert self.versions is not None
        kept = self.versions.kept
        for folder in (self.root / VERSIONS).children():
            is_older = folder.name.isdecimal() and int(folder.name) < kept[-1]
            if is_older and int(folder.name) not in kept:
                folder.delete()
        if "download" in tables and "output" not in tables["download"]:
            files = stages["prepare"].having_role("files").values()
            used = " ".join(entry for entries in files for entry in as_entries(entries))
            for folder in (self.root / DUMPS).children():
                found = None if f"{folder}/" in used else find_output(folder)
                if found and found.folder_kind == "download":
                    folder.delete()

    def _current(self, part: str) -> Manifest:
        return open_output(self.root, part).manifest

    def _newest(self, part: str | None = None) -> Manifest:
        assert self.versions is not None
        folder = self.versions.folder(self.versions.kept[-1])
        return open_output(folder / part if part else folder).manifest

    def _summary(self, status: str, **details: Any) -> Manifest:
        assert self.versions is not None
        return {
            "status": status,
            "version": self.versions.current,
            "path": str(self.versions.folder()),
            "kept": list(self.versions.kept),
            **details,
        }


def _gains_analyser(tokenizer: Manifest, settings: Manifest) -> bool:
    """Whether `prepare` would now analyse a language that this tokenizer did not."""
    may_analyse = tokenizer["kind"] == "auto" and tokenizer["rules"] > 3
    unanalysed = tokenizer["stopwords"].keys() - set(tokenizer.get("analysed", ()))
    languages = ANALYSABLE.intersection(map(written_language, unanalysed))
    return may_analyse and settings["analyser"] != "icu" and bool(languages)


def _read_json(file: Location) -> dict[str, Any]:
    """Empty if a kill left it unwritten or cut."""
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(file.read()))
    return {}


def summary(result: Manifest) -> str:
    lines = drift_lines(result["drift"]) if result.get("drift") else []
    if gate := result.get("gate"):
        rows = [["", "current", "new", "limit", ""]]
        for check in gate["checks"]:
            form = ",.0f" if check["name"] == "perplexity" else ".3f"
            figures = (format(check[name], form) for name in rows[0][1:4])
            label = as_label(check["name"]).replace("mrr", "MRR")
            rows.append([label, *figures, "passed" if check["passed"] else "FAILED"])
        forms = {"perplexity": "Perplexity {:,.0f}", "mrr": "MRR {:.3f}"}
        own = " and ".join(forms[name].format(figure) for name, figure in gate["own"].items())
        lines.append(aligned_columns(rows) if gate["checks"] else f"{own} on the withheld groups.")
    outcome = {
        "published": "Published.",
        "unchanged": "Nothing has changed.",
        "rolled_back": "Rolled back.",
        "refused": f"The quality gate refused {result.get('candidate')}.",
    }[result["status"]]
    current = f"Version {result['version']} is current: {result['path']}"
    return "\n".join([*lines, f"{outcome} {current}"])
