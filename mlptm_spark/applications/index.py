"""The `index` job: store documents of any of a model's languages, for searching."""

from itertools import product

from pyspark.sql import SparkSession

from mlptm_spark.applications.collection import read_collections
from mlptm_spark.applications.index_updates import documents_by_language, update_index
from mlptm_spark.applications.index_writing import (
    complete_cache,
    copy_model,
    delete_leftovers,
    document_frame,
    subfolder_name,
    token_counts,
    write_segments,
)
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.segment_merging import segment_count
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.model.lexicon_folder import pivots_of, read_translations
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import IndexSettings
from mlptm_spark.similarity.collection_words import words_table
from mlptm_spark.storage import schemas
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import JobScope
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.text.terminal_tables import aligned_columns, as_label


def index(spark: SparkSession, settings: IndexSettings) -> Manifest:
    """Write a new index or update one, and return its manifest."""
    if settings.update:
        return update_index(spark, settings)
    model_set = ModelSet.open(spark, [str(settings.model)], settings.input)
    encoder = require_mixtures(model_set.models[0], "index")
    lexicons = model_set.lexicons(settings.lexicon, product(model_set.languages, repeat=2))
    with job_output(spark, settings, "index") as draft, JobScope(on_disk=True) as scope:
        copy_model(model_set.outputs[0], draft)
        draft.write_table("translations", read_translations(lexicons))
        model = scope.broadcast(spark, encoder)
        with draft.timing("read"):
            options = ReadOptions.of(settings, for_searching=True)
            read = read_collections(spark, settings.input, model, scope, options)
            tokens = {lang: token_counts(each.blocks.values()) for lang, each in read.items()}
        subfolder = subfolder_name(1)
        segments = []
        with draft.timing("write"):
            for lang, each in read.items():
                count = segment_count(each.counts["documents"], int(tokens[lang].total))
                segments += write_segments(
                    draft, subfolder, lang, document_frame(model, each), count
                )
            draft.write_table(f"words/{subfolder}", words_table(tokens))
            draft.write_table(f"removed/{subfolder}", schemas.INDEX_REMOVED.empty_table())
        counts = {lang: each.counts for lang, each in read.items()}
        manifest = draft.finish(
            {
                "models": model_set.fingerprints,
                "fingerprint": draft.provenance_fingerprint,
                "languages": list(model_set.languages),
                "pivots": pivots_of(lexicons),
                "generation": 1,
                "segments": segments,
                "counts": {"documents": documents_by_language(segments), "read": counts},
            }
        )
    folder = locate(spark, settings.destination)
    with claimed(folder):
        stored = open_output(folder, "index")
        complete_cache(spark, folder, stored.manifest["segments"], encoder.topic_ids)
        delete_leftovers(stored)
    return manifest


def summary(result: Manifest) -> str:
    changes = result.get("last_update", {}).get("counts", {})
    rows = [[as_label(name), f"{count:,}"] for name, count in changes.items()]
    documents = result["counts"]["documents"]
    rows += [[f"{lang} documents", f"{count:,}"] for lang, count in documents.items()]
    return aligned_columns([*rows, ["in the index", f"{sum(documents.values()):,}"]])
