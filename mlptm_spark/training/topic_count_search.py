"""The search for the number of topics, in cycles: split each, sweep, merge what did not part.

The constants were chosen on planted corpora and a split of training data; see docs/models.md.
"""

from dataclasses import dataclass, field

import numpy as np

_FEWEST_TRIED = 32  # a few topics are split into many parts each
_RIPENING = 18  # sweeps in which the parts of a topic may grow apart
_MERGING = 9  # sweeps that a cycle's merges usually take
_FEW_MERGES = 0.02  # of the topics: the cycle's last merges
_STEADY_CYCLES = 3
_STEADY_WITHIN = 0.05
_MOST_CYCLES = 20
_WORTH = 0.00025  # nats for each token of the corpus, at resolution 1
_LEAST_WORTH = 200  # nats in all: in a small corpus, chance alone parts a topic by nearly as much


def least_gain(tokens: int, resolution: float) -> float:
    """Two topics merge unless the log-probability falls by more than this."""
    return -max(tokens * _WORTH, _LEAST_WORTH) / resolution


@dataclass
class Search:
    max_topics: int
    ripe_at: int = _RIPENING  # the sweep from which merges are weighed
    split_due: bool = False
    unmerged: bool = True  # whether the topics may hold a pair that should merge
    kept: list[int] = field(default_factory=list)  # the topics after each cycle
    stopped_by: str | None = None  # steady, sweeps or limit
    reached_max: bool = False

    def outcome(self) -> dict[str, object]:
        return {
            "topics_after_cycles": self.kept,
            "stopped_by": self.stopped_by,
            "reached_max_topics": self.reached_max,
        }

    def split(self, tokens: np.ndarray, sweep: int) -> np.ndarray:
        """Start a cycle. Returns each topic's number of parts; the largest come first for room."""
        topics = len(tokens)
        new = min(max(topics, _FEWEST_TRIED - topics), self.max_topics - topics)
        parts = np.full(topics, 1 + new // topics)
        parts[np.argsort(-tokens, kind="stable")[: new % topics]] += 1
        self.ripe_at = sweep + _RIPENING
        self.split_due = False
        self.unmerged = True
        return parts

    def merged(self, before: int, after: int, sweeps_left: int) -> None:
        """Hear of a round's merges, which may end the cycle, and with it the search."""
        self.unmerged = after < before
        if self.stopped_by or before - after > _FEW_MERGES * before:
            return
        self.kept.append(after)
        self.reached_max = after >= self.max_topics * (1 - _FEW_MERGES)
        recent = self.kept[-_STEADY_CYCLES:]
        if len(recent) == _STEADY_CYCLES and max(recent) <= min(recent) * (1 + _STEADY_WITHIN):
            self.stopped_by = "steady"
        elif len(self.kept) == _MOST_CYCLES:
            self.stopped_by = "limit"
        elif sweeps_left < _RIPENING + _MERGING:
            self.stopped_by = "sweeps"
        else:
            self.split_due = True
