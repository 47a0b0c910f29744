"""A trained model, and its folder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.errors import InputError
from mlptm_spark.jit.simd import padded
from mlptm_spark.model.cells import from_parts, in_parts
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.fold_in import MOST_STEPS, fold_in, fold_in_all, word_probabilities
from mlptm_spark.sampling.samplers import KINDS
from mlptm_spark.storage import schemas
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import COPY_AGAIN, Manifest
from mlptm_spark.storage.outputs import Draft, Output, find_output, open_output
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class TopicModel:
    """Arrays run over the topics in the order of `topic_ids`."""

    kind: str
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    topic_ids: np.ndarray
    counts: csr_array  # float64 (word indices, topics)
    alpha: np.ndarray
    beta: dict[str, float]

    @cached_property
    def tokens(self) -> np.ndarray:
        """How many training tokens each topic holds."""
        return np.asarray(self.counts.sum(axis=0))

    def require_languages(self, languages: Iterable[str], name: str) -> None:
        if missing := sorted(set(languages).difference(self.vocabulary.languages)):
            raise InputError(
                f"The model {name} has no language {', '.join(missing)}. "
                f"It was trained on {', '.join(self.vocabulary.languages)}."
            )

    def mixture(self, lang: str, tokens: np.ndarray) -> np.ndarray:
        """The topic weights of one document, from its word ids."""
        words, times = np.unique(tokens, return_counts=True)
        return fold_in(self._probabilities(lang, words), times, self.alpha, MOST_STEPS)

    def mixtures(self, lang: str, counts: csr_array, steps: int = MOST_STEPS) -> np.ndarray:
        """The same for a matrix of documents by word ids. An empty document's weights are 0."""
        counts, merged = counts.sorted_indices(), self._merged
        rows = self.rows.row_of_index[self.vocabulary.span(lang)][counts.indices]
        documents = (counts.data.astype(np.int64), rows, counts.indptr)
        cells = (merged.data, merged.indices, merged.indptr)
        return fold_in_all(documents, cells, self.beta[lang], self._scales[lang], self.alpha, steps)

    def word_probabilities(self, lang: str, words: np.ndarray) -> np.ndarray:
        """P(word | topic), with a row for each of these word ids."""
        return self._probabilities(lang, words)[:, : len(self.alpha)]

    def word_counts(self, lang: str, words: np.ndarray) -> csr_array:
        """The tokens of these word ids in each topic."""
        return self._merged[self.rows.row_of_index[self.vocabulary.span(lang)][words]]

    def log_likelihood(self, lang: str, tokens: np.ndarray, mixture: np.ndarray) -> float:
        """Of the tokens, given the mixture and their language."""
        words, times = np.unique(tokens, return_counts=True)
        chances = self.word_probabilities(lang, words) @ mixture
        return float(times @ np.log(chances / (self._language_shares[lang] @ mixture)))

    def top_words(self, lang: str, top: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each topic, the ids of its most frequent words and their shares of its tokens."""
        by_topic = self.counts[self.vocabulary.span(lang)].tocsc()
        lists = []
        for topic in range(len(self.alpha)):
            cells = slice(*by_topic.indptr[topic : topic + 2])
            words, counts = by_topic.indices[cells], by_topic.data[cells]
            best = np.lexsort((words, -counts))[:top]
            lists.append((words[best], counts[best] / counts.sum()))
        return lists

    def listing(self, top: int) -> list[dict[str, Any]]:
        """Each topic's id, share and top words, largest topic first."""
        best = {lang: self.top_words(lang, top) for lang in self.vocabulary.languages}
        words = {lang: self.vocabulary.of(lang) for lang in best}
        return [
            {
                "topic": int(self.topic_ids[k]),
                "share": round(float(self.tokens[k] / self.tokens.sum()), 6),
                "words": {lang: words[lang].take(best[lang][k][0]).to_pylist() for lang in best},
                "probabilities": {lang: best[lang][k][1].round(6).tolist() for lang in best},
            }
            for k in np.argsort(-self.tokens, kind="stable")
        ]

    def within(self, shared: Vocabulary) -> TopicModel:
        """The model with just these words, and their ids, in the languages that they cover."""
        own = self.vocabulary
        if own.numbers_like(shared):
            return self
        words = {x: (shared if x in shared.languages else own).of(x) for x in own.languages}
        indices = [own.span(x).start + np.asarray(pc.index_in(words[x], own.of(x))) for x in words]
        counts = self.counts[np.concatenate(indices)]
        return replace(self, vocabulary=Vocabulary.from_words(words), counts=counts)

    @cached_property
    def totals(self) -> np.ndarray:
        """The tokens in each vocabulary and topic."""
        return self.rows.totals(self._merged)[:, : len(self.alpha)]

    @cached_property
    def rows(self) -> WordRows:
        return WordRows.of(self.vocabulary, self.kind)

    @cached_property
    def _merged(self) -> csr_array:
        return self.rows.merge(self.counts)

    @cached_property
    def _scales(self) -> dict[str, np.ndarray]:
        """The reciprocal of P(word | topic)'s denominator, zero in the padding."""
        topics, scales = len(self.alpha), {}
        for lang, at in zip(
            self.vocabulary.languages, self.rows.vocabulary_of_language, strict=True
        ):
            scales[lang] = np.zeros(padded(topics), np.float32)
            scales[lang][:topics] = 1 / (self.totals[at] + self.rows.sizes[at] * self.beta[lang])
        return scales

    @cached_property
    def _language_shares(self) -> dict[str, np.ndarray]:
        """How much of each topic falls on a language's words: all of it, except in MixLDA."""
        shares = {}
        for lang, scales in self._scales.items():
            rows = self.rows.row_of_index[self.vocabulary.span(lang)]
            own = np.bincount(rows, minlength=self._merged.shape[0]).astype(float)
            mass = own @ self._merged + len(rows) * self.beta[lang]
            shares[lang] = mass * scales[: len(mass)]
        return shares

    def _probabilities(self, lang: str, words: np.ndarray) -> np.ndarray:
        rows, merged = self.rows.row_of_index[self.vocabulary.span(lang)][words], self._merged
        return word_probabilities(
            merged.data, merged.indices, merged.indptr, rows, self.beta[lang], self._scales[lang]
        )


def save_model(model: TopicModel, draft: Draft) -> Manifest:
    """Write `topic_words` and `topics`, and return the model's part of the manifest."""
    vocabulary = model.vocabulary
    for part, (rows, topics, counts) in enumerate(in_parts(model.counts)):
        languages = vocabulary.language_of_index[rows]
        columns = [
            pa.array(vocabulary.languages).take(languages),
            rows - vocabulary.starts[languages],
            vocabulary.words.take(rows),
            model.topic_ids[topics],
            counts,
        ]
        draft.write_table("topic_words", pa.table(columns, schema=schemas.TOPIC_WORDS), part)
    columns = [model.topic_ids, model.alpha, model.tokens]
    draft.write_table("topics", pa.table(columns, schema=schemas.TOPICS))
    record = {
        "kind": model.kind,
        "languages": list(vocabulary.languages),
        "beta": model.beta,
        "tokenizer": model.tokenizer.record(),
    }
    cells = model.counts
    reals = (np.ascontiguousarray(each, "<f8") for each in (cells.data, model.alpha))
    whole = (np.ascontiguousarray(x, "<i4") for x in (cells.indptr, cells.indices, model.topic_ids))
    numbers = (array.data for array in (*reals, *whole))
    return {
        **record,
        "topics": len(model.alpha),
        "fingerprint": fingerprint(record, vocabulary.words.to_pylist(), *numbers),
    }


def open_model(spark: SparkSession | None, path: str) -> tuple[TopicModel, Output]:
    output = open_output(locate(spark, path), "model")
    if (kind := output.manifest["kind"]) not in KINDS:
        raise InputError(
            f"{output.folder} is a {kind} model, which this release cannot read. "
            "Upgrade mlptm-spark."
        )
    if "file_digests" in output.manifest:
        return _read_model(output), output
    # An older manifest has no digests. Its tables show whether they belong together.
    with suppress(ValueError, IndexError):
        model = _read_model(output)
        if _totals_agree(model, output):
            return model, output
    raise InputError(f"{output.folder} is damaged: its tables do not agree. {COPY_AGAIN}")


def _totals_agree(model: TopicModel, output: Output) -> bool:
    """Whether the counts add up to each topic's tokens, and to each word's."""
    topics = output.table("topics").sort_by("topic")
    words = output.table("vocabulary").sort_by([("lang", "ascending"), ("word_id", "ascending")])
    return np.allclose(model.tokens, topics["tokens"], rtol=1e-9) and np.allclose(
        model.counts.sum(axis=1), words["count"]
    )


def _read_model(output: Output) -> TopicModel:
    manifest = output.manifest
    vocabulary = Vocabulary.from_table(output.table("vocabulary"), manifest["languages"])
    topics = output.table("topics").sort_by("topic")
    topic_ids = topics["topic"].to_numpy()
    parts = (
        (
            vocabulary.starts[vocabulary.language_numbers(part["lang"])]
            + part["word_id"].to_numpy(),
            np.searchsorted(topic_ids, part["topic"].to_numpy()),
            part["count"].to_numpy(),
        )
        for part in output.parts("topic_words", ["lang", "word_id", "topic", "count"])
    )
    return TopicModel(
        kind=manifest["kind"],
        tokenizer=Tokenizer.from_record(manifest["tokenizer"]).knowing(vocabulary.of),
        vocabulary=vocabulary,
        topic_ids=topic_ids,
        counts=from_parts(parts, (len(vocabulary), len(topic_ids))),
        alpha=np.array(topics["alpha"]),
        beta={lang: manifest["beta"][lang] for lang in vocabulary.languages},
    )


def training_corpus(spark: SparkSession | None, model: Output) -> Output | None:
    """Where it was, or beside the model if both were moved. None if it is gone or has changed."""
    (recorded,) = model.manifest["inputs"]["corpus"]
    for path in ((model.folder.parent / recorded["path"].rpartition("/")[2]).uri, recorded["path"]):
        found = find_output(locate(spark, path))
        if found and found.manifest.get("fingerprint") == recorded["fingerprint"]:
            return open_output(found.folder, "corpus")
    return None


def require_made_with(saved: Output, fingerprints: Sequence[str], whole: bool = False) -> None:
    """With one of these models, or with the `whole` list."""
    made_with = saved.manifest["models"]
    if made_with != list(fingerprints) and (whole or made_with[0] not in fingerprints):
        paths = ", ".join(entry["path"] for entry in saved.manifest["inputs"]["model"])
        raise InputError(
            f"{saved.folder} was made with another model ({paths}, as it was then). "
            f"Give that model, or run {saved.kind} again with this one."
        )
