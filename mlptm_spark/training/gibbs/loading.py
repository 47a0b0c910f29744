"""Reading the corpus into a block for each replica.

A hash of a group's id gives its replica, and says whether it belongs to the pilot.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.engine.batches import as_batch
from mlptm_spark.engine.runner import Dataset, Runner, Shared
from mlptm_spark.sampling.thinning import evenly_spaced
from mlptm_spark.storage import schemas
from mlptm_spark.training.corpus_sample import id_hashes
from mlptm_spark.training.gibbs.blocks import SIDES, TokenBlock, make_block
from mlptm_spark.training.gibbs.old_partitions import bucket_of, replicas_of_buckets
from mlptm_spark.training.gibbs.requests import RunConfig
from mlptm_spark.training.planning.schedule import Division, Schedule


def load_blocks(
    runner: Runner,
    corpus: TrainingCorpus,
    config: Shared[RunConfig],
    schedule: Schedule,
    division: Division,
    scope: ExitStack,
    column: str = "tokens",
) -> Dataset[TokenBlock]:
    """`column` is the corpus's column of word ids."""
    schema = pa.schema(map(schemas.DOCUMENTS.field, ("group_id", "split", "lang", column)))
    by_bucket = None if schedule.replicas else replicas_of_buckets(corpus, schedule.partitions)
    divide = partial(_sides, corpus.vocabulary.languages, division, column, by_bucket)
    sides = runner.read(corpus.output, "documents", schema).map(divide)
    received = sides.send(_by_replica, division.replicas, scope)
    return received.map(partial(_block, config, division))


def _sides(
    languages: tuple[str, ...],
    division: Division,
    column: str,
    by_bucket: np.ndarray | None,
    documents: pa.Table,
) -> pa.Table:
    """The division's `SIDES`, each with its `replica`."""
    hashes = id_hashes(documents["group_id"])
    chosen = np.asarray(pc.equal(documents["split"], TRAIN)) & (hashes < division.share * 2**32)
    language = pc.index_in(documents["lang"], pa.array(languages))
    sides = pa.table([documents["group_id"], language, documents[column]], schema=SIDES)
    replicas = hashes % division.partitions % division.replicas
    if by_bucket is not None:
        replicas = by_bucket[bucket_of(as_batch(documents), len(by_bucket))]
    sides = sides.append_column("replica", pa.array(replicas))
    sides = sides if chosen.all() else sides.filter(chosen)
    if division.max_length is None:
        return sides
    tokens = _shortened(sides["tokens"].combine_chunks(), division.max_length)
    return sides.set_column(SIDES.get_field_index("tokens"), "tokens", tokens)


def _shortened(tokens: pa.ListArray, max_length: int) -> pa.ListArray:
    starts = np.asarray(tokens.offsets, np.int64)
    kept_starts = np.r_[0, np.cumsum(np.minimum(np.diff(starts), max_length))]
    kept = tokens.values.take(evenly_spaced(starts, kept_starts))
    return pa.ListArray.from_arrays(kept_starts.astype(np.int32), kept)


def _by_replica(sides: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    replicas = sides["replica"].to_numpy()
    for replica in np.unique(replicas).tolist():
        yield replica, sides.select(SIDES.names).take(np.flatnonzero(replicas == replica))


def _block(
    shared: Shared[RunConfig], division: Division, received: tuple[int, list[pa.Table]]
) -> TokenBlock:
    config = shared.value
    number, tables = received
    sides = pa.concat_tables([SIDES.empty_table(), *tables])
    partitions = division.partitions_of(number)
    block = make_block(number, sides, config.language_starts, config.word_rows, partitions)
    pa.default_memory_pool().release_unused()  # a worker lives on, and would keep gigabytes
    return block
