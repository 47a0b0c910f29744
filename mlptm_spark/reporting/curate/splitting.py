"""Splitting a topic: a small model is trained on its tokens, and divides its counts."""

import csv
import logging
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array

from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import topic_model_at
from mlptm_spark.model.dictionary_table import FOUND, pairs_between
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.curate.topic_corpus import topic_sides, weights_of, write_corpus
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate
from mlptm_spark.training.settings import TrainSettings
from mlptm_spark.training.train import train

log = logging.getLogger(__name__)

_LEAST_GROUPS = 2  # for each part
_LEAST_TOKENS = 20


class Split(NamedTuple):
    """How a topic is divided. Each row of shares adds up to 1, and the largest part is first."""

    ids: list[int]  # of the parts
    shares: np.ndarray  # (parts,): of its tokens
    word_shares: csr_array  # (word indices, parts); a word that was not drawn has an empty row
    group_ids: pa.Array
    group_shares: np.ndarray  # (groups, parts)

    def counts(self, whole: np.ndarray) -> csr_array:
        """(word indices, parts), from the topic's counts (word indices,)."""
        others = whole * (np.diff(self.word_shares.indptr) == 0)
        by_size = csr_array(others[:, None]) @ csr_array(self.shares[None])
        return csr_array(diags_array(whole) @ self.word_shares + by_size)

    def weights(self, group_ids: pa.ChunkedArray, whole: np.ndarray) -> csr_array:
        """(groups, parts), from the topic's weights (groups,)."""
        rows = np.asarray(pc.index_in(group_ids, self.group_ids).fill_null(-1))
        shares = np.where(rows[:, None] < 0, self.shares, self.group_shares[rows])
        return csr_array(whole[:, None] * shares)


def split_topic(
    model: TopicModel, output: Output, corpus: Output, members: Sequence[int], ids: list[int]
) -> Split:
    """`members` are the topic, and those that are merged into it. `ids` are for its parts."""
    log.info("Splitting topic %s into %s", members[0], len(ids))
    sides = topic_sides(model, output, corpus, np.isin(model.topic_ids, members))
    groups = len(sides["group_id"].unique())
    tokens = len(pc.list_flatten(sides["tokens"]))
    if groups < _LEAST_GROUPS * len(ids) or tokens < _LEAST_TOKENS * len(ids):
        raise InputError(
            f"Topic {members[0]} has {tokens:,} tokens in {groups:,} groups, too few to split "
            f"into {len(ids):,}."
        )
    with TemporaryDirectory() as work, LocalRunner() as runner:
        folder = locate(None, work)
        words = write_corpus(sides, model, corpus, folder / "corpus")
        settings = TrainSettings(
            **_linking(model, output, words, Path(work)),
            corpus=(folder / "corpus").uri,
            output=(folder / "model").uri,
            topics=len(ids),
            partitions=1,  # so that every machine gives the same parts
            mixture_mass=1,
        )
        train(runner, settings)
        parts, trained = topic_model_at(folder / "model", "A split")
        mixtures = trained.table("doc_topics")
    order = np.argsort(-parts.topic_shares, kind="stable")
    counts = parts.counts[:, order]
    cells = (1 / counts.sum(axis=1), (words, np.arange(len(words))))
    word_shares = csr_array(cells, shape=(len(model.vocabulary), len(words))) @ counts
    group_shares = weights_of(mixtures, parts.topic_ids).toarray()[:, order]
    group_ids = mixtures["group_id"].combine_chunks()
    return Split(ids, parts.topic_shares[order], word_shares, group_ids, group_shares)


def _linking(model: TopicModel, output: Output, words: np.ndarray, work: Path) -> dict[str, Any]:
    """Settings by which the parts' languages are linked as the model's were."""
    langs, _, spelled = model.vocabulary.columns_of(words)
    known = {x: spelled.filter(pc.equal(langs, x)) for x in langs.unique().to_pylist()}
    files: list[str] = []
    for source, target in combinations(known, 2):
        pairs = pairs_between(output, source, target).filter(
            (pc.field("origin") != FOUND)
            & pc.field("source_word").isin(known[source])
            & pc.field("target_word").isin(known[target])
        )
        if len(pairs):
            file = work / f"{len(files)}.tsv"
            rows = zip(*(pairs[x].to_pylist() for x in ("source_word", "target_word")), strict=True)
            with file.open("w", encoding="utf-8", newline="") as lines:
                csv.writer(lines, delimiter="\t").writerows([(source, target), *rows])
            files.append(f"{source}-{target}={file}")
    return (
        {"dictionary": files} if files else {"kind": "mixlda" if model.one_vocabulary else "bilda"}
    )
