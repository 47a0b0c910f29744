"""The `report` job."""

from __future__ import annotations

import logging
import re
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from mlptm_spark.errors import InputError, NeedsSpark
from mlptm_spark.kinds import open_topic_model
from mlptm_spark.model.model_folder import training_corpus
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.topic_facts import CorpusFacts, topic_facts
from mlptm_spark.reporting.word_lists import word_lists
from mlptm_spark.settings.presenting import ReportSettings
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest, heading
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.pages import embedded, is_page, page_bytes, write_page
from mlptm_spark.storage.provenance import provenance

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

_PAGE = "report.html"
_MOST_TOPICS = 10_000


def report(spark: SparkSession | None, settings: ReportSettings) -> Manifest:
    """Write the page, and return its manifest. Only reading the corpus needs a session."""
    model, output = open_topic_model(spark, settings.model, "report")
    if len(model.alpha) > _MOST_TOPICS:
        raise InputError(
            f"{settings.model} has {len(model.alpha):,} topics, and a report shows at most "
            f"{_MOST_TOPICS:,}. Use topics or export, and in a pipeline file skip_report."
        )
    read = _read_corpus(spark, settings, model, output)
    notes = []
    if read is None:
        notes.append(
            "The model's corpus is gone or has changed, so there is no coherence and no top "
            "articles. Give it with --corpus."
        )
        log.warning("%s", notes[0])
    topics = topic_facts(model, output, read)
    words = word_lists(model, settings.top)
    flagged = [topic["id"] for topic in topics if topic["flags"]]
    searchable = sum(len(own["words"]) for own in words.values())
    if searchable < len(model.vocabulary):
        notes.append(
            f"Search knows the commonest {searchable:,} of {len(model.vocabulary):,} words."
        )
    homes = {lang: own.pop("homes") for lang, own in words.items()}
    data = {**_about(output), "top": settings.top, "notes": notes, "topics": topics, "words": words}
    result = provenance(spark, settings) | {
        "counts": {"topics": len(topics), "flagged": len(flagged), "searchable_words": searchable},
        "notes": notes,
    }
    target = locate(spark, settings.output)
    manifest = heading("report") | result
    content = page_bytes(manifest, _html(data=data, homes=homes))
    if is_page(settings.output):
        write_page(target, content, settings.overwrite)
        return manifest | {"page": str(target), "flagged": flagged}
    with job_output(spark, settings, "report") as draft:
        (draft.folder / _PAGE).write(content)
        return draft.finish(result | {"page": str(target / _PAGE), "flagged": flagged})


def _read_corpus(
    spark: SparkSession | None, settings: ReportSettings, model: TopicModel, output: Output
) -> CorpusFacts | None:
    if settings.corpus:
        corpus: Output | None = open_output(locate(spark, settings.corpus), "corpus")
    else:
        corpus = training_corpus(spark, output)
    if corpus is None:
        return None
    if corpus.manifest["fingerprint"] != output.manifest["inputs"]["corpus"][0]["fingerprint"]:
        raise InputError(
            f"{settings.model} was not trained on {settings.corpus}. "
            "Give its own corpus, or leave --corpus out."
        )
    if spark is None:
        raise NeedsSpark(f"Reading {corpus.folder} for the report needs a SparkSession.")
    from mlptm_spark.reporting.corpus_facts import corpus_facts  # it loads Spark

    return corpus_facts(spark, model, output, corpus)


def _about(output: Output) -> dict[str, Any]:
    manifest = output.manifest
    training = manifest.get("training")  # only a sampled model has one
    kept = ("kind", "languages", "counts", "written_at", "drift")
    course = ("history", "burn_in", "end", "stopped_by")
    prepared = {x: manifest["corpus_counts"][x] for x in ("groups", "links", "languages")}
    return {name: manifest.get(name) for name in kept} | {
        "corpus_counts": prepared,
        "training": training and {name: training[name] for name in course},
    }


def _html(**values: object) -> str:
    own = files("mlptm_spark.reporting") / "page"
    bokeh = files("bokeh") / "server" / "static" / "js"  # it starts in a fifth of plotly's time

    def part(mark: re.Match[str]) -> str:
        if mark[1] in values:
            return embedded(values[mark[1]])
        return ((bokeh if mark[1].startswith("bokeh") else own) / mark[1]).read_text("utf-8")

    return re.sub(r"\{\{ (\S+) \}\}", part, (own / "page.html").read_text("utf-8"))


def summary(result: Manifest) -> str:
    line = "{topics:,} topics, {flagged:,} of them flagged because their languages disagree."
    return f"{line.format(**result['counts'])}\nOpen {result['page']}"
