"""The search for the number of topics, with which a run begins. It runs in cycles:

- Split the topics, to twice as many or to 32, whichever is more, but to `max_topics` at most. The
  first cycle takes the random initial topics in place of a split.
- Sweep at least 18 times, so that the parts can grow apart.
- After each further round, merge disjoint pairs of topics that the data does not tell apart. The
  cycle ends with the first round that merges at most 2% of the topics.

The search ends when it is steady, after 20 cycles, or when it has too few sweeps left for another.
The constants were chosen on planted corpora and a
split of training data; see docs/models.md.
"""

from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

_MIN_TOPICS_AFTER_SPLIT = 32  # so a few topics are split into many parts each
_SWEEPS_BEFORE_MERGING = 18  # in which the parts of a topic may grow apart
_USUAL_MERGING_SWEEPS = 9  # that a cycle's merges take
_FEW_MERGES = 0.02  # a round that merges at most this share of the topics ends the cycle
_STEADY_CYCLES = 3  # the search is steady when this many cycles in a row agree
_STEADY_WITHIN = 0.05  # cycles agree if their numbers of topics differ by at most this share
# Too many topics fall slowly, so neighbouring cycles may agree while they still show the start.
_SETTLING_CYCLES = 6  # at least so many follow the last one that grew
_GROWTH = 1.2  # a cycle grew if it ended with over this times the topics of the one before
_MAX_CYCLES = 20
_LOSS_PER_TOKEN = 0.00025  # nats that a merge may cost for each sampled token, at resolution 1
# Unthinned, one long article gains enough from a topic of its own, so each refresh would add some.
_WHOLE_DOCUMENTS_FACTOR = 3
# Nats in all: in a small corpus, chance alone separates parts by nearly as much.
_MIN_ALLOWED_LOSS = 200
# The keys under which checkpoints store these fields.
_STORED_AS = {"merge_from_sweep": "ripe_at", "may_merge": "unmerged", "topics_after_cycles": "kept"}


def min_merge_gain(tokens: int, resolution: float, is_thinned: bool) -> float:
    """The least gain in log-probability at which two topics merge. It is negative."""
    per_token = _LOSS_PER_TOKEN * (1 if is_thinned else _WHOLE_DOCUMENTS_FACTOR)
    return -max(tokens * per_token, _MIN_ALLOWED_LOSS) / resolution


def _is_steady(course: list[int]) -> bool:
    """`course` has the number of topics after each cycle."""
    has_grown = any(b > a * _GROWTH for a, b in pairwise(course[-_SETTLING_CYCLES - 1 :]))
    recent = course[-_STEADY_CYCLES:]
    agree = max(recent) <= min(recent) * (1 + _STEADY_WITHIN)
    return len(course) >= _SETTLING_CYCLES and agree and not has_grown


@dataclass
class TopicCountSearch:
    """The search's progress. `TopicLearningChain` does the splitting and merging."""

    max_topics: int
    merge_from_sweep: int = _SWEEPS_BEFORE_MERGING  # merges are scored from this sweep on
    split_due: bool = False  # whether the next round starts a cycle
    may_merge: bool = True  # cleared by a round without merges; set again by a split or a birth
    topics_after_cycles: list[int] = field(default_factory=list)  # how many each cycle ended with
    stopped_by: str | None = None  # steady, sweeps or limit; inherited in a warm start
    reached_max: bool = False  # whether the last cycle ended within 2% of `max_topics`

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        names = {key: name for name, key in _STORED_AS.items()}
        return cls(**{names.get(key, key): value for key, value in record.items()})

    def record(self) -> dict[str, Any]:
        """The search as a checkpoint stores it."""
        return {_STORED_AS.get(name, name): value for name, value in asdict(self).items()}

    def outcome(self) -> dict[str, object]:
        """The search as a model's manifest reports it."""
        return {
            "topics_after_cycles": self.topics_after_cycles,
            "stopped_by": self.stopped_by,
            "reached_max_topics": self.reached_max,
        }

    def start_cycle(self, tokens: np.ndarray, sweep: int) -> np.ndarray:
        """Return how many parts to split each topic into, given its number of `tokens`.

        Where the new topics do not divide evenly, the largest topics get one more.
        """
        before = len(tokens)
        new = min(max(before, _MIN_TOPICS_AFTER_SPLIT - before), self.max_topics - before)
        parts = np.full(before, 1 + new // before)
        parts[np.argsort(-tokens, kind="stable")[: new % before]] += 1
        self.merge_from_sweep = sweep + _SWEEPS_BEFORE_MERGING
        self.split_due = False
        self.may_merge = True
        return parts

    def record_merges(self, before: int, after: int, sweeps_left: int) -> None:
        """Note the number of topics before and after a round's merges.

        That may end the cycle, and with it the search.
        """
        self.may_merge = after < before
        if self.stopped_by or before - after > _FEW_MERGES * before:
            return
        self.topics_after_cycles.append(after)
        self.reached_max = after >= self.max_topics * (1 - _FEW_MERGES)
        if _is_steady(self.topics_after_cycles):
            self.stopped_by = "steady"
        elif len(self.topics_after_cycles) == _MAX_CYCLES:
            self.stopped_by = "limit"
        elif sweeps_left < _SWEEPS_BEFORE_MERGING + _USUAL_MERGING_SWEEPS:
            self.stopped_by = "sweeps"
        else:
            self.split_due = True
