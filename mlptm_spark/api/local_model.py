"""The model of `fit` and `load`, with the calls that run a job in a scratch folder."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from mlptm_spark.api.model_folders import ModelFolders, as_toml, without_groups
from mlptm_spark.api.opened_model import OpenedModel, positive
from mlptm_spark.api.pages import Report, Trends
from mlptm_spark.api.rows import Names, Rows, column_named
from mlptm_spark.api.scratch import Snapshot, scratch
from mlptm_spark.api.translation import by_lexicon, by_topics, read_lexicons
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import model_at
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.model_folder import find_corpus, require_made_with
from mlptm_spark.pipeline.job_calls import job_function
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS
from mlptm_spark.settings.base import as_entries
from mlptm_spark.settings.presenting import split_period
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate, locate_for_reading, locate_for_writing
from mlptm_spark.storage.schemas import OWN_LEXICON

if TYPE_CHECKING:
    from mlptm_spark.applications.search.local_index import LocalIndex

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def load(path: PathLike, lexicon: PathLike | list[PathLike] | None = None) -> LocalModel:
    """Open a model or refresh folder, and any lexicons made with it. Each may be a URL."""
    model, output = model_at(locate_for_reading(os.fspath(path)))
    lexicons = [open_output(locate_for_reading(x), "lexicon") for x in as_entries(lexicon or [])]
    if not lexicons and output.has(OWN_LEXICON):
        lexicons = [open_output(output.folder / OWN_LEXICON, "lexicon")]
    for saved in lexicons:
        require_made_with(saved, [output.manifest["fingerprint"]])
    corpus = None
    with suppress(InputError):  # only the report needs it, and says so
        corpus = find_corpus(None, output)
    return LocalModel(model, output, ModelFolders(output, corpus, [*lexicons]), lexicons)


class LocalModel(OpenedModel):
    """What `fit` and `load` return. Bad arguments raise InputError.

    `data`, `text` and `lang` are as for `fit`, whose columns the model remembers.
    """

    def __init__(
        self, model: Encoder, output: Output, folders: ModelFolders, lexicons: Iterable[Output] = ()
    ) -> None:
        super().__init__(model, output)
        self._folders = folders
        self._lexicons = read_lexicons(lexicons)
        if changed := model.tokenizer.changed_libraries():
            log.warning("words may be divided otherwise than in training: %s", "; ".join(changed))

    def translate(
        self, word: str, source: str, target: str, top: int = 5
    ) -> list[tuple[str, float]]:
        """The word's `top` translations with their scores, best first.

        They come from the lexicon of these two languages, which a model that was fitted on
        counterparts makes at the first call. Without one, the words' topics are compared by the
        method `ti+cue`, which is much less accurate.
        """
        source = self._language(source)
        target = self._language(target)
        top = positive(top)
        ids = self._model.vocabulary.ids_of(source)
        spelled = self._model.tokenizer.spelling(word.strip(), source)
        if spelled not in ids:
            raise InputError(f"The model has no {source} word {word!r}.")
        self._make_lexicon()
        if (pairs := self._lexicons.get((source, target))) is None:
            return by_topics(self._model, ids[spelled], source, target, top)
        if not (found := by_lexicon(pairs, spelled, top)):
            log.warning("the %s-%s lexicon has no translation of %r", source, target, word)
        return found

    def rename(self, labels: Mapping[Any, str | Mapping[str, str]]) -> Self:
        """Give topics a label or one for each language. This changes the model."""
        return self._edit("rename", labels={self._id(x): own for x, own in labels.items()})

    def merge(self, *topics: int | str) -> Self:
        """The first of these topics takes in the others. This changes the model."""
        return self._edit("merge", merge=[self._ids(topics)])

    def split(self, topic: int | str, parts: int = 2) -> Self:
        """Replace the topic by so many finer ones, from the corpus. This changes the model."""
        return self._edit("split", split={self._id(topic): parts})

    def hide(self, *topics: int | str) -> Self:
        """Leave these topics out of all results. This changes the model."""
        return self._edit("hide", hide=self._ids(topics))

    def show(self, *topics: int | str) -> Self:
        """Undo `hide` for these topics."""
        return self._edit("show", show=self._ids(topics))

    def trends(
        self,
        data: Any,
        by: Names,
        text: Names | None = None,
        lang: str | None = None,
        work_dir: PathLike | None = None,
        **settings: Any,
    ) -> Trends:
        """Each topic's share by the columns `by`, such as `["source", "date:month"]`."""
        rows = self._rows(data, text, lang)
        names = (split_period(entry)[0] for entry in as_entries(by))
        further = [column_named(x, rows.names) for x in names if not _is_language(x, rows)]
        if len(further) == 1 and any(split_period(entry)[1] for entry in as_entries(by)):
            further += rows.category_columns()  # one of which may explain a change
        settings |= rows.for_jobs(further=further) | {"by": by}
        with scratch(rows.spark, work_dir) as work:
            model = self._folders.model_in(work, rows.spark)
            _run("trends", rows.spark, model=model, output=(work / "trends").uri, **settings)
            return Trends(open_output(work / "trends"))

    def index(
        self,
        data: Any,
        text: Names | None = None,
        lang: str | None = None,
        title: str | None = None,
        path: PathLike | None = None,
        overwrite: bool = False,
    ) -> LocalIndex:
        """An index of the rows, to search. It is also saved if you give a `path`, as Spark needs.

        A hit's id is its row's `id`, or else its index or position.
        """
        from mlptm_spark.applications.search.local_index import open_index

        rows = self._rows(data, text, lang)
        settings = rows.for_jobs(ids := rows.own_ids(), title=title)
        if not (ids or rows.spark):
            ((code, table),) = settings["input"].items()
            settings["input"] = {code: table.append_column("id", rows.row_names())}
        if rows.spark and not path:
            raise InputError("An index of a table of Spark's needs a path, which all nodes share.")
        self._make_lexicon()
        shared = locate(rows.spark, os.fspath(path)).parent.uri if path and rows.spark else None
        with scratch(rows.spark, shared) as work:
            settings["model"] = self._folders.model_in(work, rows.spark)
            settings["lexicon"] = self._folders.lexicons_in(work, rows.spark)
            output = path or (work / "index").uri
            _run("index", rows.spark, output=output, overwrite=overwrite, **settings)
            return open_index(locate(rows.spark, os.fspath(output)).uri if rows.spark else output)

    def report(self, top: int = 15, skip_passages: bool = False) -> Report:
        """The web page for exploring the topics."""
        with scratch() as work:
            paths = {"model": self._folders.model_in(work), "corpus": self._folders.corpus_in(work)}
            page = work / "report.html"
            _run("report", None, output=page.uri, top=top, skip_passages=skip_passages, **paths)
            return Report(page.read())

    def save(
        self,
        path: PathLike,
        overwrite: bool = False,
        examples: bool = True,
        corpus: PathLike | None = None,
    ) -> None:
        """Write a folder that every job and `load` read.

        With `examples`, it holds the report's passages of your texts, two for each topic and
        language. `corpus` is a further folder for the corpus, which `evaluate` and `lexicon` read.
        """
        self._make_lexicon()
        self._folders.save(locate_for_writing(os.fspath(path)), overwrite, examples, corpus)

    def _edit(self, name: str, **edits: Any) -> Self:
        with scratch() as work:
            (file := work / name).write(as_toml(edits))
            paths = {"model": self._folders.model_in(work), "output": (work / "edited").uri}
            corpus = self._folders.corpus_in(work) if "split" in edits else None
            _run("curate", None, edits=file.uri, corpus=corpus, **paths)
            model, output = model_at(work / "edited")
            folders = ModelFolders(Snapshot.of(output), self._folders.corpus)
            if len(model.topic_ids) == len(self.topic_ids):  # other topics outdate the lexicons
                folders.lexicons = self._folders.lexicons
            OpenedModel.__init__(self, model, output)
            self._folders = folders
        vars(self).pop("_shipper", None)
        return self

    def _ids(self, topics: tuple[Any, ...]) -> list[Any]:
        """They may also come as one list."""
        is_list = len(topics) == 1 and not isinstance(topics[0], str | Real)
        return list(map(self._id, topics[0] if is_list else topics))

    def _make_lexicon(self) -> None:
        """For a model of `fit` that has its corpus, if that has counterparts."""
        folders = self._folders
        if folders.lexicons or not (folders.corpus and "columns" in folders.model.manifest):
            return
        if folders.corpus.manifest["aligned_by"] != "none":
            with scratch() as work:
                paths = {"model": folders.model_in(work), "corpus": folders.corpus_in(work)}
                _run("lexicon", None, output=(work / "lexicon").uri, **paths)
                output = open_output(work / "lexicon")
                self._lexicons = read_lexicons([output])
                folders.lexicons = [Snapshot.of(output)]

    def _forget_corpus(self) -> None:
        self._folders = ModelFolders(without_groups(self._folders.model))


def _run(job: str, spark: Session, **settings: Any) -> None:
    job_function(job)(spark, JOBS[job].settings(**settings))


def _is_language(name: str, rows: Rows) -> bool:
    """Whether `trends` takes the name for each document's language."""
    return name == "lang" or (name in LANGUAGE_COLUMNS and name not in map(str.lower, rows.names))
