"""The `search` job: rank documents of any languages for queries in any."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from mlptm_spark.applications.index_folder import with_searchable
from mlptm_spark.applications.local_index import local_index
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.errors import InputError, NeedsSpark
from mlptm_spark.model.model_folder import require_made_with
from mlptm_spark.settings.applications import SearchSettings
from mlptm_spark.storage.arrow_locations import locate_for_reading
from mlptm_spark.storage.locations import Location, locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, open_output

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PRINTED_HITS = 10  # for --query, unless --top is given
_PRINTED_CHARACTERS = 70  # of a title


def search(spark: SparkSession | None, settings: SearchSettings) -> Manifest:
    """Index the documents unless given an index, answer any queries, and return the manifest.

    With `query` the result is just `hits`, and no session is needed.
    """
    is_local_query = spark is None and settings.query is not None
    find = locate_for_reading if is_local_query else partial(locate, spark)
    run = partial(_search, spark, settings, find)
    return with_searchable(find(settings.index), run) if settings.index else run(None)


def _search(
    spark: SparkSession | None,
    settings: SearchSettings,
    find: Callable[[str], Location],
    saved: Output | None,
) -> Manifest:
    model = open_output(find(settings.model), "model") if settings.model else None
    if saved and model:
        require_made_with(saved, [model.manifest["fingerprint"]])
    lexicons = [open_output(find(path), "lexicon") for path in settings.lexicon]
    if saved:
        _check_lexicons(saved, lexicons)
    if saved and settings.query is not None:
        top = settings.top if "top" in settings.model_fields_set else _PRINTED_HITS
        hits = local_index(saved, model, lexicons).search(settings.query, settings.lang, top)
        if not hits:
            raise InputError("The query finds nothing. Try other words.")
        return {"hits": list(map(asdict, hits))}
    if spark is None:
        raise NeedsSpark("Searching for a file of queries needs a SparkSession.")
    from mlptm_spark.applications.batch_search import search_in_batch  # it loads Spark

    return search_in_batch(spark, settings, saved)


def _check_lexicons(saved: Output, lexicons: list[Output]) -> None:
    own = [entry["fingerprint"] for entry in saved.manifest["inputs"]["lexicon"]]
    for lexicon in lexicons:
        require_made_with(lexicon, saved.manifest["models"])
        if saved.folder_kind == "index" and lexicon.manifest["fingerprint"] not in own:
            raise InputError(
                f"{saved.folder} holds its own translations, and {lexicon.folder} is not among "
                "them. Leave out --lexicon, or make the index again."
            )


def summary(result: Manifest) -> str:
    if "hits" in result:
        languages = " and ".join(dict.fromkeys(hit["query_lang"] for hit in result["hits"]))
        hits = (_described(rank, hit) for rank, hit in enumerate(result["hits"], 1))
        return "\n".join([*hits, f"The query was read as {languages}."])
    counts = dict(result["counts"])
    answered = {"queries answered": counts.pop("answered")} if "answered" in counts else {}
    return counts_and_metrics(document_counts(counts) | answered, result)


def _described(rank: int, hit: Manifest) -> str:
    title = (hit["title"] or "")[:_PRINTED_CHARACTERS]
    lines = [f"{rank:>2}. {hit['score']:6.2f}  {hit['lang']}:{hit['id']}  {title}".rstrip()]
    if words := hit["why"]["words"]:
        steps = ((each["query"], each["translation"], each["document"]) for each in words)
        routes = (" > ".join(dict.fromkeys(filter(None, own))) for own in steps)
        lines.append(f"{'':12}words: {', '.join(routes)}")
    for topic in hit["why"]["topics"]:
        lines.append(f"{'':12}topic {topic['topic']}: {topic['label']}")
    return "\n".join(lines)
