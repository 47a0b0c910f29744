"""The `infer` job: the topic mixture of each new document."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.infer.spreadsheet import require_room, write_spreadsheet
from mlptm_spark.engine.batches import Batches, only, write_batches
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import open_model
from mlptm_spark.model.encoder import Encoder, MixtureEncoder, require_mixtures
from mlptm_spark.model.mixtures import shown_topics
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.readers.articles import Articles, read_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import as_entries
from mlptm_spark.settings.modelling import InferSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output, written_locally
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.terminal_tables import aligned_columns, as_label
from mlptm_spark.vectors.sparse_vectors import row_chunks

log = logging.getLogger(__name__)

_SPREADSHEET = "documents.csv"


def infer(runner: Runner, settings: InferSettings) -> Manifest:
    """Write each document's mixture, and return the manifest."""
    spark = runner.spark
    model, output = open_model(spark, settings.model)
    presentation = Presentation.of(model, output)
    model.require_languages(settings.input, settings.model)
    if settings.csv:
        require_mixtures(model, "--csv")
    with job_output(spark, settings, "infer") as draft:
        with draft.timing("read"):
            options = ReadOptions.of(settings, keeps_cells=settings.csv)
            articles = read_articles(runner, settings.input, model.tokenizer, options)
        if settings.csv:
            require_room(articles)
        with draft.timing("infer"):
            shared = runner.share(model)
            encode = partial(_encode, shared, presentation.is_shown, settings.mixture_mass)
            mixtures = articles.batches.flat_map(encode).keep()
            languages = _language_counts(mixtures, articles, as_entries(settings.input))
            write_batches(draft, "doc_topics", mixtures, _schema(model))
        draft.write_table("topic_labels", presentation.label_table())
        counts = {"languages": languages, **articles.notes}
        if settings.csv:
            labels = dict(zip(model.topic_ids.tolist(), presentation.main_labels, strict=True))
            with written_locally(draft.folder / _SPREADSHEET) as file:
                counts[_SPREADSHEET] = write_spreadsheet(articles, mixtures, labels, file)
        return draft.finish({"mixture_mass": settings.mixture_mass, "counts": counts})


def _schema(model: Encoder) -> pa.Schema:
    gives_mixtures = isinstance(model, MixtureEncoder)
    return schemas.DOCUMENT_TOPICS if gives_mixtures else schemas.DOCUMENT_VECTORS


def _encode(
    shared: Shared[Encoder], is_shown: np.ndarray, mass: float, batch: pa.RecordBatch
) -> Iterator[pa.RecordBatch]:
    """Rows of `doc_topics`. The prior would pass for an answer, so an unknown text gets none."""
    model = shared.value
    for lang in batch["lang"].unique().to_pylist():
        own = only(batch, lang=lang)
        for documents in (own[chunk] for chunk in row_chunks(len(own), len(model.topic_ids))):
            counts = model.vocabulary.counts(lang, documents["words"])
            known = counts.sum(axis=1)
            vectors = model.encode(lang, counts)
            if isinstance(model, MixtureEncoder):
                starts, columns, weights = shown_topics(model, vectors, known, is_shown, mass)
                cells = [model.topic_ids[columns], weights]
            else:
                starts = np.r_[0, np.cumsum(known > 0)].astype(np.int32) * vectors.shape[1]
                cells = [vectors[known > 0].ravel()]
            lists = (pa.ListArray.from_arrays(starts, x) for x in cells)
            names = documents.select(["lang", "id", "title"]).columns
            row = [*names, *lists, known, np.asarray(documents["length"]) - known]
            yield pa.record_batch(row, _schema(model).names).cast(_schema(model))


def _language_counts(mixtures: Batches, articles: Articles, inputs: list[str]) -> Manifest:
    """Each language's counts for the manifest. Warns of documents with no known word."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[str, list[str]] = defaultdict(list)
    for lang, counts, unknown in mixtures.flat_map(_counts).collect():
        totals[lang].update(counts)
        examples[lang] += unknown
    if not any(own["known_tokens"] for own in totals.values()):
        raise InputError(
            f"{', '.join(inputs)}: none of the {sum(x['documents'] for x in totals.values()):,} "
            "documents has a word that the model knows. Check the language and the text column."
        )
    for lang, own in sorted(totals.items()):
        if without := own["without_known_words"]:
            log.warning(
                "%s of %s %s documents, such as %r, have no word that the model knows: "
                "their topics and weights are empty",
                *(f"{without:,}", f"{own['documents']:,}", lang, min(examples[lang])),
            )
    return {lang: {"read": dict(articles.counts[lang]), **totals[lang]} for lang in sorted(totals)}


def _counts(mixtures: pa.RecordBatch) -> Iterator[tuple[str, dict[str, int], list[str]]]:
    """Each language's, and the first id of a document with no known word."""
    for lang in mixtures["lang"].unique().to_pylist():
        own = only(mixtures, lang=lang)
        unknown = only(own, known_tokens=0)["id"].to_pylist()
        counts = {"documents": len(own), "without_known_words": len(unknown)}
        counts |= {name: pc.sum(own[name]).as_py() for name in ("known_tokens", "unknown_tokens")}
        yield lang, counts, sorted(unknown)[:1]


def summary(result: Manifest) -> str:
    languages = result["counts"]["languages"]
    names = ("documents", "without_known_words", "known_tokens", "unknown_tokens")
    rows = [[as_label(name), *(f"{each[name]:,}" for each in languages.values())] for name in names]
    table = aligned_columns([["", *languages], *rows])
    if not (sheet := result["counts"].get(_SPREADSHEET)):
        return table
    cut = f" {sheet['shortened_cells']:,} cells were too long, and are cut short."
    return f"{table}\n{_SPREADSHEET} has {sheet['rows']:,} rows." + cut * bool(
        sheet["shortened_cells"]
    )
