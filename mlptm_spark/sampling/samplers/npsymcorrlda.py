"""NPSymCorrLDA (Cai et al. 2015, 3.2): SymCorrLDA under a hierarchical Dirichlet process.

A sweep is SymCorrLDA's, with the prior `alpha * psi[k]`. The new topic is an empty column with the
prior `alpha * psi_rest`: no token can copy it, and it gives every word probability `1 / V`.
"""

from dataclasses import replace

from mlptm_spark.sampling.samplers import symcorrlda

SAMPLER = replace(symcorrlda.SAMPLER, learns_topics=True)
