"""Slow changes to the few texts that need them, which Arrow finds far sooner than Python could.

A *hint* is a pattern for Arrow's RE2, which every text has that a change would change. One text
alone gets the change without the hint, since Arrow would take longer to compile that.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.strings.spans import cut_after, glued

Texts = TypeVar("Texts")  # a str, or an Arrow array of them


def changed_where(texts: Texts, hint: str, change: Callable[[str], str]) -> Texts:
    if isinstance(texts, str):
        return cast(Texts, change(texts))
    return narrowed(texts, hint, partial(_each, change))


def changed_in_sentences(texts: Texts, hint: str, change: Callable[[str], str]) -> Texts:
    """`changed_where`, for a change that never looks past a full stop and a space."""
    if isinstance(texts, str):
        return cast(Texts, change(texts))
    return narrowed(texts, hint, partial(_by_sentence, hint, change))


def narrowed(texts: Texts, hint: str, change_all: Callable[[Texts], Texts]) -> Texts:
    """`changed_where`, for a change that takes many texts."""
    if isinstance(texts, str):
        return change_all(texts)
    return cast(Texts, _replaced(texts, pc.match_substring_regex(texts, hint), change_all))


def changed_again(texts: Texts, before: Texts, change_all: Callable[[Texts], Texts]) -> Texts:
    """Only those that are not as they were before."""
    if isinstance(texts, str):
        return texts if texts == before else change_all(texts)
    return cast(Texts, _replaced(texts, pc.not_equal(texts, before), change_all))


def _replaced(
    texts: pa.Array, mask: pa.Array, change_all: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    if not mask.true_count:
        return texts
    changed = change_all(texts.filter(mask)).cast(texts.type)
    return pc.replace_with_mask(texts, mask.fill_null(False), changed)


def _each(change: Callable[[str], str], texts: pa.Array) -> pa.Array:
    return pa.array(map(change, texts.to_pylist()), texts.type)


def _by_sentence(hint: str, change: Callable[[str], str], texts: pa.Array) -> pa.Array:
    sentences = cut_after(texts, (". ", ".\n"))
    return glued(changed_where(sentences.values, hint, change), np.asarray(sentences.offsets))
