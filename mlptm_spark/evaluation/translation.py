"""BiTAM's translation perplexity: that of target sentences, given their sources."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import logsumexp

from mlptm_spark.engine.batches import Batches, by_key, only
from mlptm_spark.engine.runner import Shared
from mlptm_spark.model.sentence_pairs import SentencePairs, Sides
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.translation_tables import TranslationTables, infer_topics
from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import Output

_SIDES = pa.schema(map(schemas.DOCUMENTS.field, ("group_id", "lang", *Sides._fields)))
_GROUPS_AT_ONCE = 1000


def translation_perplexity(documents: Batches, model: TopicModel, output: Output) -> float | None:
    """For each target word. None if no group has sides with equally many lines.

    `documents` has `lang`, `group_id`, `line_lengths`, and `tokens` in the model's word ids.
    """
    runner = documents.runner
    tables = TranslationTables.read(output, model.vocabulary, model.topic_ids)
    score = partial(_sums, runner.share((tables, model.alpha)), output.manifest["direction"])
    sums = by_key(documents, _SIDES, ["group_id"], runner.slots).flat_map(score).collect()
    likelihood, tokens = np.sum([(0, 0), *sums], axis=0)
    return float(np.exp(-likelihood / tokens)) if tokens else None


def held_out_likelihood(
    tables: TranslationTables, alpha: np.ndarray, pairs: SentencePairs
) -> float:
    """A group's even lines are scored by the mixture of its odd ones, and the reverse."""
    likelihoods = tables.log_likelihoods(pairs)
    start = np.zeros((pairs.groups.max(initial=0) + 1, len(alpha)))
    is_odd = pairs.lines % 2 == 1
    total = 0.0
    for seen in (is_odd, ~is_odd):
        if not seen.all():
            weights = infer_topics(likelihoods[seen], pairs.groups[seen], start, alpha)[1] + alpha
            mixtures = (weights / weights.sum(axis=1, keepdims=True))[pairs.groups[~seen]]
            total += logsumexp(likelihoods[~seen], axis=1, b=mixtures).sum()
    return total


def _sums(
    shared: Shared[tuple[TranslationTables, np.ndarray]],
    direction: list[str],
    batch: pa.RecordBatch,
) -> Iterator[tuple[float, int]]:
    """Some groups' log-likelihood, and their target tokens."""
    with_lines = batch.filter(batch["line_lengths"].is_valid()).sort_by("group_id")
    source, target = (only(with_lines, lang=lang) for lang in direction)
    source = source.filter(pc.is_in(source["group_id"], target["group_id"]))
    target = target.filter(pc.is_in(target["group_id"], source["group_id"]))
    for first in range(0, len(source), _GROUPS_AT_ONCE):
        sides = (own[first : first + _GROUPS_AT_ONCE] for own in (source, target))
        pairs, _ = SentencePairs.of(*(Sides(*own.select(Sides._fields).columns) for own in sides))
        yield held_out_likelihood(*shared.value, pairs), len(pairs.target.words)
