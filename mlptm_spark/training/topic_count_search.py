"""The search for the number of topics, in cycles: split each, sweep, merge what did not part.

The constants were chosen on planted corpora and a split of training data; see docs/models.md.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

_MIN_TOPICS_AFTER_SPLIT = 32  # a few topics are split into many parts each
_SWEEPS_BEFORE_MERGING = 18  # sweeps in which the parts of a topic may grow apart
_USUAL_MERGING_SWEEPS = 9  # sweeps that a cycle's merges usually take
_FEW_MERGES = 0.02  # of the topics: the cycle's last merges
_STEADY_CYCLES = 3
_STEADY_WITHIN = 0.05
_MAX_CYCLES = 20
_LOSS_PER_TOKEN = 0.00025  # nats for each token of the corpus, at resolution 1
_MIN_LOSS = 200  # nats in all: in a small corpus, chance alone parts a topic by nearly as much
# The keys under which checkpoints store these fields.
_STORED_AS = {"merge_from_sweep": "ripe_at", "may_merge": "unmerged", "topics_after_cycles": "kept"}


def min_merge_gain(tokens: int, resolution: float) -> float:
    """Two topics merge unless the log-probability falls by more than this."""
    return -max(tokens * _LOSS_PER_TOKEN, _MIN_LOSS) / resolution


@dataclass
class TopicCountSearch:
    max_topics: int
    merge_from_sweep: int = _SWEEPS_BEFORE_MERGING  # the sweep from which merges are weighed
    split_due: bool = False
    may_merge: bool = True  # whether the topics may hold a pair that should merge
    topics_after_cycles: list[int] = field(default_factory=list)  # the topics after each cycle
    stopped_by: str | None = None  # steady, sweeps or limit
    reached_max: bool = False

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        names = {key: name for name, key in _STORED_AS.items()}
        return cls(**{names.get(key, key): value for key, value in record.items()})

    def record(self) -> dict[str, Any]:
        return {_STORED_AS.get(name, name): value for name, value in asdict(self).items()}

    def outcome(self) -> dict[str, object]:
        return {
            "topics_after_cycles": self.topics_after_cycles,
            "stopped_by": self.stopped_by,
            "reached_max_topics": self.reached_max,
        }

    def start_cycle(self, tokens: np.ndarray, sweep: int) -> np.ndarray:
        """Start a cycle. Returns each topic's number of parts; the largest come first for room."""
        topics = len(tokens)
        new = min(max(topics, _MIN_TOPICS_AFTER_SPLIT - topics), self.max_topics - topics)
        parts = np.full(topics, 1 + new // topics)
        parts[np.argsort(-tokens, kind="stable")[: new % topics]] += 1
        self.merge_from_sweep = sweep + _SWEEPS_BEFORE_MERGING
        self.split_due = False
        self.may_merge = True
        return parts

    def record_merges(self, before: int, after: int, sweeps_left: int) -> None:
        """Hear of a round's merges, which may end the cycle, and with it the search."""
        self.may_merge = after < before
        if self.stopped_by or before - after > _FEW_MERGES * before:
            return
        self.topics_after_cycles.append(after)
        self.reached_max = after >= self.max_topics * (1 - _FEW_MERGES)
        recent = self.topics_after_cycles[-_STEADY_CYCLES:]
        if len(recent) == _STEADY_CYCLES and max(recent) <= min(recent) * (1 + _STEADY_WITHIN):
            self.stopped_by = "steady"
        elif len(self.topics_after_cycles) == _MAX_CYCLES:
            self.stopped_by = "limit"
        elif sweeps_left < _SWEEPS_BEFORE_MERGING + _USUAL_MERGING_SWEEPS:
            self.stopped_by = "sweeps"
        else:
            self.split_due = True
