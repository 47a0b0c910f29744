"""The `topics` job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mlptm_spark.model.topic_model import TopicModel, open_model
from mlptm_spark.settings.modelling import TopicsSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Manifest, replacing
from mlptm_spark.storage.provenance import provenance

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def topics(spark: SparkSession | None, settings: TopicsSettings) -> Manifest:
    """Return each topic's top words under `topics`, largest topic first.

    Local paths need no session.
    """
    model, _ = open_model(spark, settings.model)
    listing = _listing(model, settings.top)
    result = {**provenance(spark, settings), "topics": listing}
    if settings.output is None:
        return result
    rows = [
        {"topic": topic["topic"], "lang": lang, "rank": rank, "word": word, "probability": chance}
        for topic in listing
        for lang, words in topic["words"].items()
        for rank, (word, chance) in enumerate(
            zip(words, topic["probabilities"][lang], strict=True), 1
        )
    ]
    with replacing(locate(spark, settings.output), "topics", settings.overwrite) as draft:
        draft.write_table("top_words", pa.Table.from_pylist(rows, schemas.TOP_WORDS))
        return draft.finish(result)


def _listing(model: TopicModel, top: int) -> list[dict[str, Any]]:
    vocabulary = model.vocabulary
    best = {lang: model.top_words(lang, top) for lang in vocabulary.languages}
    words = {lang: vocabulary.of(lang) for lang in best}
    return [
        {
            "topic": int(model.topic_ids[k]),
            "share": round(float(model.tokens[k] / model.tokens.sum()), 6),
            "words": {lang: words[lang].take(best[lang][k][0]).to_pylist() for lang in best},
            "probabilities": {lang: best[lang][k][1].round(6).tolist() for lang in best},
        }
        for k in np.argsort(-model.tokens, kind="stable")
    ]
