"""A kind of model that is not sampled and has no mixtures, for the tests of the plug."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mlptm_spark.engine.batches import rows_of
from mlptm_spark.kinds.base import Kind
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.model_folder import read_tokenizer_and_vocabulary


@dataclass(frozen=True)
class SvdEncoder(Encoder):
    directions: np.ndarray  # (word indices, topics)

    def encode(self, lang, counts):
        return counts @ self.directions[self.vocabulary.span(lang)]


class SvdKind(Kind):
    def train(self, corpus, settings, draft):
        groups = {}
        sides = (row for own in corpus.sides().collect() for row in rows_of(own, *own.column_names))
        for group_id, lang, tokens in sorted(sides):
            counts = groups.setdefault(group_id, np.zeros(len(corpus.vocabulary)))
            np.add.at(counts, corpus.vocabulary.span(lang).start + np.array(tokens), 1)
        directions = np.linalg.svd(list(groups.values()), full_matrices=False)[2][: settings.topics]
        draft.write_table("directions", pa.table({"direction": directions.T.tolist()}))
        return {"first_topic": settings.first_new_topic}

    def open(self, model):
        directions = np.array(model.table("directions")["direction"].to_pylist())
        return SvdEncoder(
            self.name,
            *read_tokenizer_and_vocabulary(model),
            model.manifest["first_topic"] + np.arange(directions.shape[1]),
            directions,
        )
