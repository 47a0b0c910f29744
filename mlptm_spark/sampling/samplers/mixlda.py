"""MixLDA (Vulić et al. 2015, 2.3.6): LDA on the joined sides, which is BiLDA on one vocabulary."""

from dataclasses import replace

from mlptm_spark.sampling.samplers import bilda

KIND = replace(bilda.KIND, one_vocabulary=True)
