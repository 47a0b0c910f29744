"""The kinds that collapsed Gibbs sampling trains. `sampling/samplers` has their conditionals."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from mlptm_spark.kinds.base import Kind
from mlptm_spark.settings import gibbs
from mlptm_spark.text.terminal_tables import aligned_columns

if TYPE_CHECKING:
    from mlptm_spark.corpus.training_corpus import TrainingCorpus
    from mlptm_spark.model.encoder import Encoder
    from mlptm_spark.storage.drafts import Draft
    from mlptm_spark.storage.manifests import Manifest
    from mlptm_spark.storage.outputs import Output

_BAR = 20  # characters, for the best number of topics
_ENDINGS = {
    "convergence": "converged",
    "sweeps": "as asked",
    "limit": "not converged",
    "planned": "as planned",
}


@dataclass(frozen=True)
class GibbsKind(Kind):
    one_vocabulary: bool = False  # whether equal strings are one word, whatever their language

    def train(
        self, corpus: TrainingCorpus, settings: gibbs.GibbsSettings, draft: Draft
    ) -> Manifest:
        trainer = import_module("mlptm_spark.training.gibbs.trainer")  # it loads numba
        return dict(trainer.train_by_gibbs(corpus, settings, draft, self.one_vocabulary))

    def open(self, output: Output) -> Encoder:
        from mlptm_spark.model.topic_tables import read_topic_model

        return read_topic_model(output, self.one_vocabulary)

    def describe_training(self, manifest: Manifest) -> list[str]:
        training = manifest["training"]
        lines = [
            f"{training['end']:,} sweeps ({_ENDINGS[training['stopped_by']]}) in "
            f"{manifest['seconds']['total']:.1f} s; log-likelihood "
            f"{training['history'][-1]['log_likelihood']:.3f} per token."
        ]
        if (search := training["search"]) and search["stopped_by"] != "inherited":
            course = [manifest["settings"]["topics"], *search["topics_after_cycles"]]
            state = "steady" if search["stopped_by"] == "steady" else "not steady"
            limit = ", at --max-topics" if search["reached_max_topics"] else ""
            lines.append(f"Topics in the search: {' > '.join(map(str, course))} ({state}{limit}).")
        if without := manifest["counts"].get("groups_without_pivot"):
            lines.append(f"{without:,} groups lack the pivot language, and were sampled as BiLDA.")
        if choice := manifest.get("topic_choice"):
            lines += _choice_lines(choice)
        if (runs := manifest.get("runs")) and not manifest.get("drift"):
            lines.append(
                f"It started from the consensus of {runs['count']} runs. Stable topics, which at "
                f"least two thirds of them found: {runs['stable_topics']:,} of "
                f"{manifest['topics']:,}."
            )
        return lines


def _choice_lines(choice: Manifest) -> list[str]:
    candidates = choice["candidates"]
    scores = [each["score"] for each in candidates]
    rows = [["topics", "perplexity", "coherence", "stability", "score", ""]]
    for each in candidates:
        height = (each["score"] - min(scores)) / ((max(scores) - min(scores)) or 1)
        figures = [f"{each[name]:.3f}" for name in ("coherence", "stability", "score")]
        bar = ("#" * (1 + round(height * (_BAR - 1)))).ljust(_BAR)
        rows.append([f"{each['topics']:,}", f"{each['perplexity']:,.0f}", *figures, bar])
    lines = [aligned_columns(rows), f"{choice['chosen']:,} topics have the highest score."]
    for end, further in ((0, "fewer"), (-1, "more")):
        if choice["chosen"] == candidates[end]["topics"] > 1:
            lines[-1] += f" That is the end of the list, so try {further} too."
    return lines


KINDS = [
    GibbsKind("bilda", gibbs.GibbsSettings),
    GibbsKind("mixlda", gibbs.GibbsSettings, one_vocabulary=True),
    GibbsKind("tiedlda", gibbs.TiedLdaSettings),
    GibbsKind("switchlda", gibbs.SwitchLdaSettings),
    GibbsKind("corrlda", gibbs.CorrLdaSettings),
    GibbsKind("symcorrlda", gibbs.SymCorrLdaSettings),
    GibbsKind("npsymcorrlda", gibbs.NpSymCorrLdaSettings),
]
