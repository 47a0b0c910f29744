"""CorrLDA (Cai et al. 2015, 2.1): the pivot side is LDA, and the others copy its topics.

A group without the pivot is sampled as BiLDA. Every flag is 0.
"""

from functools import partial

import numpy as np

from mlptm_spark.sampling.by_group import correspondence
from mlptm_spark.sampling.by_group.correspondence import Pivots
from mlptm_spark.sampling.reference import TokenContext
from mlptm_spark.sampling.samplers import bilda
from mlptm_spark.sampling.samplers.base import Sampler
from mlptm_spark.sampling.state import FLAG_TYPE, Layout, Priors


def conditional(token: TokenContext, priors: Priors) -> np.ndarray:
    pivot = np.flatnonzero((token.vocabularies == priors.pivot) & (token.lengths > 0))
    if not len(pivot):
        return bilda.conditional(token, priors)
    return np.asarray((token.in_side[pivot] + priors.alpha * (pivot == token.side)) * token.word)


def pivots(layout: Layout, priors: Priors) -> Pivots:
    """The pivot side has slot 0, and the sides that copy have slot 1, which no flag may name.

    In a group without the pivot all sides share slot 0, which is BiLDA.
    """
    is_pivot = (layout.side_vocabularies == priors.pivot) & (layout.lengths > 0)
    groups = layout.group_of_side
    copies = np.isin(groups, groups[is_pivot]) & ~is_pivot
    return Pivots(copies.astype(FLAG_TYPE), (~copies).astype(np.float32), uses_flag_counts=False)


SAMPLER = Sampler(partial(correspondence.sweep, pivots), conditional, pivots)
