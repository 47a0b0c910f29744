"""Truncating a mixture to its heaviest topics, which is how mixtures are stored."""

import numpy as np


def top_topics(weights: np.ndarray, topic_ids: np.ndarray, mass: float) -> tuple[np.ndarray, ...]:
    """The ids and shares of the fewest topics whose shares add up to `mass`, largest first."""
    weights = weights / weights.sum(dtype=np.float64)
    order = np.argsort(-weights, kind="stable")
    if mass < 1:
        order = order[: np.searchsorted(np.cumsum(weights[order]), mass) + 1]
    return topic_ids[order].astype(np.int32), weights[order]
