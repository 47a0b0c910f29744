"""Giving topics to tokens that have none, against counts that stay as they are."""

import numpy as np
from numpy import float32
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.sampling.draw import Spans, aim, count_drawn, draw, renewed
from mlptm_spark.sampling.draws import Draws, new_draws
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, Layout, Priors


def place(layout: Layout, counts: Counts, priors: Priors, seed: int, passes: int) -> np.ndarray:
    """Every token's topic. Each pass draws them all anew, given the mixtures of the pass before."""
    topics = np.zeros(len(layout.rows), TOPIC_TYPE)
    every = np.ones(len(layout.rows), bool)
    by_group = csr_array((layout.groups, len(priors.alpha)), dtype=np.int32)
    draws = new_draws(1, counts, seed, unroll=False)
    for _ in range(passes):
        draw_missing(layout, topics, every, by_group, counts, priors, draws)
        by_group = count_by_group(layout, topics, len(priors.alpha))
    return topics


def draw_missing(
    layout: Layout,
    topics: np.ndarray,
    missing: np.ndarray,
    by_group: csr_array,
    counts: Counts,
    priors: Priors,
    draws: Draws,
) -> None:
    scales = 1 / (counts.totals[:, : len(priors.alpha)] + (priors.beta * priors.sizes)[:, None])
    group_cells = (by_group.data, by_group.indices, by_group.indptr)
    words = (counts.words.ravel(), counts.spans)
    _draw_missing(layout, topics, missing, group_cells, scales, *words, priors, draws)


@kernel
def _draw_missing(
    layout: Layout,
    topics: np.ndarray,
    missing: np.ndarray,
    group_cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    scales: np.ndarray,
    words: np.ndarray,
    spans: Spans,
    priors: Priors,
    draws: Draws,
) -> None:
    data, indices, cell_starts = group_cells
    topic_count = len(priors.alpha)
    for group in range(len(layout.group_starts) - 1):
        weights = priors.alpha.copy()
        for cell in range(cell_starts[group], cell_starts[group + 1]):
            weights[indices[cell]] += data[cell]
        for side in range(layout.group_starts[group], layout.group_starts[group + 1]):
            vocabulary = layout.side_vocabularies[side]
            for k in range(topic_count):
                draws.coefficients[k] = float32(weights[k] * scales[vocabulary, k])
            renewed(draws.coefficients, draws.masses, 0, draws.width, spans)
            for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
                if missing[token]:
                    aim(draws, 0, layout.rows, token, float32(priors.beta[vocabulary]), spans)
                    draws.topics[0] = -1  # it has no topic to leave
                    draw(draws, 1, words, spans, topic_count, None)
                    topics[token] = draws.topics[0]


@kernel
def count_missing(
    layout: Layout,
    topics: np.ndarray,
    missing: np.ndarray,
    words: np.ndarray,
    spans: Spans,
    totals: np.ndarray,
    draws: Draws,
) -> None:
    for side, vocabulary in enumerate(layout.side_vocabularies):
        for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
            if missing[token]:
                aim(draws, 0, layout.rows, token, float32(0), spans)
                draws.topics[0] = topics[token]
                draws.cells[0] = -1
                count_drawn(draws, 0, words, spans)
                totals[vocabulary, topics[token]] += 1
