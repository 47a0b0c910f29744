"""The kernels on strings, beside Python's own methods."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given, settings
from hypothesis import strategies as st

from mlptm_spark.strings import memo
from mlptm_spark.strings.keys import KeyNumbers, string_keys
from mlptm_spark.strings.spans import Spans, as_lines, cut_after, glued
from mlptm_spark.strings.tokens import Tokens

QUICK = settings(max_examples=150, deadline=None, derandomize=True)
PIECES = ["a", "b", "\0", "é", "。", " ", " ", "\n", "\t", ". ", "abcdefg", "x" * 16, "y" * 63]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), max_size=6)


def sliced(texts):
    """Its bytes start and end inside a larger array's."""
    return pa.array(["before", *texts, "after"])[1:-1]


@QUICK
@given(TEXTS)
def test_tokens_are_what_split_gives(texts):
    expected = [text.split() for text in texts]
    for array in (sliced(texts), pa.array(texts, pa.string())):
        tokens = Tokens.split(array)
        words = tokens.words.to_pylist()
        assert words == list(dict.fromkeys(chain(*expected)))
        assert tokens.joined().to_pylist() == list(map(" ".join, expected))
        for row, own in zip(tokens.counts().toarray(), expected, strict=True):
            assert {words[x]: row[x] for x in np.flatnonzero(row)} == Counter(own)
        long = tokens.where(np.array([len(word) > 1 for word in words], bool))
        assert long.lengths.tolist() == [sum(len(x) > 1 for x in own) for own in expected]


@QUICK
@given(TEXTS)
def test_pieces_end_at_their_marks_and_make_up_their_texts(texts):
    pieces = cut_after(sliced(texts), (". ", "。"))
    for own, text in zip(pieces.to_pylist(), texts, strict=True):
        expected = text.replace(". ", ". |").replace("。", "。|").removesuffix("|").split("|")
        assert own == expected
    assert glued(pieces.values, np.asarray(pieces.offsets)).to_pylist() == texts
    assert as_lines(sliced(texts)) == "".join(f"{text}\n" for text in texts)


def test_strings_that_differ_in_a_byte_or_two_have_different_keys():
    texts = {
        "a" * at + x + "a" * gap + y + "a" * rest
        for at in range(18)
        for gap in (0, 3, 7, 8)
        for rest in (0, 9)
        for x in map(chr, range(0, 128, 3))
        for y in map(chr, range(0, 128, 5))
    }
    keys = string_keys(*Spans.of(pa.array(["", *texts])))
    assert len(set(keys.tolist()) - {0}) == len(texts) + 1


def test_keys_keep_their_numbers_as_the_table_grows():
    keys = np.random.default_rng(0).integers(1, 30_000, 100_000).astype(np.uint64)
    numbers = KeyNumbers()
    found = np.concatenate([numbers.add(part) for part in np.array_split(keys, 3)])
    assert found.tolist() == pc.dictionary_encode(keys).indices.to_pylist()
    assert numbers.find(np.array([keys[0], 30_000], np.uint64)).tolist() == [0, -1]


def test_a_memo_asks_once_and_is_right_in_threads_and_when_full(monkeypatch):
    asked = []
    upper = memo.Memo(lambda texts: asked.extend(texts.to_pylist()) or pc.utf8_upper(texts))
    assert upper(pa.array(["a", "b"])).to_pylist() == ["A", "B"]
    assert upper(pa.array(["c", "a"])).to_pylist() == ["C", "A"]
    assert asked == ["a", "b", "c"]
    monkeypatch.setattr(memo, "_MOST_STRINGS", 3000)
    batches = [[f"word{x}" for x in range(100 * n, 100 * n + 900)] for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda own: upper(pa.array(own)).to_pylist(), batches))
    assert found == [[word.upper() for word in own] for own in batches]
