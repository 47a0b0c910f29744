"""The `evaluate` job."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from math import exp
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.withholding import TEST
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.coherence import coherences
from mlptm_spark.evaluation.counterparts import counterpart_ranks
from mlptm_spark.evaluation.held_out import (
    Documents,
    corpus_documents,
    count_held_out,
    read_documents,
)
from mlptm_spark.evaluation.paired_scores import Paired, comparisons, per_token
from mlptm_spark.evaluation.perplexity import completion_scores, withheld_token_scores
from mlptm_spark.model.topic_model import TopicModel, open_model
from mlptm_spark.model.vocabulary import shared_words
from mlptm_spark.settings.modelling import EvaluateSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import Cache
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, replacing
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_METRICS = ("perplexity", "token_log_likelihood", "mrr", "coherence")


def evaluate(spark: SparkSession, settings: EvaluateSettings) -> Manifest:
    """Return each model's figures under `models`, and their tests under `comparisons`."""
    models, outputs = zip(*(open_model(spark, path) for path in settings.model), strict=True)
    for model, output in zip(models, outputs, strict=True):
        model.require_languages(settings.input, str(output.folder))
    origin = provenance(spark, settings)
    folder = settings.output and locate(spark, settings.output)
    with (
        replacing(folder, "evaluate", settings.overwrite) if folder else nullcontext() as draft,
        Cache() as cache,
    ):
        log.info("Evaluating %s", ", ".join(str(output.folder) for output in outputs))
        documents = read_documents(spark, settings, outputs[0], cache)
        evaluation = _Evaluation(documents, models, outputs, cache)
        evaluation.note_other_rules()
        evaluation.score_withheld_groups(settings.max_pairs)
        evaluation.score_withheld_tokens()
        by_topic = list(evaluation.score_coherence())
        result = {**origin, "models": evaluation.results, "comparisons": evaluation.comparisons}
        if draft is None:
            return result
        for name, rows, schema in (
            ("metrics", list(_metric_rows(evaluation.results)), schemas.METRICS),
            ("coherence", by_topic, schemas.COHERENCE),
            ("comparisons", evaluation.comparisons, schemas.COMPARISONS),
        ):
            draft.write_table(name, pa.Table.from_pylist(rows, schema))
        return draft.finish(result)


def withheld_figures(spark: SparkSession, paths: Sequence[str], corpus: Output) -> list[Manifest]:
    """Just each model's perplexity and MRR on a corpus's withheld groups, in shared languages."""
    models, outputs = zip(*(open_model(spark, path) for path in paths), strict=True)
    whole = corpus_documents(spark, corpus)
    languages = [x for x in whole.languages if all(x in m.vocabulary.languages for m in models)]
    withheld = whole.frame.where((F.col("split") == TEST) & F.col("lang").isin(languages))
    with Cache() as cache:
        evaluation = _Evaluation(Documents(withheld, languages, corpus), models, outputs, cache)
        evaluation.score_withheld_groups(EvaluateSettings.default("max_pairs"))
        return evaluation.results


