"""The `trends` job: each topic's share of a collection, by any columns and over time."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.common.embedding import encode_counts
from mlptm_spark.applications.trends.findings import LEVEL, as_row, findings
from mlptm_spark.applications.trends.grouping import Grouping
from mlptm_spark.applications.trends.plan import Plan
from mlptm_spark.applications.trends.shares import intervals, typical_weights
from mlptm_spark.applications.trends.standardised import standardising_factors
from mlptm_spark.applications.trends.summary import summary as summary
from mlptm_spark.applications.trends.summary import to_print
from mlptm_spark.applications.trends.tally import Pooled, Tally, with_versions
from mlptm_spark.applications.trends.trends_page import trends_page
from mlptm_spark.corpus.clean_articles import without_foreign_passages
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
from mlptm_spark.vectors.words import count_words

log = logging.getLogger(__name__)

_PAGE = "trends.html"


def trends(runner: Runner, settings: TrendsSettings) -> Manifest:
    """Write the shares and the findings as tables and as a page, and return the manifest."""
    spark = runner.spark
    encoder, output = open_model(spark, settings.model)
    model = require_mixtures(encoder, "trends")
    model.require_languages(settings.input, settings.model)
    presentation = Presentation.of(model, output)
    shown = np.flatnonzero(presentation.is_shown)
    labels = {int(model.topic_ids[k]): presentation.main_labels[k] for k in shown}
    grouping = Grouping.of(settings)
    inputs = ", ".join(as_entries(settings.input))
    with job_output(spark, settings, "trends") as draft:
        with draft.timing("read"):
            options = ReadOptions.of(
                settings,
                grouping_columns=grouping.columns,
                keeps_categories=grouping.names_only_a_date,
            )
            articles = read_texts(runner, settings.input, model.tokenizer, options)
            grouping, without = grouping.checked(articles.heads, inputs)
            plan = Plan.of(grouping, articles.heads, len(model.topic_ids))
            # Untranslated passages would pass for a subject that their language covers more.
            cleans = _lacks_foreign_passages(output.manifest)
            tokenize = without_foreign_passages if cleans else tokenize_articles
            batches = (articles := tokenize(articles, model.tokenizer)).batches
        documents = sum(own["articles"] for own in articles.counts.values())
        with draft.timing("count"):
            if len(articles.counts) > 1:
                batches = with_versions(plan, batches, articles.heads, documents)
            tally = Tally.of(plan, batches, partial(_mixtures, runner.share(model)), shown)
        _check_counts(documents, tally.documents, without, inputs)

        found = findings(tally)
        names = [{"topic": topic, "label": label} for topic, label in labels.items()]
        rows = [as_row(tally, each) | names[each.topic] for each in found]
        cells = tally.pooled(*range(len(grouping.columns)))
        draft.write_table("trends", _table(grouping.columns, cells, labels))
        draft.write_table("findings", pa.Table.from_pylist(rows, schemas.FINDINGS))
        draft.write_table("topic_labels", presentation.label_table())
        date = factors = None
        if (place := grouping.date_place) is not None:
            date = grouping.columns[place]
            factors = standardising_factors(tally, place, found)
            draft.write_table("standardised", _table([date], tally.pooled(place), labels, factors))
        mix = _mix(tally)
        page = trends_page(tally, factors if mix["fixed"] else None, labels, found, rows, mix)
        (draft.folder / _PAGE).write(page)
        counts = {
            "documents": documents,
            "without_known_words": documents - tally.documents,
            "without_value": without,
            "cells": len(cells.codes),
            "findings": len(found),
            "read": {lang: dict(own) for lang, own in articles.counts.items()},
            **articles.notes,
        }
        return draft.finish(
            {
                "level": LEVEL,
                "counts": counts,
                "date": date,
                "mix": mix,
                "kinds": dict(Counter(row["kind"] for row in rows)),
                "findings": to_print(rows),
                "page": str(locate(spark, settings.output) / _PAGE),
            }
        )


def _lacks_foreign_passages(model: Manifest) -> bool:
    """Whether any were dropped from the model's corpus."""
    languages = model["corpus_counts"]["languages"].values()
    return any(own["dropped"].get("passages", {}).get("foreign") for own in languages)


def _mixtures(model: Shared[MixtureEncoder], lang: str, articles: pa.RecordBatch) -> np.ndarray:
    return encode_counts(model.value, lang, count_words(articles["words"]))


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


def _mix(tally: Tally) -> dict[str, Any]:
    """The columns whose mix is kept fixed, those of them that were not named, and the others."""
    plan = tally.plan
    columns = plan.grouping.all_columns
    fixed = [columns[place] for place in plan.fixed if len(tally.values[place]) > 1]
    if len(fixed) == 1 and plan.grouping.columns == tuple(fixed):
        fixed = []  # it is what is compared
    return {"fixed": fixed, "found": list(plan.grouping.further), "not_fixed": plan.left}


def _table(
    columns: Sequence[str],
    pooled: Pooled,
    labels: Mapping[int, str],
    factors: np.ndarray | None = None,
) -> pa.Table:
    """A row for each cell and topic. With `factors`, for each of the first cells that has some."""
    sums = pooled.sums
    figures = [sums.shares, *intervals(pooled.independent, typical_weights(sums), LEVEL)]
    if factors is not None:
        figures = [np.minimum(x[: len(factors)] * factors, 1) for x in figures]
    cell, topic = np.indices(figures[0].shape).reshape(2, -1)
    keys = [
        pa.array(own, pa.string()).take(codes[cell])
        for own, codes in zip(pooled.values, pooled.codes.T, strict=True)
    ]
    topics = [np.array(list(labels), np.int32)[topic], pa.array(labels.values()).take(topic)]
    documents = np.rint(sums.documents).astype(np.int64)[cell]
    rounded = [x.ravel().round(9) for x in figures]
    return pa.table([*keys, *topics, documents, *rounded], [*columns, *TREND_COLUMNS])
