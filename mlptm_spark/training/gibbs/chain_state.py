"""The driver's state between rounds, which a checkpoint stores beside the tokens' topics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.training.planning.schedule import (
    INITIAL_ALPHA,
    INITIAL_BETA,
    HistoryPoint,
    Schedule,
)
from mlptm_spark.training.topic_count.search import TopicCountSearch

NO_ID = -1  # in `ChainState.inherited`, marks a topic that has no id yet
_MANY_TOPICS = 200


def _prior_scale(topic_count: int) -> float:
    """With many topics, learned priors start lower, or each group and word would spread too far."""
    return min(1, _MANY_TOPICS / topic_count)


class ModelOptions(NamedTuple):
    """What the user and the kind have fixed of the model. A prior that is None is learned."""

    alpha: float | None  # each topic's prior; if `learns_topics`, the sum over all topics
    beta: float | None
    gamma: float | None
    sigma: float | None
    eta: float
    pivot: int  # the number of CorrLDA's pivot language
    flags_by_length: bool
    learns_topics: bool
    max_topics: int
    resolution: float
    equal_alpha: bool = False  # whether a learned alpha is the same for all topics
    earlier_ids: tuple[int, ...] = ()  # of the topics of the model or consensus that it starts from

    def initial_alpha(self, topic_count: int) -> np.ndarray:
        """Each topic's prior until burn-in ends."""
        if self.alpha and self.learns_topics:
            return np.full(topic_count, self.alpha / topic_count)
        return np.full(topic_count, self.alpha or INITIAL_ALPHA * _prior_scale(topic_count))


@dataclass
class ChainState:
    """All that the driver needs to resume, but for the counts.

    The fields' names are the keys of a checkpoint's record, so they must not change.
    """

    schedule: Schedule
    search: TopicCountSearch | None  # None unless the number of topics is learned
    alpha: np.ndarray  # (topics,)
    beta: np.ndarray  # (vocabularies,)
    sigma: float  # the symmetric models' prior on flags
    gamma: float  # the HDP's corpus-level concentration
    sampled_tokens: int = 0  # how many tokens have topics: in the early phases, fewer than all
    tables: float = 0.0  # the Chinese restaurant franchise's expected tables, as of the last round
    sweeps: int = 0  # how many are done so far; `--sweeps` is the total
    history: list[HistoryPoint] = field(default_factory=list)
    # Each topic's id, if it is seeded, or is of the model or consensus that the run started from.
    inherited: list[int] | None = None

    @classmethod
    def initial(
        cls, options: ModelOptions, topic_count: int, schedule: Schedule, vocabularies: int
    ) -> Self:
        """The state before the first sweep."""
        scale = 1 if options.learns_topics else _prior_scale(topic_count)
        return cls(
            schedule,
            TopicCountSearch(options.max_topics) if options.learns_topics else None,
            alpha=options.initial_alpha(topic_count),
            beta=np.full(vocabularies, options.beta or INITIAL_BETA * scale),
            sigma=options.sigma or 1.0,
            gamma=options.gamma or 1.0,
        )

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            "schedule": Schedule.from_record(record["schedule"]),
            "search": record["search"] and TopicCountSearch.from_record(record["search"]),
            "alpha": np.array(record["alpha"]),
            "beta": np.array(record["beta"]),
        }
        return cls(**record | parsed)

    def beta_by_language(self, word_rows: WordRows, languages: Sequence[str]) -> dict[str, float]:
        """As a model has it."""
        return dict(
            zip(languages, self.beta[word_rows.vocabulary_of_language].tolist(), strict=True)
        )

    def record(self) -> dict[str, Any]:
        """The state for JSON."""
        return vars(self) | {
            "schedule": self.schedule.record(),
            "search": self.search and self.search.record(),
            "alpha": self.alpha.tolist(),
            "beta": self.beta.tolist(),
        }
