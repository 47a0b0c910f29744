"""Partitioning the groups so that all partitions have about equally many tokens.

Groups fall into buckets by a hash of their id. Each bucket, from the largest, goes to the partition
that has the fewest tokens so far. So the driver handles a few numbers for each partition, however
many groups there are.
"""

import heapq

import numpy as np
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

_BUCKETS_PER_PARTITION = 32
_KEYS_PER_PARTITION = 40  # candidates; the chance that a partition gets no key is e^-40


def balanced_partition_key(sides: DataFrame, partitions: int) -> Column:
    """A column such that `sides.repartition(partitions, column)` is balanced by tokens."""
    if partitions == 1:
        return F.col("group_id")
    buckets = _BUCKETS_PER_PARTITION * partitions
    bucket = F.pmod(F.xxhash64("group_id"), F.lit(buckets)).cast("int")
    tokens = np.zeros(buckets, np.int64)
    for number, size in sides.groupBy(bucket).agg(F.sum(F.size("tokens"))).collect():
        tokens[number] = size
    keys = keys_of_partitions(sides.sparkSession, partitions)[assign_buckets(tokens, partitions)]
    # As text, since a literal array would take a call to the JVM for each element.
    return F.split(F.lit(",".join(map(str, keys))), ",").cast("array<int>")[bucket]


def assign_buckets(sizes: np.ndarray, partitions: int) -> np.ndarray:
    """Each bucket's partition, given each bucket's number of tokens."""
    loads = [(0, number) for number in range(partitions)]
    chosen = np.zeros(len(sizes), int)
    for bucket in np.argsort(-sizes, kind="stable").tolist():
        load, chosen[bucket] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[bucket]), int(chosen[bucket])))
    return chosen


def keys_of_partitions(spark: SparkSession, partitions: int) -> np.ndarray:
    """For each partition, the least integer that Spark's own hash sends there."""
    keys = spark.range(_KEYS_PER_PARTITION * partitions, numPartitions=1)
    key = F.col("id").cast("int")
    least = keys.groupBy(F.pmod(F.hash(key), F.lit(partitions))).agg(F.min(key))
    return np.array([key for _, key in sorted(least.collect())])
