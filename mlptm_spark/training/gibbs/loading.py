"""Reading the corpus into a block for each replica.

A hash of a group's id gives its replica, and says whether it belongs to a sample.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.engine.batches import as_batch, key_numbers
from mlptm_spark.engine.runner import Dataset, Runner, Shared
from mlptm_spark.sampling.thinning import evenly_spaced
from mlptm_spark.storage import schemas
from mlptm_spark.training.corpus_sample import id_hashes
from mlptm_spark.training.gibbs.blocks import SIDES, TokenBlock, make_block
from mlptm_spark.training.gibbs.old_partitions import bucket_of, replicas_of_buckets
from mlptm_spark.training.gibbs.requests import RunConfig
from mlptm_spark.training.planning.schedule import Scope

_TOKENS_PER_PLACE = 30_000_000


def load_blocks(
    runner: Runner,
    corpus: TrainingCorpus,
    config: Shared[RunConfig],
    scope: Scope,
    stack: ExitStack,
    column: str = "tokens",
) -> Dataset[TokenBlock]:
    """`column` is the corpus's column of word ids. The blocks are not yet thinned."""
    schema = pa.schema(map(schemas.DOCUMENTS.field, ("group_id", "split", "lang", column)))
    by_bucket = replicas_of_buckets(corpus, scope.partitions) if scope.by_buckets else None
    choose = partial(_sides, corpus.vocabulary.languages, scope, column, by_bucket)
    sides = runner.read(corpus.output, "documents", schema).map(choose)
    if scope.lone_share is not None:  # only a group's sides together show that it has several
        places = max(runner.slots, corpus.size.tokens // _TOKENS_PER_PLACE)
        gathered = sides.send(partial(_by_hash, places), places, stack)
        sides = gathered.flat_map(partial(_with_share_of_lone, scope))
    return sides.send(_by_replica, scope.replicas, stack).map(partial(_block, config, scope))


def _sides(
    languages: tuple[str, ...],
    scope: Scope,
    column: str,
    by_bucket: np.ndarray | None,
    documents: pa.Table,
) -> pa.Table:
    """The `SIDES` that the scope may have, each with its group's `hash` and its `replica`."""
    hashes = id_hashes(documents["group_id"])
    share = max(scope.share, scope.lone_share or 0)
    chosen = np.asarray(pc.equal(documents["split"], TRAIN)) & (hashes < share * 2**32)
    language = pc.index_in(documents["lang"], pa.array(languages))
    sides = pa.table([documents["group_id"], language, documents[column]], schema=SIDES)
    replicas = hashes % scope.partitions % scope.replicas
    if by_bucket is not None:
        replicas = by_bucket[bucket_of(as_batch(documents), len(by_bucket))]
    sides = sides.append_column("hash", [hashes]).append_column("replica", [replicas])
    sides = sides if chosen.all() else sides.filter(chosen)
    if scope.max_length is None:
        return sides
    tokens = _shortened(sides["tokens"].combine_chunks(), scope.max_length)
    return sides.set_column(SIDES.get_field_index("tokens"), "tokens", tokens)


def _with_share_of_lone(scope: Scope, received: tuple[int, list[pa.Table]]) -> Iterator[pa.Table]:
    if tables := received[1]:
        groups = key_numbers(as_batch(pa.concat_tables(tables).select(["group_id"])), "group_id")
        shares = np.where(np.bincount(groups)[groups] > 1, scope.share, scope.lone_share or 0)
        ends = np.cumsum([len(table) for table in tables])
        for table, own in zip(tables, np.split(shares, ends[:-1]), strict=True):
            yield table.filter(table["hash"].to_numpy() < own * 2**32)


def _shortened(tokens: pa.ListArray, max_length: int) -> pa.ListArray:
    starts = np.asarray(tokens.offsets, np.int64)
    kept_starts = np.r_[0, np.cumsum(np.minimum(np.diff(starts), max_length))]
    kept = tokens.values.take(evenly_spaced(starts, kept_starts))
    return pa.ListArray.from_arrays(kept_starts.astype(np.int32), kept)


def _by_hash(places: int, sides: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    return _routed(sides, sides["hash"].to_numpy() % places)


def _by_replica(sides: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    return _routed(sides.select(SIDES.names), sides["replica"].to_numpy())


def _routed(sides: pa.Table, places: np.ndarray) -> Iterator[tuple[int, pa.Table]]:
    for place in np.unique(places).tolist():
        own = places == place
        yield place, sides if own.all() else sides.filter(own)


def _block(
    shared: Shared[RunConfig], scope: Scope, received: tuple[int, list[pa.Table]]
) -> TokenBlock:
    config = shared.value
    number, tables = received
    sides = pa.concat_tables([SIDES.empty_table(), *tables])
    partitions = scope.partitions_of(number)
    block = make_block(number, sides, config.language_starts, config.word_rows, partitions)
    pa.default_memory_pool().release_unused()  # a worker lives on, and would keep gigabytes
    return block
