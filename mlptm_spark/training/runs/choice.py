"""Choosing among several numbers of topics. docs/training.md gives the reasons for the rule."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import exp, log
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.engine.batches import Batches
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.coherence import coherences
from mlptm_spark.evaluation.perplexity import completion_score
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.training.corpus_sample import id_hashes
from mlptm_spark.training.gibbs.setup import Setup
from mlptm_spark.training.runs.consensus import Pool
from mlptm_spark.training.runs.single_run import SingleRun

_COHERENCE_WEIGHT = 1.0
_STABILITY_WEIGHT = 0.5
_WITHHELD_SHARE = 0.1  # of the groups, but at most about
_WITHHELD_GROUPS = 1000
_LEAST_GROUPS = 30
_COHERENCE_TOKENS = 20_000_000


class Candidate(NamedTuple):
    """A number of topics, and how its runs did."""

    topics: int
    perplexity: float  # of the withheld groups: the runs' geometric mean
    coherence: float  # the mean NPMI of the consensus's topics, within each language
    stability: float  # their mean

    @property
    def score(self) -> float:
        """The highest wins. It does not depend on which other numbers were tried."""
        quality = _COHERENCE_WEIGHT * self.coherence + _STABILITY_WEIGHT * self.stability
        return quality - log(self.perplexity)

    def record(self) -> dict[str, float]:
        return {x: round(own, 4) for x, own in (self._asdict() | {"score": self.score}).items()}


class Withheld(NamedTuple):
    """Training groups that the runs do not see. The chosen model does."""

    kept_share: float  # the groups below it, by their hashes, are left to the runs
    documents: pa.Table
    model: TopicModel  # without topics

    @classmethod
    def of(cls, setup: Setup) -> Self:
        corpus = setup.corpus
        share = 1 - min(_WITHHELD_SHARE, _WITHHELD_GROUPS / corpus.groups)
        sides = corpus.sides().map(partial(_with_hashes_between, share, 1)).collect()
        documents = pa.Table.from_batches(sides).filter(
            pc.list_value_length(pc.field("tokens")) > 0
        )
        if corpus.groups < _LEAST_GROUPS or not len(documents):
            raise InputError(
                f"{corpus.output.folder} has {corpus.groups:,} groups, too few to test several "
                "numbers of topics on. Give --topics one number."
            )
        model = TopicModel(
            *(setup.settings.kind, corpus.tokenizer, corpus.vocabulary),
            topic_ids=np.zeros(0, int),
            counts=csr_array((0, 0)),
            alpha=np.zeros(0),
            beta={},
            one_vocabulary=setup.one_vocabulary,
        )
        if setup.ties:
            model = replace(model, inference_steps=setup.ties.inference_steps)
        order = [("group_id", "ascending"), ("lang", "ascending")]
        return cls(share, documents.sort_by(order), model)

    def log_perplexity(self, run: SingleRun) -> float:
        """By document completion, as in `evaluate`."""
        beta = run.state.beta_by_language(self.model.word_rows, self.model.vocabulary.languages)
        model = replace(self._with_topics(run.counts), alpha=run.state.alpha, beta=beta)
        columns = (self.documents[name] for name in ("lang", "group_id", "tokens"))
        total = sum(
            completion_score(model, lang.as_py(), group.as_py(), np.asarray(tokens.values))
            for lang, group, tokens in zip(*columns, strict=True)
        )
        return float(-total / pc.sum(pc.list_value_length(self.documents["tokens"])).as_py())

    def candidate(self, pool: Pool, log_perplexities: list[float], sample: Batches) -> Candidate:
        """`sample` is the `coherence_sample`."""
        topics = pool.consensus()
        languages = self.model.vocabulary.languages
        by_name = coherences(sample, self._with_topics(csr_array(topics.T)), languages)
        scores = np.array([by_name[lang] for lang in languages])
        coherence = np.nan_to_num(scores).sum() / max(1, np.isfinite(scores).sum())
        perplexity = exp(np.mean(log_perplexities))
        stability = pool.stability(topics).mean()
        return Candidate(pool.topic_count, perplexity, float(coherence), float(stability))

    def _with_topics(self, counts: csr_array) -> TopicModel:
        ids = np.arange(counts.shape[1])
        return replace(self.model, topic_ids=ids, counts=counts, alpha=np.ones(len(ids)))


def coherence_sample(setup: Setup, scope: ExitStack) -> Batches:
    share = _COHERENCE_TOKENS / setup.corpus.token_total
    return setup.corpus.sides().map(partial(_with_hashes_between, 0, share)).keep(scope)


def _with_hashes_between(low: float, high: float, sides: pa.RecordBatch) -> pa.RecordBatch:
    hashes = id_hashes(sides["group_id"])
    return sides.filter((low * 2**32 <= hashes) & (hashes < high * 2**32))
