"""Slow changes to the few texts that need them, which Arrow finds far sooner than Python could."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc


def changed_where(texts: pa.Array, hint: str, change: Callable[[str], str]) -> pa.Array:
    """The `hint` is a pattern for Arrow's RE2, which every text has that `change` would change."""
    selected = pc.match_substring_regex(texts, hint).fill_null(False)
    if not selected.true_count:
        return texts
    changed = pa.array(map(change, texts.filter(selected).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, selected, changed)
