"""A word's translations: from lexicons, or else from the model's topics."""

import logging
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.storage.outputs import Output

log = logging.getLogger(__name__)

Lexicons = dict[tuple[str, str], pa.Table]  # by source and target language

_COLUMNS = ["source_word", "target_word", "score"]


def read_lexicons(outputs: Iterable[Output]) -> Lexicons:
    forward = {}
    backward = {}
    for saved in outputs:
        if "directions" in saved.manifest:  # each is one part
            for part in filter(len, saved.parts("lexicon")):
                direction = (part["source_lang"][0].as_py(), part["target_lang"][0].as_py())
                forward[direction] = part.select(_COLUMNS)
            continue
        source, target = saved.manifest["languages"]
        forward[source, target] = saved.table("lexicon").select(_COLUMNS)
        weighted = saved.table("translations").filter(pc.field("source_lang") == target)
        reverse = weighted.select([*_COLUMNS[:2], "weight"])
        backward[target, source] = reverse.rename_columns(_COLUMNS)
    # A lexicon made for a direction beats the reversal of one made for the other.
    return backward | forward


def by_lexicon(pairs: pa.Table, word: str, top: int) -> list[tuple[str, float]]:
    found = pairs.filter(pc.field("source_word") == word).sort_by([("score", "descending")])
    return [(row["target_word"], row["score"]) for row in found[:top].to_pylist()]


def by_topics(
    encoder: Encoder, word_id: int, source: str, target: str, top: int
) -> list[tuple[str, float]]:
    from mlptm_spark.applications.lexicon.word_measures import topic_tiles, word_id_blocks

    model = require_mixtures(encoder, "translate without a lexicon")
    log.warning(
        "no lexicon for %s and %s: only topics link them, which is much less accurate. "
        "Make one with mlptm lexicon --corpus, and give it to load.",
        *(source, target),
    )
    asked = (source, np.array([word_id]))
    words = model.vocabulary.words_of(target)
    scores = np.concatenate(
        [
            next(topic_tiles(model, "ti+cue", None, top, asked, (target, ids)))[0]
            for ids in word_id_blocks(model, np.arange(len(words)))
        ]
    )
    best = np.argsort(-scores, kind="stable")[:top]
    return list(zip(words.take(best).to_pylist(), scores[best].tolist(), strict=True))
