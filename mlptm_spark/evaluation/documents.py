"""The documents on which models are evaluated: a corpus's, or those of `--input`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.alignment import align, require_java_for_links
from mlptm_spark.corpus.withholding import TEST
from mlptm_spark.engine.batches import Batches, batch_of_rows, read_batches, summed, with_columns
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.model.model_folder import find_corpus, read_tokenizer_and_vocabulary
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.readers.articles import read_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import AUTO
from mlptm_spark.settings.modelling import EvaluateSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate

# `length` includes the words that the vocabulary lacks.
_ENCODED = pa.schema(
    [
        *((name, pa.string()) for name in ("lang", "id", "group_id", "split")),
        ("length", pa.int32()),
        ("line_lengths", pa.list_(pa.int32())),
        ("tokens", pa.list_(pa.int32())),
    ]
)


@dataclass(frozen=True)
class EvaluationDocuments:
    """Training and test documents. Coherence uses both; the other metrics use the test ones."""

    # The columns of `_ENCODED`. From a corpus, `tokens` has that corpus's word ids; from --input,
    # `words` takes its place.
    batches: Batches
    languages: Sequence[str]
    corpus: Output | None = None

    def encoded(self, vocabulary: Vocabulary) -> Batches:
        """The documents in this vocabulary's word ids. Words that it lacks are dropped.

        If a corpus has other word ids, its tokens are first turned back into strings.
        """
        runner = self.batches.runner
        corpus_vocabulary = None
        if self.corpus:
            own = Vocabulary.from_table(self.corpus.table("vocabulary"), self.languages)
            if vocabulary.has_same_ids(own):
                return self.batches
            corpus_vocabulary = runner.share(own)
        encode = partial(_encode, corpus_vocabulary, runner.share(vocabulary))
        return self.batches.map(encode).keep()


def read_documents(
    runner: Runner, settings: EvaluateSettings, model_output: Output
) -> EvaluationDocuments:
    """The documents of --input, tokenized as this model's training text was, or else a corpus's."""
    if not settings.input:
        return corpus_documents(runner, _corpus(runner.spark, settings, model_output))
    tokenizer, _ = read_tokenizer_and_vocabulary(model_output)
    if len(settings.input) > 1 or AUTO in settings.input:
        require_java_for_links(runner, settings.links)
    articles = read_articles(runner, settings.input, tokenizer, ReadOptions.of(settings))
    members = align(articles, settings.align, settings.links).members
    return EvaluationDocuments(articles.batches.zip(members).map(_as_tests), list(articles.counts))


def _as_tests(both: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
    articles, members = both  # their rows are in the same order
    alone = pc.binary_join_element_wise("alone", articles["lang"], articles["id"], ":")
    groups = pc.coalesce(members["group_id"], alone)
    return with_columns(articles, group_id=groups, split=pa.repeat(TEST, len(articles)))


def corpus_documents(runner: Runner, corpus: Output) -> EvaluationDocuments:
    names = (name for name in _ENCODED.names if name != "length")
    rows = read_batches(runner, corpus, "documents", schemas.DOCUMENTS, *names)
    batches = rows.map(lambda batch: with_columns(batch, length=batch["tokens"].value_lengths()))
    return EvaluationDocuments(batches, corpus.manifest["languages"], corpus)


def count_held_out(encoded: Batches, model_name: str) -> dict[str, dict[str, int]]:
    """Each language's test documents, and their known and unknown tokens.

    Fails if a language has no known word at all. `model_name` is for that message.
    """

    names = ("documents", "tokens", "unknown_tokens")

    def sums(batch: pa.RecordBatch) -> list[dict[str, Any]]:
        known = np.asarray(batch["tokens"].value_lengths())
        is_test = np.asarray(pc.equal(batch["split"], TEST), np.int64)
        counts = (is_test, is_test * known, is_test * (np.asarray(batch["length"]) - known))
        rows = pa.record_batch([batch["lang"], known, *counts], ["lang", "known", *names])
        return list(summed(rows, ["lang"], "known", *names).to_pylist())

    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in encoded.flat_map(sums).collect():
        totals[row.pop("lang")].update(row)
    if unknown := sorted(lang for lang, own in totals.items() if not own["known"]):
        raise InputError(
            f"None of the {', '.join(unknown)} documents has a word that {model_name} knows. "
            "Check the language and the text column."
        )
    return {lang: {name: totals[lang][name] for name in names} for lang in sorted(totals)}


def _corpus(spark: Session, settings: EvaluateSettings, model_output: Output) -> Output:
    """That of --corpus, or else the one that the model was trained on."""
    if settings.corpus:
        return open_output(locate(spark, settings.corpus), "corpus")
    if (found := find_corpus(spark, model_output)) is None:
        (recorded,) = model_output.manifest["inputs"]["corpus"]
        raise InputError(
            f"The corpus of {model_output.folder} ({recorded['path']}) is gone, or has changed. "
            "Give --corpus or --input."
        )
    return found


def _encode(
    old: Shared[Vocabulary] | None, new: Shared[Vocabulary], batch: pa.RecordBatch
) -> pa.RecordBatch:
    if not len(batch):
        return batch_of_rows([], _ENCODED)
    words = old.value.to_texts(batch["lang"], batch["tokens"]) if old else batch["words"]
    tokens, lines = new.value.to_word_ids_in_lines(batch["lang"], words, batch["line_lengths"])
    return with_columns(batch, line_lengths=lines, tokens=tokens).select(_ENCODED.names)
