"""Burn-in samples a thinned corpus, in which a group's sides are short and about equally long.

Long articles would otherwise claim topics for themselves, and for their language alone. Thinned
sweeps are also several times cheaper.
"""

import numpy as np

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import Layout

_MIN_KEPT = 50  # tokens of a side, so that a very short counterpart does not starve it
MAX_KEPT = 300  # tokens of a side
# `MAX_KEPT` rises to this share of the sides' mean length, so books keep more than articles.
_MAX_KEPT_SHARE = 0.4


def thin(layout: Layout) -> tuple[np.ndarray, Layout]:
    """Choose the tokens that burn-in samples. Returns their positions and their layout.

    A side keeps evenly spaced tokens: as many as its group's second longest side has, within the
    bounds above.
    """
    lengths = layout.lengths
    sides = np.diff(layout.group_starts)
    max_kept = max(MAX_KEPT, int(_MAX_KEPT_SHARE * len(layout.token_rows) / max(1, len(lengths))))
    ranked = lengths[np.lexsort((-lengths, layout.group_of_side))]
    second_longest = ranked[layout.group_starts[:-1] + (sides > 1)]
    kept = np.minimum(lengths, np.repeat(np.clip(second_longest, _MIN_KEPT, max_kept), sides))
    starts = np.r_[0, np.cumsum(kept)]
    positions = evenly_spaced(layout.side_starts, starts)
    return positions, layout._replace(token_rows=layout.token_rows[positions], side_starts=starts)


@kernel
def evenly_spaced(starts: np.ndarray, kept_starts: np.ndarray) -> np.ndarray:
    """The kept tokens' positions, from the side offsets (sides + 1,) before and after thinning."""
    positions = np.empty(kept_starts[-1], np.int64)
    for side in range(len(starts) - 1):
        length = starts[side + 1] - starts[side]
        kept = kept_starts[side + 1] - kept_starts[side]
        for i in range(kept):
            positions[kept_starts[side] + i] = starts[side] + (2 * i + 1) * length // (2 * kept)
    return positions
