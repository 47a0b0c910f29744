"""The random start."""

import numpy as np

from mlptm_spark.sampling.state import TOPIC_TYPE, Layout


def random_topics(layout: Layout, topic_count: int, seed: int) -> np.ndarray:
    """uint16 (tokens,): all of a group's tokens start in one topic.

    Topics then differ by whole groups from the outset, and grow apart much sooner than they do from
    a draw for each token.
    """
    random = np.random.default_rng(seed)
    of_groups = random.integers(topic_count, size=layout.groups, dtype=TOPIC_TYPE)
    return np.repeat(of_groups, np.diff(layout.side_starts[layout.group_starts]))
