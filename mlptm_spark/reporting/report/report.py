"""The `report` job: one HTML page, which needs no network, for exploring a model."""

from __future__ import annotations

import logging
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

import numpy as np

from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import open_topic_model
from mlptm_spark.model.model_folder import own_corpus
from mlptm_spark.model.presentation import STABLE, Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.pages.templates import filled_page
from mlptm_spark.reporting.report.corpus_facts import corpus_facts
from mlptm_spark.reporting.report.group_labels import labelled_tree
from mlptm_spark.reporting.report.report_words import report_words
from mlptm_spark.reporting.report.stored_facts import stored_facts
from mlptm_spark.reporting.report.topic_facts import CorpusFacts, topic_facts
from mlptm_spark.reporting.report.topic_map import TopicMap, topic_cosines, topic_map
from mlptm_spark.reporting.report.topic_tree import topic_tree
from mlptm_spark.settings.presenting import ReportSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.manifests import Manifest, manifest_header
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.storage.report_files import is_html_path, page_bytes, write_page

log = logging.getLogger(__name__)

_PAGE = "report.html"
_MAX_TOPICS = 10_000


def report(runner: Runner, settings: ReportSettings) -> Manifest:
    """Write the page, and return its manifest."""
    spark = runner.spark
    model, output = open_topic_model(spark, settings.model, "report")
    if len(model.alpha) > _MAX_TOPICS:
        raise InputError(
            f"{settings.model} has {len(model.alpha):,} topics, and a report shows at most "
            f"{_MAX_TOPICS:,}. Use topics or export, and in a pipeline file skip_report."
        )
    presentation = Presentation.of(model, output)
    with ThreadPoolExecutor(1) as beside:
        drawing = beside.submit(_arranged, model, presentation)
        facts = _read_corpus(runner, model, output, settings)
        too_common = output.manifest["corpus_counts"].get("too_common", {})
        words = report_words(model, presentation, settings.top, too_common)
    layout, tree = drawing.result()
    notes = []
    if facts is None:
        notes.append(
            "The model's corpus is gone or has changed, so there is no coherence and no example. "
            "Give it with --corpus."
        )
        log.warning("%s", notes[0])
    topics = topic_facts(model, presentation, output, facts, layout)
    examples = (x for topic in topics for own in topic["examples"].values() for x in own)
    passages = sum(any(example["passage"]) for example in examples)
    flagged = [topic["id"] for topic in topics if topic["flags"]]
    searchable = sum(len(own["words"]) for own in words.values())
    if searchable < len(model.vocabulary):
        notes.append(
            f"Search knows the commonest {searchable:,} of {len(model.vocabulary):,} words."
        )
    # The page parses these only when someone searches, so they are embedded apart.
    search = {lang: own.pop("search") for lang, own in words.items()}
    counts = {
        "topics": len(topics),
        "hidden": len(model.alpha) - len(topics),
        "flagged": len(flagged),
        "unstable": sum(flag["kind"] == "unstable" for x in topics for flag in x["flags"]),
        "searchable_words": searchable,
        "passages": passages,
    }
    data = {
        "top": settings.top,
        "notes": notes,
        "topics": topics,
        "tree": tree,
        "words": words,
        "shown": counts,
    }
    result = provenance(spark, settings) | {"counts": counts, "notes": notes}
    target = locate(spark, settings.output)
    manifest = manifest_header("report") | result
    folder = files(__package__) / "page"
    html = filled_page(folder, "page.html", data=_model_facts(output) | data, search=search)
    content = page_bytes(manifest, html)
    if is_html_path(settings.output):
        write_page(target, content, settings.overwrite)
        return manifest | {"page": str(target), "flagged": flagged}
    with job_output(spark, settings, "report") as draft:
        (draft.folder / _PAGE).write(content)
        return draft.finish(result | {"page": str(target / _PAGE), "flagged": flagged})


def _arranged(model: TopicModel, presentation: Presentation) -> tuple[TopicMap, list[Any]]:
    """The map and the tree of the topics that are shown."""
    shown = np.flatnonzero(presentation.is_shown)
    cosines = topic_cosines(model.counts[:, shown])
    ids = model.topic_ids[shown].tolist()
    root = topic_tree(cosines, ids, presentation.curation.parents)
    return topic_map(cosines), labelled_tree(root, model, presentation)


def _read_corpus(
    runner: Runner, model: TopicModel, output: Output, settings: ReportSettings
) -> CorpusFacts | None:
    """Facts from `--corpus`, the model's own corpus or the model, in this order."""
    corpus = own_corpus(runner.spark, output, settings.corpus)
    if corpus is None:
        if not output.has(schemas.STORED_FACTS):
            return None
        return stored_facts(
            output.table(schemas.STORED_FACTS), model.topic_ids, not settings.skip_passages
        )
    return corpus_facts(runner, model, output, corpus, not settings.skip_passages)


def _model_facts(output: Output) -> dict[str, Any]:
    """The parts of the model's manifest that the page shows."""
    manifest = output.manifest
    training = manifest.get("training")  # only a sampled model has one
    kept = ("kind", "languages", "counts", "written_at", "drift", "topic_choice")
    progress = ("history", "burn_in", "end", "stopped_by")
    prepared = {x: manifest["corpus_counts"][x] for x in ("groups", "links", "languages")}
    return {name: manifest.get(name) for name in kept} | {
        "corpus_counts": prepared,
        "runs": manifest.get("runs", {}).get("count"),
        "least_stable": STABLE,
        "training": training and {name: training[name] for name in progress},
    }


def summary(result: Manifest) -> str:
    counts = result["counts"]
    lines = [f"{counts['topics']:,} topics, {counts['flagged']:,} of them flagged"]
    if unstable := counts.get("unstable"):
        lines[0] += f": {unstable:,} that are not stable, and any whose languages disagree."
    else:
        lines[0] += " because their languages disagree."
    if passages := counts.get("passages"):
        lines.append(
            f"The page quotes {passages:,} passages of your documents. To pass it on without them, "
            "add --skip-passages."
        )
    return "\n".join([*lines, f"Open {result['page']}"])
