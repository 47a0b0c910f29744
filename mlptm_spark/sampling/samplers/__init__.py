"""The kinds of model, a file each."""

from mlptm_spark.sampling.samplers import (
    bilda,
    corrlda,
    mixlda,
    npsymcorrlda,
    switchlda,
    symcorrlda,
)

KINDS = {
    "bilda": bilda.KIND,
    "mixlda": mixlda.KIND,
    "switchlda": switchlda.KIND,
    "corrlda": corrlda.KIND,
    "symcorrlda": symcorrlda.KIND,
    "npsymcorrlda": npsymcorrlda.KIND,
}
