"""A sample's usual spellings of words, and its *phrases*: two or three words that go together."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.strings.keys import KeyNumbers
from mlptm_spark.text.words.written_words import BREAK, JOINTS, WrittenTexts

# One of these may stand between two words of a phrase, as in "base de données".
_LINKS = frozenset("of de d du des del di della da do dos das van von à en".split())
_CAPITAL_WEIGHT = 0.25  # of a spelling with a capital, which headings and sentences give any word
_LEAST_COUNT = 3
_LEAST_DOCUMENTS = 2
_LEAST_LIFT = 8  # times as common as chance would make it
_LEAST_SHARE = 0.03  # of the tokens of its rarest word
_ABSORBED_SHARE = 0.7  # two words with so many of their tokens in a phrase of three are no phrase
_VOTERS = 12  # about so many occurrences, at most, decide how a phrase is written
_MOST_PHRASES = 100_000


class Phrase(NamedTuple):
    text: str
    word_ids: tuple[int, ...]
    tokens: int  # how often the sample has it


def usual_spellings(written: WrittenTexts, folded: list[str]) -> dict[str, str]:
    """By folded word. `folded` has that of each of the `written` forms."""
    counts = np.bincount(written.codes, minlength=len(written.forms))
    votes = counts * np.array(list(map(_weight, written.forms)))
    order = pc.sort_indices(
        pa.table({"votes": votes, "form": pa.array(written.forms, pa.string())}),
        [("votes", "ascending"), ("form", "ascending")],
    )
    return {folded[place]: written.forms[place] for place in order.to_numpy().tolist()}


def find_phrases(
    written: WrittenTexts, folded: list[str], word_ids: np.ndarray, documents: np.ndarray
) -> list[Phrase]:
    """The commonest first. `word_ids` is by form, or -1, and `documents` is by text."""
    ids = word_ids[written.codes]
    is_link = np.array([word in _LINKS for word in folded], bool)[written.codes]
    following = _following_words(ids >= 0, is_link, written.joints != BREAK)
    firsts = np.flatnonzero(following >= 0)
    pairs = np.c_[firsts, following[firsts]]
    triples = np.c_[pairs, following[pairs[:, 1]]]
    shares = np.bincount(ids[ids >= 0]) / max(1, int(np.sum(ids >= 0)))
    sample = _Sample(written, ids, documents[written.rows], shares)
    longer = sample.phrases(triples[triples[:, 2] >= 0])
    absorbed: defaultdict[tuple[int, ...], int] = defaultdict(int)
    for phrase in longer:
        for part in (phrase.word_ids[:2], phrase.word_ids[1:]):
            absorbed[part] = max(absorbed[part], phrase.tokens)
    shorter = [
        x for x in sample.phrases(pairs) if absorbed[x.word_ids] < _ABSORBED_SHARE * x.tokens
    ]
    return sorted(shorter + longer, key=lambda x: (-x.tokens, x.word_ids))[:_MOST_PHRASES]


def _weight(form: str) -> float:
    return _CAPITAL_WEIGHT if form[0].isupper() and form[1:] == form[1:].lower() else 1


def _following_words(is_word: np.ndarray, is_link: np.ndarray, is_joined: np.ndarray) -> np.ndarray:
    """(tokens,): for a word, the place of the next one that a phrase could have, or -1."""
    places = np.arange(len(is_word))
    continues = np.r_[is_word & is_joined, False, False]
    links = np.r_[is_link & is_joined & ~is_word, False]
    following = np.where(links[1:] & continues[2:], places + 2, -1)
    return np.where(is_word, np.where(continues[1:-1], places + 1, following), -1)


class _Sample(NamedTuple):
    written: WrittenTexts
    ids: np.ndarray  # (tokens,)
    documents: np.ndarray  # (tokens,)
    shares: np.ndarray  # by word id

    def phrases(self, places: np.ndarray) -> list[Phrase]:
        """From the places of each candidate's words, (candidates, words)."""
        words = self.ids[places]
        keys = words[:, 0]
        for column in words.T[1:]:
            keys = KeyNumbers().add(((keys.astype(np.int64) + 1) << 32 | column).view(np.uint64))
        common = np.bincount(keys)[keys] >= _LEAST_COUNT
        places, words, keys = places[common], words[common], keys[common]
        counts = np.bincount(keys)
        is_distinct = (words != np.roll(words, 1, axis=1)).all(axis=1)
        observed = counts[keys] / max(1, int(np.sum(self.ids >= 0)))
        shares = self.shares[words]
        is_kept = is_distinct & (observed >= _LEAST_LIFT * shares.prod(axis=1))
        is_kept &= observed >= _LEAST_SHARE * shares.min(axis=1, initial=1)
        kept = np.flatnonzero(is_kept)
        kept = kept[np.argsort(keys[kept], kind="stable")]
        is_first = np.diff(keys[kept], prepend=-1) > 0
        firsts = np.flatnonzero(is_first)
        phrase = np.cumsum(is_first) - 1
        sizes = np.bincount(phrase)
        in_new_document = is_first | (np.diff(self.documents[places[kept, 0]], prepend=-1) != 0)
        is_spread = np.bincount(phrase, in_new_document) >= _LEAST_DOCUMENTS
        ranks = np.arange(len(kept)) - firsts[phrase]
        votes = is_spread[phrase] & (ranks % (1 + sizes // _VOTERS)[phrase] == 0)
        texts = self._usual_texts(places[kept[votes]], phrase[votes])
        ids = map(tuple, words[kept[firsts[is_spread]]].tolist())
        return list(map(Phrase, texts, ids, sizes[is_spread].tolist()))

    def _usual_texts(self, occurrences: np.ndarray, phrases: np.ndarray) -> list[str]:
        """For each of the `phrases`, which ascend, the way in which most of its own are written."""
        forms, codes, joints, _ = self.written
        lengths = occurrences[:, -1] - occurrences[:, 0] + 1
        starts = np.r_[0, np.cumsum(lengths)].astype(np.int32)
        tokens = np.repeat(occurrences[:, 0] - starts[:-1], lengths) + np.arange(starts[-1])
        own_joints = joints[tokens]
        own_joints[starts[:-1]] = JOINTS.index("")
        pieces = (
            pa.array(JOINTS).take(own_joints),
            pa.array(forms, pa.string()).take(codes[tokens]),
        )
        lists = pa.ListArray.from_arrays(starts, pc.binary_join_element_wise(*pieces, ""))
        cast = pa.table({"phrase": phrases, "text": pc.binary_join(lists, "")})
        tally = cast.group_by(cast.schema.names, use_threads=False).aggregate([([], "count_all")])
        votes = (
            np.array(list(map(_weight, tally["text"].to_pylist()))) * tally["count_all"].to_numpy()
        )
        order = [("phrase", "ascending"), ("votes", "descending"), ("text", "ascending")]
        ranked = tally.append_column("votes", pa.array(votes)).sort_by(order)
        return list(ranked["text"].filter(np.diff(ranked["phrase"], prepend=-1) > 0).to_pylist())
