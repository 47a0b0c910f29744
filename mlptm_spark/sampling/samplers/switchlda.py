"""SwitchLDA (Newman et al. 2006): BiLDA in which a topic also draws its tokens' language."""

from functools import partial

import numpy as np

from mlptm_spark.sampling.by_group import shared_mixture
from mlptm_spark.sampling.by_word.word_sweeps import sweep_by_words
from mlptm_spark.sampling.reference import TokenContext
from mlptm_spark.sampling.samplers import bilda
from mlptm_spark.sampling.samplers.base import Sampler
from mlptm_spark.sampling.state import Priors


def conditional(token: TokenContext, priors: Priors) -> np.ndarray:
    by_language = token.totals + priors.eta
    language = by_language[token.vocabularies[token.side]] / by_language.sum(axis=0)
    return np.asarray(bilda.conditional(token, priors) * language)


SAMPLER = Sampler(
    partial(shared_mixture.sweep, switch=True),
    conditional,
    draws_languages=True,
    by_words=partial(sweep_by_words, switch=True),
)
