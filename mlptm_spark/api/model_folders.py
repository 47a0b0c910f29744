"""The outputs that a `LocalModel` stands on: its own, its corpus's and its lexicons'."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any

from mlptm_spark.api.scratch import Snapshot, scratch
from mlptm_spark.engine.choosing import runner_of
from mlptm_spark.errors import InputError
from mlptm_spark.kinds import KINDS
from mlptm_spark.kinds.opening import topic_model_at
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import check_replaceable
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import LocalPath, Location
from mlptm_spark.storage.outputs import Output, find_output, open_output
from mlptm_spark.storage.paths import locate, locate_for_writing
from mlptm_spark.storage.sharing import note_corpus

Kept = Snapshot | Output  # a fitted model's are in memory, and a loaded one's stay in their folders


@dataclass
class ModelFolders:
    model: Kept
    corpus: Kept | None = None
    lexicons: list[Kept] = field(default_factory=list)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle needs no folder, unless that is gone already.

        What grows with a loaded model's corpus stays behind.
        """
        corpus = self.corpus if isinstance(self.corpus, Snapshot) else None
        with suppress(InputError):
            model = self.model if isinstance(self.model, Snapshot) else without_groups(self.model)
            return ModelFolders, (model, corpus, [*map(Snapshot.of, self.lexicons)])
        return ModelFolders, (self.model,)

    def model_in(self, work: Location, spark: Session = None) -> str:
        return _placed(self.model, work / "model", spark)

    def corpus_in(self, work: Location) -> str | None:
        """None if it is gone."""
        if self.corpus is None or (isinstance(self.corpus, Output) and _has_changed(self.corpus)):
            return None
        return _placed(self.corpus, work / "corpus", None)

    def lexicons_in(self, work: Location, spark: Session = None) -> list[str]:
        return [_placed(x, work / f"lexicon-{n}", spark) for n, x in enumerate(self.lexicons)]

    def save(
        self, folder: Location, overwrite: bool, examples: bool, corpus: PathLike[str] | str | None
    ) -> None:
        """As `LocalModel.save`."""
        model = Snapshot.of(self.model, without=() if examples else (schemas.STORED_FACTS,))
        lexicons = [Snapshot.of(each) for each in self.lexicons]
        if len(lexicons) == 1:
            model = model.with_output(schemas.OWN_LEXICON, lexicons[0])
        with scratch() as work:
            check_replaceable(folder, "model", overwrite)
            source = self.corpus_in(work) if examples or corpus else None
            if corpus and not source:
                raise InputError("This model does not have its corpus. Leave out corpus.")
            if source:
                paths = (self.model_in(work), source)
                own, texts = (open_output(locate(None, path)) for path in paths)
                model = with_report_facts(None, model, own, texts) if examples else model
                if corpus:
                    Snapshot.of(texts).write(place := locate_for_writing(fspath(corpus)), overwrite)
                    note_corpus(folder, place)
                    model = model.with_corpus_named(place.name)
            model.write(folder, overwrite)
        if isinstance(self.model, Output):  # that may have been its own folder
            self.model = model
        self.lexicons = [*lexicons]


def without_groups(model: Kept) -> Snapshot:
    """It then names no document."""
    kept = Snapshot.of(model, without=schemas.TABLES_OF_GROUPS)
    return kept.with_table("doc_topics", schemas.GROUP_TOPICS.empty_table())


def report_facts(spark: Session, model: Output, corpus: Output) -> Any:
    """The table of that name."""
    from mlptm_spark.reporting.report.corpus_facts import corpus_facts
    from mlptm_spark.reporting.report.stored_facts import facts_table

    counts, _ = topic_model_at(model.folder, "report")
    with runner_of(spark, model.folder.uri) as runner:
        return facts_table(corpus_facts(runner, counts, model, corpus, True), counts.topic_ids)


def with_report_facts(spark: Session, kept: Snapshot, model: Output, corpus: Output) -> Snapshot:
    """`kept` is a copy of the model. A kind that has no report gets none."""
    if not KINDS[model.manifest["kind"]].has_topic_counts:
        return kept
    return kept.with_table(schemas.STORED_FACTS, report_facts(spark, model, corpus))


def as_toml(tables: Mapping[Any, Any]) -> bytes:
    """For the jobs that read edits and seed words from a file."""

    def written(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(map(entry, value.items())) + "}"
        if isinstance(value, list | tuple | set):
            return "[" + ", ".join(map(written, value)) + "]"
        return json.dumps(str(value), ensure_ascii=False).replace("\x7f", " ")

    def entry(item: tuple[Any, Any]) -> str:
        return f"{written(item[0])} = {written(item[1])}"

    return "\n".join(map(entry, tables.items())).encode(errors="replace")


def _placed(kept: Kept, folder: Location, spark: Session) -> str:
    """A path from which a job can read it. A cluster gets a copy of a local one."""
    if isinstance(kept, Output) and isinstance(kept.folder, LocalPath) and spark is None:
        if _has_changed(kept):
            raise InputError(f"{kept.folder} has changed since it was loaded. Load it again.")
        return kept.folder.uri
    (without_groups(kept) if spark and folder.name == "model" else Snapshot.of(kept)).write(folder)
    return folder.uri


def _has_changed(output: Output) -> bool:
    now = find_output(output.folder)
    keys = ("file_digests", "curation")
    return now is None or any(now.manifest.get(x) != output.manifest.get(x) for x in keys)
