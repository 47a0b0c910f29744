"""Drawing topics for tokens that have none yet, while the words' counts stay fixed.

A warm start and the end of a pilot do this for all tokens. The end of burn-in does it for those
that thinning left out. The counts are only read, so any number of threads can share them.
"""

import numpy as np
from numpy import float32
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.by_group import topic_draw
from mlptm_spark.sampling.by_group.topic_draw import Extents, resum_coefficients
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.sampling.draw_buffers import DrawBuffers, new_buffers
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, CsrArrays, Layout, Priors, csr_arrays

_START_TOPICS = 4  # of a group


def random_topics(layout: Layout, topic_count: int, seed: int) -> np.ndarray:
    """A random start, as uint16 (tokens,). Each group spreads its tokens over a few topics.

    Topics then differ by whole groups from the outset, and grow apart much sooner than they do from
    a draw for each token.
    """
    random = np.random.default_rng(seed)
    of_groups = random.integers(topic_count, size=(layout.groups, _START_TOPICS), dtype=TOPIC_TYPE)
    topics = random.integers(_START_TOPICS, size=len(layout.token_rows), dtype=TOPIC_TYPE)
    _look_up(layout.side_starts[layout.group_starts], of_groups, topics)
    return topics


@kernel
def _look_up(starts: np.ndarray, of_groups: np.ndarray, choices: np.ndarray) -> None:
    for group in range(len(of_groups)):
        for token in range(starts[group], starts[group + 1]):
            choices[token] = of_groups[group, choices[token]]


def initial_topics(
    layout: Layout, counts: Counts, priors: Priors, seed: int, passes: int
) -> np.ndarray:
    """Draw every token's topic, given an earlier model's `counts`. Returns uint16 (tokens,).

    Each pass draws all topics anew, given the groups' topic counts from the pass before.
    """
    topics = np.zeros(len(layout.token_rows), TOPIC_TYPE)
    all_tokens = np.ones(len(layout.token_rows), bool)
    by_group = csr_array((layout.groups, len(priors.alpha)), dtype=np.int32)
    buffers = new_buffers(1, counts, seed, unroll=False)
    for _ in range(passes):
        draw_unassigned(layout, topics, all_tokens, by_group, counts, priors, buffers)
        by_group = count_by_group(layout, topics, len(priors.alpha))
    return topics


def draw_unassigned(
    layout: Layout,
    topics: np.ndarray,
    unassigned: np.ndarray,
    by_group: csr_array,
    counts: Counts,
    priors: Priors,
    buffers: DrawBuffers,
) -> None:
    """Draw the unassigned tokens' topics from BiLDA's conditional. No count changes.

    topics      uint16 (tokens,): written where `unassigned` is true
    unassigned  bool (tokens,)
    by_group    (groups, topics): the topic counts that give each group's mixture
    """
    beta_sums = priors.beta * priors.vocabulary_sizes
    scales = 1 / (counts.totals[:, : len(priors.alpha)] + beta_sums[:, None])
    words = (counts.words.ravel(), counts.extents)
    _draw_unassigned(
        layout, topics, unassigned, csr_arrays(by_group), scales, *words, priors, buffers
    )


@kernel
def _draw_unassigned(
    layout: Layout,
    topics: np.ndarray,
    unassigned: np.ndarray,
    by_group: CsrArrays,
    scales: np.ndarray,
    words: np.ndarray,
    extents: Extents,
    priors: Priors,
    buffers: DrawBuffers,
) -> None:
    """`scales` (vocabularies, topics) is `1 / (totals + V * beta)`; `words` is flattened."""
    data, indices, indptr = by_group
    topic_count = len(priors.alpha)
    for group in range(len(layout.group_starts) - 1):
        weights = priors.alpha.copy()
        for cell in range(indptr[group], indptr[group + 1]):
            weights[indices[cell]] += data[cell]
        for side in range(layout.group_starts[group], layout.group_starts[group + 1]):
            vocabulary = layout.side_vocabularies[side]
            beta = float32(priors.beta[vocabulary])
            for k in range(topic_count):
                buffers.coefficients[k] = float32(weights[k] * scales[vocabulary, k])
            resum_coefficients(buffers.coefficients, buffers.chunk_sums, 0, buffers.width, extents)
            for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
                if unassigned[token]:
                    topic_draw.select_word(buffers, 0, layout.token_rows, token, beta, extents)
                    buffers.topics[0] = -1  # it has no topic to leave
                    topic_draw.draw_topics(buffers, 1, words, extents, topic_count, None)
                    topics[token] = buffers.topics[0]
