"""The Gibbs samplers, a file each, by the name of their kind of model."""

from mlptm_spark.sampling.samplers import bilda, corrlda, npsymcorrlda, switchlda, symcorrlda

SAMPLERS = {
    "bilda": bilda.SAMPLER,
    "mixlda": bilda.SAMPLER,  # on one vocabulary for all languages
    "tiedlda": bilda.SAMPLER,  # with the pseudo-counts of `ties`
    "switchlda": switchlda.SAMPLER,
    "corrlda": corrlda.SAMPLER,
    "symcorrlda": symcorrlda.SAMPLER,
    "npsymcorrlda": npsymcorrlda.SAMPLER,
}