class _Evaluation:
    """Held-out figures are taken over the words that every model knows."""

    def __init__(
        self,
        documents: Documents,
        models: Sequence[TopicModel],
        outputs: Sequence[Output],
        cache: Cache,
    ) -> None:
        _check_comparable(documents, models, outputs)
        self._documents, self._models, self._outputs = documents, models, outputs
        self._spark, self._cache = documents.frame.sparkSession, cache
        self._shared = shared_words([model.vocabulary for model in models], documents.languages)
        self._encoded = documents.encoded(self._shared, cache)
        knowing = "every model" if len(models) > 1 else str(outputs[0].folder)
        self._counts = count_held_out(self._encoded, knowing)
        self.comparisons: list[dict[str, Any]] = []
        self.results: list[dict[str, Any]] = [
            {"model": str(output.folder), "kind": model.kind, "topics": len(model.alpha)}
            | {"held_out": self._counts, "pairs": {}, "notes": []}
            | {metric: {} for metric in _METRICS}
            for model, output in zip(models, outputs, strict=True)
        ]

    def score_withheld_groups(self, most_pairs: int) -> None:
        if not any(found["documents"] for found in self._counts.values()):
            self._note(
                "No group was withheld, so there is no perplexity or MRR of new documents. "
                if self._has_test_tokens
                else "Nothing was withheld, so there is no held-out perplexity or MRR. ",
                "Prepare with --test-fraction, or give test documents with --input.",
            )
            return
        narrowed = [model.within(self._shared) for model in self._models]
        if any(new is not old for new, old in zip(narrowed, self._models, strict=True)):
            self._note(
                "The vocabularies differ: perplexity and MRR are taken over the ",
                f"{len(self._shared):,} words that every model knows.",
            )
        models = self._cache.share(self._spark, narrowed)
        held_out = self._encoded.where(F.col("split") == TEST)
        likelihoods = per_token(
            self._cache.keep(completion_scores(held_out, models)), len(narrowed)
        )
        self._record("perplexity", likelihoods, self.results)
        ranks = counterpart_ranks(held_out, models, most_pairs)
        self._record("mrr", ranks, self.results)
        if not ranks.means:
            self._note("No MRR: it needs two or more aligned test documents.")
        for result, output in zip(self.results, self._outputs, strict=True):
            result["perplexity"] = {key: exp(-mean) for key, mean in result["perplexity"].items()}
            result["pairs"] = {key: len(found) for key, found in ranks.by_document.items()}
            trained = output.frame(self._spark, "doc_topics", schemas.GROUP_TOPICS)
            if seen := trained.join(held_out, "group_id", "semi").count():
                result["notes"].append(
                    f"{seen:,} test groups have the id of a training group of {output.folder}. "
                    "If they are the same documents, its figures are not held out."
                )

    def score_withheld_tokens(self) -> None:
        corpus = self._documents.corpus
        if corpus is None or not self._has_test_tokens:
            return
        results, outputs = [], []
        for result, output in zip(self.results, self._outputs, strict=True):
            if (
                output.manifest["inputs"]["corpus"][0]["fingerprint"]
                == corpus.manifest["fingerprint"]
            ):
                results.append(result)
                outputs.append(output)
            else:
                result["notes"].append(
                    f"{output.folder} was not trained on {corpus.folder}, so it has no score for "
                    "the tokens withheld there."
                )
        if outputs:
            scores = self._cache.keep(withheld_token_scores(self._spark, outputs))
            self._record("token_log_likelihood", per_token(scores, len(outputs)), results)

    def score_coherence(self) -> Iterator[dict[str, Any]]:
        """Of each model's own top words. Yields the rows of the `coherence` table."""
        for model, result in zip(self._models, self.results, strict=True):
            with Cache() as cache:
                found = coherences(self._in_own_ids(model, cache), model, list(self._counts))
            for languages, values in found.items():
                scored = ~np.isnan(values)
                if scored.any():
                    result["coherence"][languages] = float(values[scored].mean())
                for topic, npmi in zip(model.topic_ids[scored], values[scored], strict=True):
                    row = (result["model"], int(topic), languages, float(npmi))
                    yield dict(zip(schemas.COHERENCE.names, row, strict=True))

    @property
    def _has_test_tokens(self) -> bool:
        corpus = self._documents.corpus
        return corpus is not None and corpus.manifest["settings"]["test_tokens"] > 0

    def _in_own_ids(self, model: TopicModel, cache: Cache) -> DataFrame:
        if model.vocabulary.numbers_like(self._shared):
            return self._encoded
        return self._documents.encoded(model.vocabulary, cache)

    def _record(self, metric: str, paired: Paired, results: list[dict[str, Any]]) -> None:
        for number, result in enumerate(results):
            result[metric] = {key: float(means[number]) for key, means in paired.means.items()}
        self.comparisons += comparisons(metric, paired, [result["model"] for result in results])

    def note_other_rules(self) -> None:
        """All models are scored on one reading of the text, so that their figures compare."""
        reader = self._documents.corpus or self._outputs[0]
        rules = reader.manifest["tokenizer"]["rules"]
        for model, output in zip(self._models, self._outputs, strict=True):
            if model.tokenizer.rules != rules and model.tokenizer.kind == "auto":
                self._note(
                    f"The text was read by tokenizer rules {rules}, as for {reader.folder}, ",
                    f"and {output.folder} has rules {model.tokenizer.rules}.",
                )

    def _note(self, *parts: str) -> None:
        for result in self.results:
            result["notes"].append("".join(parts))


def _check_comparable(
    documents: Documents, models: Sequence[TopicModel], outputs: Sequence[Output]
) -> None:
    reader = documents.corpus or outputs[0]
    for model, output in zip(models, outputs, strict=True):
        model.require_languages(documents.languages, str(output.folder))
        other, own = Tokenizer.from_record(reader.manifest["tokenizer"]), model.tokenizer
        if (other.kind, bool(other.stemmed)) != (own.kind, bool(own.stemmed)):
            stems = "and" if own.stemmed else "and without"
            remedy = "Prepare it so, or give the texts with --input"
            raise InputError(
                f"{reader.folder} was not prepared with --tokenizer {own.kind} {stems} --stem, as "
                f"the corpus of {output.folder} was. "
                f"{remedy if len(models) == 1 else 'Evaluate each model alone'}."
            )


def _metric_rows(results: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for result in results:
        for metric in _METRICS:
            for languages, value in result[metric].items():
                row = (result["model"], metric, languages, value)
                yield dict(zip(schemas.METRICS.names, row, strict=True))
