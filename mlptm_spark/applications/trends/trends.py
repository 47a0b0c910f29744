"""The `trends` job: each topic's share of a collection, by any columns and over time."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.applications.common.embedding import encode_counts
from mlptm_spark.applications.trends.findings import findings
from mlptm_spark.applications.trends.grouping import Cell, Grouping, Margin, margins_of
from mlptm_spark.applications.trends.shares import Sums, intervals, typical_weights
from mlptm_spark.applications.trends.trends_page import trends_page
from mlptm_spark.corpus.clean_articles import without_foreign_passages
from mlptm_spark.engine.batches import Batches, rows_of
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import open_model
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.readers.articles import read_texts, tokenize_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import as_entries
from mlptm_spark.settings.presenting import TREND_COLUMNS, TrendsSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.paths import locate
from mlptm_spark.text.terminal_tables import aligned_columns
from mlptm_spark.vectors.words import count_words

log = logging.getLogger(__name__)

_LEVEL = 0.95
_MOST_ROWS = 10_000_000  # of the table: cells times topics
_PAGE = "trends.html"
_PRINTED_FINDINGS = 10
_WITH_KNOWN_WORDS: Cell = ()  # the key under which all such documents are counted, each once
_Key = Cell | Margin


def trends(runner: Runner, settings: TrendsSettings) -> Manifest:
    """Write the shares as a table and as a page, and return the manifest."""
    spark = runner.spark
    encoder, output = open_model(spark, settings.model)
    model = require_mixtures(encoder, "trends")
    model.require_languages(settings.input, settings.model)
    presentation = Presentation.of(model, output)
    grouping = Grouping.of(settings)
    inputs = ", ".join(as_entries(settings.input))
    with job_output(spark, settings, "trends") as draft:
        with draft.timing("read"):
            options = ReadOptions.of(settings, grouping_columns=grouping.columns)
            articles = read_texts(runner, settings.input, model.tokenizer, options)
            # Untranslated passages would pass for a subject that their language covers more.
            cleans = _lacks_foreign_passages(output.manifest)
            tokenize = without_foreign_passages if cleans else tokenize_articles
            articles = tokenize(articles, model.tokenizer)
            grouping, without = grouping.checked(articles.batches, inputs)
        with draft.timing("count"):
            by_cell = _sums_by_cell(articles.batches, runner.share(model), grouping)
        documents = sum(own["articles"] for own in articles.counts.values())
        counted = int(by_cell.pop(_WITH_KNOWN_WORDS, [0])[0])
        _check_counts(documents, counted, without, inputs)
        margins = sorted(key for key in by_cell if isinstance(key, Margin))
        cells = [key for key in by_cell if not isinstance(key, Margin)]
        cells.sort(key=lambda cell: [(x is None, x) for x in cell])
        shown = np.flatnonzero(presentation.is_shown)
        sums, of_margins = (_stacked(by_cell, keys, shown) for keys in (cells, margins))
        topic_ids = model.topic_ids[shown]
        labels = [presentation.main_labels[column] for column in shown]
        bounds = intervals(sums, typical_weights(sums), _LEVEL)
        label_of = dict(zip(topic_ids.tolist(), labels, strict=True))
        found = [
            x | {"label": label_of[x["topic"]]}
            for x in findings(grouping, margins, of_margins, topic_ids)
        ]
        draft.write_table("trends", _table(grouping, cells, sums, bounds, topic_ids, labels))
        draft.write_table("findings", pa.Table.from_pylist(found, schemas.FINDINGS))
        draft.write_table("topic_labels", presentation.label_table())
        page = trends_page(grouping, cells, sums, bounds, label_of, found)
        (draft.folder / _PAGE).write(page)
        counts = {
            "documents": documents,
            "without_known_words": documents - counted,
            "without_value": without,
            "cells": len(cells),
            "findings": len(found),
            "read": {lang: dict(own) for lang, own in articles.counts.items()},
            **articles.notes,
        }
        place = str(locate(spark, settings.output) / _PAGE)
        largest = found[:_PRINTED_FINDINGS]
        return draft.finish({"level": _LEVEL, "counts": counts, "findings": largest, "page": place})


def _lacks_foreign_passages(model: Manifest) -> bool:
    """Whether any were dropped from the model's corpus."""
    languages = model["corpus_counts"]["languages"].values()
    return any(own["dropped"].get("passages", {}).get("foreign") for own in languages)


