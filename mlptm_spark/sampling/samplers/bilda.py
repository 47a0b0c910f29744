"""BiLDA (Vulić et al. 2015, equations 4 and 5): a group's sides share one mixture."""

import numpy as np

from mlptm_spark.sampling.by_group import shared_mixture
from mlptm_spark.sampling.by_word.word_sweeps import sweep_by_words
from mlptm_spark.sampling.reference import TokenContext
from mlptm_spark.sampling.samplers.base import Sampler
from mlptm_spark.sampling.state import Priors


def conditional(token: TokenContext, priors: Priors) -> np.ndarray:
    in_group = token.in_side.sum(axis=0) + (priors.own_side_weight - 1) * token.in_side[token.side]
    return np.array([(in_group + priors.alpha) * token.word])


SAMPLER = Sampler(shared_mixture.sweep, conditional, by_words=sweep_by_words)
