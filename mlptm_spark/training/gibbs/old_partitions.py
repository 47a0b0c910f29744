"""How a run whose checkpoint has format 3 divided its groups, so that it resumes.

Each partition was a replica. A hash put the groups into buckets, and each bucket, from the largest,
went to the partition that had the fewest tokens so far.
"""

import heapq
from operator import add

import numpy as np
import pyarrow as pa

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.batches import hashes

_BUCKETS_PER_PARTITION = 32


def bucket_of(sides: pa.RecordBatch, buckets: int) -> np.ndarray:
    return np.asarray(hashes(sides, "group_id") % buckets)


def replicas_of_buckets(corpus: TrainingCorpus, partitions: int) -> np.ndarray:
    buckets = _BUCKETS_PER_PARTITION * partitions

    def sizes(sides: pa.RecordBatch) -> np.ndarray:
        return np.bincount(bucket_of(sides, buckets), sides["tokens"].value_lengths(), buckets)

    tokens = corpus.sides().map(sizes).reduce(add)
    loads = [(0, number) for number in range(partitions)]
    chosen = np.zeros(buckets, int)
    for number in np.argsort(-tokens, kind="stable").tolist():
        load, chosen[number] = loads[0]
        heapq.heapreplace(loads, (load + int(tokens[number]), int(chosen[number])))
    return chosen
