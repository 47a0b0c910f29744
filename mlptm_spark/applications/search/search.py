"""The `search` job: rank documents of any languages for queries in any."""

from __future__ import annotations

import logging
from dataclasses import asdict
from functools import partial
from itertools import product

from mlptm_spark.applications.common.collection import Collection, read_collections
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.applications.common.summaries import counts_and_metrics, document_counts
from mlptm_spark.applications.search.index_folder import StoredIndex
from mlptm_spark.applications.search.index_writing import index_record, tidy_published, write_index
from mlptm_spark.applications.search.local_index import local_index
from mlptm_spark.applications.search.opening import stored_index, with_searchable
from mlptm_spark.applications.search.query_ranking import ranked_results
from mlptm_spark.applications.search.trec_run import Run
from mlptm_spark.engine.batches import counted, write_batches
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import Pair, read_qrels
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import SearchSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, job_output
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate, locate_for_reading

log = logging.getLogger(__name__)

_PRINTED_HITS = 10  # for --query, unless --top is given
_PRINTED_CHARACTERS = 70  # of a title


def search(runner: Runner, settings: SearchSettings) -> Manifest:
    """Index the documents unless given an index, answer any queries, and return the manifest.

    With `query` the result is just `hits`.
    """
    if not settings.index:
        return _index_and_search(runner, settings)
    is_local_query = runner.spark is None and settings.query is not None
    find = locate_for_reading if is_local_query else partial(locate, runner.spark)
    model = open_output(find(settings.model), "model") if settings.model else None
    lexicons = [open_output(find(path), "lexicon") for path in settings.lexicon]

    def use(output: Output) -> Manifest:
        index = stored_index(output, model, lexicons)
        if settings.query is not None:
            return _answer_one(index, settings.query, settings)
        if str(index.folder) == str(find(settings.destination)):
            raise InputError(f"--output {settings.output} would replace the index. Choose another.")
        if not index.records:
            raise InputError(
                f"{index.folder} has no documents. Add some with mlptm index --update."
            )
        index.model.require_languages(settings.queries, str(index.folder))
        qrels = read_qrels(runner.spark, settings.gold) if settings.gold else []
        with job_output(runner.spark, settings, "search") as draft:
            queries = _read_queries(runner, settings, runner.share(index.model))
            counts, metrics = _answer_all(runner, draft, index, queries, qrels, settings)
            sizes = index.documents_by_language()
            languages = {lang: {"documents": size} for lang, size in sizes.items()}
            documents = {"documents": sum(sizes.values()), "without_known_words": 0}
            counts = {"documents": documents | {"languages": languages}} | counts
            record = {"models": output.manifest["models"]}
            return draft.finish(record | {"counts": counts, "metrics": metrics})

    return with_searchable(find(settings.index), use)


def _index_and_search(runner: Runner, settings: SearchSettings) -> Manifest:
    spark = runner.spark
    model_set = ModelSet.open(spark, [str(settings.model)], [*settings.queries, *settings.input])
    model = runner.share(require_mixtures(model_set.models[0], "search"))
    qrels = read_qrels(spark, settings.gold) if settings.gold else []
    with job_output(spark, settings, "search") as draft:
        queries = _read_queries(runner, settings, model)
        with draft.timing("index"):
            options = ReadOptions.of(settings, for_searching=True)
            read = read_collections(runner, settings.input, model, options)
            pairs = product([x.lang for x in queries if settings.method == "auto"], read)
            lexicons = model_set.lexicons(settings.lexicon, pairs, narrow=False)
            index = write_index(runner, draft, model_set, lexicons, [*read.values()])
        counts, metrics = _answer_all(runner, draft, index, queries, qrels, settings)
        counts = {"documents": Collection.total_counts([*read.values()])} | counts
        manifest = draft.finish(index_record(index, draft) | {"counts": counts, "metrics": metrics})
    tidy_published(locate(spark, settings.destination))
    return manifest


def _read_queries(
    runner: Runner, settings: SearchSettings, model: Shared[MixtureEncoder]
) -> list[Collection]:
    if not settings.queries:
        return []
    options = ReadOptions.of(settings, queries=True, keeps_text=True)
    return [*read_collections(runner, settings.queries, model, options).values()]


def _answer_one(index: StoredIndex, query: str, settings: SearchSettings) -> Manifest:
    top = settings.top if "top" in settings.model_fields_set else _PRINTED_HITS
    if not (hits := local_index(index).search(query, settings.lang, top)):
        raise InputError("The query finds nothing. Try other words.")
    return {"hits": list(map(asdict, hits))}


def _answer_all(
    runner: Runner,
    draft: Draft,
    index: StoredIndex,
    queries: list[Collection],
    qrels: list[Pair],
    settings: SearchSettings,
) -> tuple[Manifest, dict[str, float]]:
    """Write `results` and `run.trec`, and return the counts and the metrics."""
    if not queries:
        return {}, {}
    with draft.timing("search"):
        results = ranked_results(runner, index, settings.method, queries, settings.top)
        write_batches(draft, "results", results, schemas.RESULTS)
    asked = Collection.total_counts(queries)
    if not (answered := counted(results, "rank")[1,]):
        raise InputError("No query has a word that the model or the documents know.")
    if unanswered := asked["documents"] - answered:
        log.warning("%s queries have no known word, and no results", f"{unanswered:,}")
    run = Run(results, queries, index, qrels)
    run.write(draft.folder / "run.trec", f"mlptm-{settings.method}")
    return {"queries": asked, "answered": answered}, run.metrics(settings.gold) if qrels else {}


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
