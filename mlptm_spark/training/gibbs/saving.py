"""Writing a finished run's tables. The tasks write all that grows with the corpus or the counts."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.engine.runner import Dataset, Shared
from mlptm_spark.model.curation import trained_topics
from mlptm_spark.model.presentation import STABLE
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import read_stability, topics_table
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.training.gibbs import results
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.chain_state import NO_ID, ChainState
from mlptm_spark.training.gibbs.loading import load_blocks
from mlptm_spark.training.gibbs.model_tables import write_topic_words
from mlptm_spark.training.gibbs.pieces import ByPiece
from mlptm_spark.training.gibbs.replicas import Replicas
from mlptm_spark.training.gibbs.requests import RunConfig
from mlptm_spark.training.gibbs.setup import Setup
from mlptm_spark.training.gibbs.withheld_scores import write_withheld_scores
from mlptm_spark.training.runs.ensemble import Ensemble
from mlptm_spark.training.warm_start import drift


@dataclass(frozen=True)
class FinishedRun:
    setup: Setup
    config: Shared[RunConfig]
    state: ChainState
    replicas: Replicas
    counts: Dataset[ByPiece]  # the model's, by shard
    ensemble: Ensemble | None

    def save(self, draft: Draft) -> Manifest:
        """Write the model's tables, and return their entries for the manifest."""
        runner = self.setup.runner
        settings = self.setup.settings
        earlier = self.setup.earlier
        replicas = self.replicas
        state = self.state
        vocabulary = self.setup.corpus.vocabulary
        pieces = self.config.value.pieces
        sampler = SAMPLERS[settings.kind]
        inherited = state.inherited or [NO_ID] * len(state.alpha)
        likeness = None
        if earlier:
            likeness = drift.compare_topics(runner, self.counts, pieces, earlier, inherited)
        first_new = max(settings.first_new_topic, earlier.next_id if earlier else 0)
        seeded = self.setup.seeded_ids
        first_new = max(first_new, max(*seeded, *inherited, NO_ID) + 1)
        cosines = None
        if likeness and sampler.learns_topics:  # a seeded topic keeps its id, however it changes
            cosines = np.where(np.isin(inherited, seeded), 1, likeness.cosines)
        ids = drift.assign_topic_ids(inherited, cosines, first_new)

        tokens, digest = write_topic_words(
            draft, runner, self.counts, pieces, self.setup.corpus, ids
        )
        samples = replicas.blocks.zip(replicas.states)
        results.write_mixtures(draft, samples, ids, state.alpha, settings.mixture_mass)
        if sampler.symmetric:
            results.write_pivots(draft, samples, ids, vocabulary.languages)
        if self.setup.corpus.output.manifest["settings"]["test_tokens"]:
            self._score_withheld_tokens(draft, ids)

        record: Manifest = {
            "kind": settings.kind,
            "languages": list(vocabulary.languages),
            "beta": self._betas,
            "tokenizer": self.setup.corpus.tokenizer.record(),
        }
        record |= {
            "fingerprint": fingerprint(record, digest, state.alpha.tolist(), ids.tolist()),
            "topics": len(ids),
            "next_topic": max(first_new, int(ids.max()) + 1),
            "counts": self._pivot_counts() if settings.pivot else {},
            **self.setup.steering.manifest_entries(ids),
        }
        stability = {}
        if self.ensemble:
            shares = self.ensemble.stability(self.counts, vocabulary.starts)
            stability = dict(zip(ids.tolist(), shares.tolist(), strict=True))
            record |= self.ensemble.record
        if earlier and likeness:
            draft.write_table("drift", changes := drift.topic_drift(ids, tokens, likeness, earlier))
            record["drift"] = drift.drift_summary(runner, changes, earlier, replicas.blocks)
            if not sampler.learns_topics:
                record["trained_topics"] = trained_topics(earlier.output.manifest)
            kept = changes.filter(pc.field("change") == "kept")["topic"].to_pylist()
            before = read_stability(earlier.output)
            stability = {topic: before[topic] for topic in kept if topic in before}
            record |= {"runs": earlier.output.manifest["runs"]} if stability else {}
        parents = self.setup.steering.curation.parents
        draft.write_table("topics", topics_table(ids, state.alpha, tokens, stability, parents))
        if stability:
            stable = sum(share >= STABLE for share in stability.values())
            record["runs"] = record["runs"] | {"stable_topics": stable}
        return record

    @property
    def _betas(self) -> dict[str, float]:
        languages = self.setup.corpus.vocabulary.languages
        return self.state.beta_by_language(self.setup.word_rows, languages)

    def _score_withheld_tokens(self, draft: Draft, topic_ids: np.ndarray) -> None:
        config = self.config.value
        without_counts = TopicModel(
            kind=config.kind,
            tokenizer=self.setup.corpus.tokenizer,
            vocabulary=self.setup.corpus.vocabulary,
            topic_ids=topic_ids,
            counts=csr_array((0, len(topic_ids))),
            alpha=self.state.alpha,
            beta=self._betas,
            one_vocabulary=config.shared_rows is not None,
        )
        priors = config.target_priors(self.state)
        with ExitStack() as scope:
            source = (self.setup.runner, self.setup.corpus, self.config, self.state.schedule.whole)
            withheld = load_blocks(*source, scope, "test_tokens")
            model = self.setup.runner.share(without_counts, scope)
            write_withheld_scores(draft, self.replicas, self.counts, withheld, model, priors)

    def _pivot_counts(self) -> dict[str, int]:
        """For CorrLDA's manifest, count the groups that lack the pivot language."""
        pivot = self.config.value.options.pivot

        def count_pivots(block: TokenBlock) -> int:
            layout = block.layout
            return int(np.count_nonzero((layout.side_vocabularies == pivot) & (layout.lengths > 0)))

        with_pivot = sum(self.replicas.blocks.map(count_pivots).collect())
        return {"groups_without_pivot": self.setup.corpus.groups - with_pivot}
