"""SymCorrLDA (Cai et al. 2015, equations 5 to 7): each token's flag names a side as its pivot.

A token whose pivot is its own side draws from that side's mixture. Any other copies the topic of
one of its pivot's own tokens. As published, the conditional is approximate: it ignores that moving
an own token changes the likelihood of its copies.
"""

from functools import partial

import numpy as np

from mlptm_spark.sampling.by_group import correspondence
from mlptm_spark.sampling.by_group.correspondence import Pivots
from mlptm_spark.sampling.reference import TokenContext
from mlptm_spark.sampling.samplers.base import Sampler
from mlptm_spark.sampling.state import FLAG_TYPE, Layout, Priors


def conditional(token: TokenContext, priors: Priors) -> np.ndarray:
    flags = token.lengths if priors.flags_by_length else token.flags + priors.sigma
    mixtures = token.own.astype(float)
    mixtures[token.side] += priors.alpha
    for mixture in mixtures:
        mixture /= mixture.sum() or 1
    return np.asarray(flags[:, None] * mixtures * token.word)


def pivots(layout: Layout, priors: Priors) -> Pivots:
    """Each side has its own slot: its position in its group."""
    slots = np.arange(len(layout.lengths)) - layout.group_starts[layout.group_of_side]
    prior = layout.lengths if priors.flags_by_length else np.full(len(slots), priors.sigma)
    return Pivots(slots.astype(FLAG_TYPE), prior.astype(np.float32), not priors.flags_by_length)


SAMPLER = Sampler(partial(correspondence.sweep, pivots), conditional, pivots, symmetric=True)
