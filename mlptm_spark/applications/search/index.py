"""The `index` job: store documents of any of a model's languages, for searching."""

from itertools import product

from mlptm_spark.applications.common.collection import read_collections
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.applications.search.index_updates import update_index
from mlptm_spark.applications.search.index_writing import (
    index_record,
    tidy_published,
    write_index,
)
from mlptm_spark.engine.runner import Runner
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import IndexSettings
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.paths import locate
from mlptm_spark.text.terminal_tables import aligned_columns, as_label


def index(runner: Runner, settings: IndexSettings) -> Manifest:
    """Write a new index or update one, and return its manifest."""
    spark = runner.spark
    if settings.update:
        return update_index(runner, settings)
    model_set = ModelSet.open(spark, [str(settings.model)], settings.input)
    encoder = require_mixtures(model_set.models[0], "index")
    lexicons = model_set.lexicons(settings.lexicon, product(model_set.languages, repeat=2))
    with job_output(spark, settings, "index") as draft:
        with draft.timing("read"):
            options = ReadOptions.of(settings, for_searching=True)
            read = read_collections(runner, settings.input, runner.share(encoder), options)
        with draft.timing("write"):
            stored = write_index(runner, draft, model_set, lexicons, [*read.values()])
        counts = {
            "documents": stored.documents_by_language(),
            "read": {lang: each.counts for lang, each in read.items()},
        }
        manifest = draft.finish(index_record(stored, draft) | {"counts": counts})
    tidy_published(locate(spark, settings.destination))
    return manifest


def summary(result: Manifest) -> str:
    changes = result.get("last_update", {}).get("counts", {})
    rows = [[as_label(name), f"{count:,}"] for name, count in changes.items()]
    documents = result["counts"]["documents"]
    rows += [[f"{lang} documents", f"{count:,}"] for lang, count in documents.items()]
    return aligned_columns([*rows, ["in the index", f"{sum(documents.values()):,}"]])
