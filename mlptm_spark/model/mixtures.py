"""A mixture as it is stored: its heaviest topics, largest first."""

import numpy as np


def heaviest(weights: np.ndarray, topic_ids: np.ndarray, mass: float) -> tuple[np.ndarray, ...]:
    """The fewest topics whose weights reach `mass` of the whole, and their weights."""
    weights = weights / weights.sum(dtype=np.float64)
    order = np.argsort(-weights, kind="stable")
    if mass < 1:
        order = order[: np.searchsorted(np.cumsum(weights[order]), mass) + 1]
    return topic_ids[order].astype(np.int32), weights[order]
