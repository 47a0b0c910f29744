"""How runs whose checkpoints have the formats 1 to 3 divided their groups, so that they resume.

Each partition was a replica. Format 1 went by Spark's hash of the group's id. Formats 2 and 3 put
the groups into buckets by another hash, and gave each bucket, from the largest, to the partition
that had the fewest tokens so far.
"""

import heapq

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.training.blocks import SIDES
from mlptm_spark.training.runners.base import Dataset
from mlptm_spark.training.runners.on_spark import SparkRunner
from mlptm_spark.training.schedule import Schedule

_BUCKETS_PER_PARTITION = 32


def sides_as_before(
    runner: SparkRunner, corpus: TrainingCorpus, schedule: Schedule, column: str
) -> Dataset[pa.Table]:
    """The sides, each with its `replica`."""
    replica = F.pmod(F.hash("group_id"), F.lit(schedule.partitions))
    if schedule.balanced:
        replica = _balanced(corpus.sides(), schedule.partitions)
    sides = corpus.sides(column).withColumn("replica", replica)
    return runner.read_frame(sides, SIDES.append(pa.field("replica", pa.int32())))


def _balanced(sides: DataFrame, partitions: int) -> Column:
    buckets = _BUCKETS_PER_PARTITION * partitions
    bucket = F.pmod(F.xxhash64("group_id"), F.lit(buckets)).cast("int")
    tokens = np.zeros(buckets, np.int64)
    for number, size in sides.groupBy(bucket).agg(F.sum(F.size("tokens"))).collect():
        tokens[number] = size
    loads = [(0, number) for number in range(partitions)]
    chosen = np.zeros(buckets, int)
    for number in np.argsort(-tokens, kind="stable").tolist():
        load, chosen[number] = loads[0]
        heapq.heapreplace(loads, (load + int(tokens[number]), int(chosen[number])))
    # As text, since a literal array would take a call to the JVM for each element.
    return F.split(F.lit(",".join(map(str, chosen))), ",").cast("array<int>")[bucket]
