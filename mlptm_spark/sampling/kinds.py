"""The kinds of model, and what sets each apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlptm_spark.sampling import bilda
from mlptm_spark.sampling.state import Counts, Layout, Priors


@dataclass(frozen=True)
class Kind:
    sweep: Callable[[Layout, np.ndarray, Counts, Priors, int], None]
    one_vocabulary: bool  # whether equal strings are one word, whatever their language


KINDS = {
    "bilda": Kind(bilda.sweep, one_vocabulary=False),
    # LDA on the joined sides is BiLDA with a single vocabulary.
    "mixlda": Kind(bilda.sweep, one_vocabulary=True),
}
