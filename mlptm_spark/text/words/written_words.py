"""Texts as their words were written: with their case, and with what stands between them."""

import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from mlptm_spark.text.words.folding import WORD_OR_SIGNED
from mlptm_spark.text.words.segmenting import segment
from mlptm_spark.text.words.tokenizer import Tokenizer

# What joins a word to the one before, by number. Any other punctuation is a `BREAK`.
JOINTS = ("", " ", "-", "'", "’")
BREAK = len(JOINTS)
_SPACE = JOINTS.index(" ")
_JOINT_OF_TEXT = {text: number for number, text in enumerate(JOINTS)}
_WORD = regex.compile(f"({WORD_OR_SIGNED.pattern})")


class WrittenTexts(NamedTuple):
    forms: list[str]  # distinct
    codes: np.ndarray  # (tokens,): places in `forms`
    joints: np.ndarray  # (tokens,): each one's to the token before it
    rows: np.ndarray  # (tokens,): its text


def written_words(texts: pa.Array, lang: str, tokenizer: Tokenizer) -> WrittenTexts:
    """No joint leads from one text to the next."""
    chunks = pc.utf8_split_whitespace(texts)
    distinct = chunks.flatten().dictionary_encode()
    lines = unicodedata.normalize("NFC", "\n".join(distinct.dictionary.to_pylist()))
    analyses = lang in tokenizer.analysed
    divided = segment(lines, tokenizer.language(lang), analyses, as_written=True).split("\n")
    forms: list[str] = []
    joints: list[int] = []
    ends = [0]
    is_closed = []  # by chunk: whether punctuation ends it
    for chunk in divided[: len(distinct.dictionary)]:
        parts = _WORD.split(chunk)  # the words are at the odd places
        forms += parts[1::2]
        if len(parts) > 1:
            joints.append(BREAK if parts[0].strip() else _SPACE)
            joints += (_JOINT_OF_TEXT.get(part.strip(), BREAK) for part in parts[2:-1:2])
        ends.append(len(forms))
        is_closed.append(bool(parts[-1].strip()))
    encoded = pa.array(forms, pa.string()).dictionary_encode()
    by_chunk = pa.ListArray.from_arrays(pa.array(ends, pa.int32()), np.arange(len(forms)))
    tokens = by_chunk.take(distinct.indices)
    places = np.asarray(tokens.flatten())
    chunk_of_token = np.asarray(tokens.value_parent_indices())
    rows = np.asarray(chunks.value_parent_indices())[chunk_of_token]
    closed_before = np.r_[0, np.cumsum(np.array(is_closed, bool)[np.asarray(distinct.indices)])]
    is_cut = np.diff(closed_before[chunk_of_token], prepend=0) > 0
    is_cut |= np.diff(rows, prepend=-1) > 0
    return WrittenTexts(
        encoded.dictionary.to_pylist(),
        np.asarray(encoded.indices)[places],
        np.where(is_cut, BREAK, np.array(joints, np.int8)[places]),
        rows,
    )
