"""Slow changes to the few texts that need them, which Arrow finds far sooner than Python could."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.strings.spans import cut_after, glued


def changed_where(texts: pa.Array, hint: str, change: Callable[[str], str]) -> pa.Array:
    """The `hint` is a pattern for Arrow's RE2, which every text has that `change` would change."""
    selected = pc.match_substring_regex(texts, hint).fill_null(False)
    if not selected.true_count:
        return texts
    changed = pa.array(map(change, texts.filter(selected).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, selected, changed)


def changed_in_lines(texts: pa.Array, hint: str, change: Callable[[str], str]) -> pa.Array:
    """`changed_where`, if the change and the hint each stay within a line."""
    selected = pc.match_substring_regex(texts, hint).fill_null(False)
    if not selected.true_count:
        return texts
    lines = cut_after(texts.filter(selected), "\n")
    changed = glued(changed_where(lines.values, hint, change), np.asarray(lines.offsets))
    return pc.replace_with_mask(texts, selected, changed.cast(texts.type))
