"""A `TopicModel` as the tables `topic_words` and `topics` of its folder."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa

from mlptm_spark.errors import InputError
from mlptm_spark.model.matrix_parts import from_parts, in_parts
from mlptm_spark.model.model_folder import read_tokenizer_and_vocabulary
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.sampling.fold_in import MAX_STEPS
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import COPY_AGAIN, Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.provenance import fingerprint


def topics_table(
    ids: np.ndarray,
    alpha: np.ndarray,
    tokens: np.ndarray,
    stability: Mapping[int, float],
    parents: Mapping[int, int],
) -> pa.Table:
    """The last two are by id, for the topics that have one."""
    optional = ([own.get(topic) for topic in ids.tolist()] for own in (stability, parents))
    return pa.table([ids, alpha, tokens, *optional], schema=schemas.TOPICS)


def write_topic_model(
    model: TopicModel,
    draft: Draft,
    stability: Mapping[int, float] | None = None,
    parents: Mapping[int, int] | None = None,
) -> Manifest:
    """Write `topic_words` and `topics`, and return the model's part of the manifest."""
    vocabulary = model.vocabulary
    for part, (rows, topics, counts) in enumerate(in_parts(model.counts)):
        columns = [*vocabulary.columns_of(rows), model.topic_ids[topics], counts]
        draft.write_table("topic_words", pa.table(columns, schema=schemas.TOPIC_WORDS), part)
    sizes = (model.topic_ids, model.alpha, model.tokens_by_topic)
    draft.write_table("topics", topics_table(*sizes, stability or {}, parents or {}))
    record = {
        "kind": model.kind,
        "languages": list(vocabulary.languages),
        "beta": model.beta,
        "tokenizer": model.tokenizer.record(),
    }
    cells = model.counts
    floats = (np.ascontiguousarray(each, "<f8") for each in (cells.data, model.alpha))
    ints = (np.ascontiguousarray(x, "<i4") for x in (cells.indptr, cells.indices, model.topic_ids))
    numbers = (array.data for array in (*floats, *ints))
    return {
        **record,
        "topics": len(model.alpha),
        "fingerprint": fingerprint(record, vocabulary.words.to_pylist(), *numbers),
    }


def read_stability(output: Output) -> dict[int, float]:
    """By topic id. A model of one run has none, nor has a topic that was merged or split."""
    rows = output.table("topics").to_pylist() if "runs" in output.manifest else []
    return {row["topic"]: row["stability"] for row in rows if row["stability"] is not None}


def read_topic_model(output: Output, one_vocabulary: bool = False) -> TopicModel:
    if output.manifest["file_digests"]:
        return _read_model(output, one_vocabulary)
    # Without digests, only the tables show whether they belong together.
    with suppress(ValueError, IndexError):
        model = _read_model(output, one_vocabulary)
        if _totals_agree(model, output):
            return model
    raise InputError(f"{output.folder} is damaged: its tables do not agree. {COPY_AGAIN}")


def _totals_agree(model: TopicModel, output: Output) -> bool:
    """Whether the counts add up to each topic's tokens, and to each word's."""
    topics = output.table("topics").sort_by("topic")
    words = output.table("vocabulary").sort_by([("lang", "ascending"), ("word_id", "ascending")])
    topics_agree = np.allclose(model.tokens_by_topic, topics["tokens"], rtol=1e-9)
    return topics_agree and np.allclose(model.counts.sum(axis=1), words["count"])


def _read_model(output: Output, one_vocabulary: bool) -> TopicModel:
    manifest = output.manifest
    tokenizer, vocabulary = read_tokenizer_and_vocabulary(output)
    topics = output.table("topics").sort_by("topic")
    topic_ids = topics["topic"].to_numpy()
    parts = (
        (
            vocabulary.starts[vocabulary.language_indices(part["lang"])]
            + part["word_id"].to_numpy(),
            np.searchsorted(topic_ids, part["topic"].to_numpy()),
            part["count"].to_numpy(),
        )
        for part in output.parts("topic_words", ["lang", "word_id", "topic", "count"])
    )
    return TopicModel(
        kind=manifest["kind"],
        tokenizer=tokenizer,
        vocabulary=vocabulary,
        topic_ids=topic_ids,
        counts=from_parts(parts, (len(vocabulary), len(topic_ids))),
        alpha=np.array(topics["alpha"]),
        beta={lang: manifest["beta"][lang] for lang in vocabulary.languages},
        one_vocabulary=one_vocabulary,
        inference_steps=manifest.get("inference_steps", MAX_STEPS),
    )
