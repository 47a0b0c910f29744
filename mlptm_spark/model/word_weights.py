"""The table `word_weights`: a number for every word and topic, where counts do not suffice."""

import numpy as np
import pyarrow as pa

from mlptm_spark.model.matrix_parts import PART_CELLS
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.provenance import fingerprint


def write_word_weights(weights: np.ndarray, vocabulary: Vocabulary, draft: Draft) -> str:
    """From (word indices, topics). Returns a digest."""
    weights = np.ascontiguousarray(weights, "<f4")
    step = max(1, 4 * PART_CELLS // weights.shape[1])
    for part, first in enumerate(range(0, len(weights), step)):
        own = weights[first : first + step]
        columns = [
            *vocabulary.columns_of(first + np.arange(len(own))),
            pa.ListArray.from_arrays(np.arange(len(own) + 1) * own.shape[1], own.ravel()),
        ]
        draft.write_table("word_weights", pa.table(columns, schema=schemas.WORD_WEIGHTS), part)
    return fingerprint(weights.data)


def read_word_weights(output: Output) -> np.ndarray:
    parts = (part["weights"].combine_chunks() for part in output.parts("word_weights", ["weights"]))
    return np.concatenate([np.asarray(part.flatten()).reshape(len(part), -1) for part in parts])