def _stacked(by_cell: dict[_Key, np.ndarray], keys: Sequence[_Key], topics: np.ndarray) -> Sums:
    rows = np.array([by_cell[key] for key in keys]).reshape(
        len(keys), len(next(iter(by_cell.values())))
    )
    return Sums(rows[:, 0], *(half[:, topics] for half in np.split(rows[:, 1:], 2, axis=1)))


def _sums_by_cell(
    articles: Batches, model: Shared[MixtureEncoder], grouping: Grouping
) -> dict[_Key, np.ndarray]:
    """By cell and by margin: the number of documents, the topics' sums, and those of squares."""
    most = _MOST_ROWS // len(model.value.topic_ids)
    if (count := len(articles.map(partial(_cells, grouping)).reduce(set.union))) > most:
        raise InputError(
            f"--by {' '.join(grouping.columns)} has {count:,} combinations of values, and with "
            f"this model there may be {most:,}. Group by fewer columns, or by a longer period."
        )
    summed: dict[_Key, np.ndarray] = {}
    for own in articles.map(lambda batch: list(_sums(model, grouping, batch))).keep().stream():
        for key, sums in own:
            summed[key] = summed.get(key, 0) + sums
    return summed


def _cells(grouping: Grouping, articles: pa.RecordBatch) -> set[Cell]:
    distinct = {(lang, *values) for lang, values in rows_of(articles, "lang", "values")}
    return {cell for lang, *values in distinct for cell in grouping.cells(lang, values)}


def _sums(
    model: Shared[MixtureEncoder], grouping: Grouping, batch: pa.RecordBatch
) -> Iterator[tuple[_Key, np.ndarray]]:
    for lang in batch["lang"].unique().to_pylist():
        own = batch.filter(pc.equal(batch["lang"], lang))
        mixtures = np.asarray(encode_counts(model.value, lang, count_words(own["words"])), float)
        known = np.flatnonzero(mixtures.any(axis=1))
        mixtures = mixtures[known] / mixtures[known].sum(axis=1, keepdims=True)
        numbers: dict[_Key, int] = {}
        members = []
        for row, values in enumerate(own["values"].take(known).to_pylist()):
            cells = grouping.cells(lang, values)
            keys: list[_Key] = [_WITH_KNOWN_WORDS, *cells, *margins_of(cells)]
            members += [(numbers.setdefault(key, len(numbers)), row) for key in keys]
        if members:
            membership = csr_array((np.ones(len(members)), tuple(np.array(members).T)))
            summed = membership @ np.c_[np.ones(len(known)), mixtures, mixtures**2]
            yield from zip(numbers, summed, strict=True)


def _check_counts(documents: int, counted: int, without: dict[str, int], inputs: str) -> None:
    if not counted:
        raise InputError(
            f"{inputs}: none of the {documents:,} documents has a word that the model knows. "
            "Check the language and the text column."
        )
    if counted < documents:
        log.warning(
            "%s of %s documents have no word that the model knows, and are not counted",
            *(f"{documents - counted:,}", f"{documents:,}"),
        )
    for column, count in without.items():
        if count:
            log.warning("%s documents have no %s, and count under null", f"{count:,}", column)


def _table(
    grouping: Grouping,
    cells: Sequence[Cell],
    sums: Sums,
    bounds: tuple[np.ndarray, np.ndarray],
    topic_ids: np.ndarray,
    labels: Sequence[str],
) -> pa.Table:
    cell, topic = np.indices(sums.weights.shape).reshape(2, -1)
    keys = [pa.array(own, pa.string()).take(cell) for own in zip(*cells, strict=True)]
    topics = [topic_ids.astype(np.int32)[topic], pa.array(labels).take(topic)]
    figures = [x.ravel().round(9) for x in (sums.shares, *bounds)]
    columns = [*keys, *topics, sums.documents.astype(np.int64)[cell], *figures]
    return pa.table(columns, [*grouping.columns, *TREND_COLUMNS])


def summary(result: Manifest) -> str:
    counts = result["counts"]
    rows = []
    for each in result["findings"]:
        sides = [f"{each[f'{x}_share']:.1%} in {each[x]}" for x in ("lower", "higher")]
        if each["kind"] != "rise":
            sides.reverse()
        rows.append([each["kind"], f"topic {each['topic']}", each["label"], ", ".join(sides)])
    counted = counts["documents"] - counts["without_known_words"]
    lines = [
        aligned_columns(rows, numbers=False) if rows else "No topic differs clearly.",
        f"{counted:,} documents in {counts['cells']:,} cells; {counts['findings']:,} findings.",
        f"Open {result['page']}",
    ]
    return "\n".join(lines)
