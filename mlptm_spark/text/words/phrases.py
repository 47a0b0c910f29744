"""A sample's usual spellings of words, and its *phrases*: two or three words that go together."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlptm_spark.text.words.written_words import BREAK, JOINTS, WrittenTexts

# One of these may stand between two words of a phrase, as in "base de données".
_LINKS = frozenset("of de d du des del di della da do dos das van von à en".split())
_CAPITAL_WEIGHT = 0.25  # of a spelling with a capital, which headings and sentences give any word
_LEAST_COUNT = 3
_LEAST_DOCUMENTS = 2
_LEAST_LIFT = 8  # times as common as chance would make it
_LEAST_SHARE = 0.03  # of the tokens of its rarest word
_ABSORBED_SHARE = 0.7  # two words with so many of their tokens in a phrase of three are no phrase
_MOST_PHRASES = 100_000


class Phrase(NamedTuple):
    text: str
    word_ids: tuple[int, ...]
    tokens: int  # how often the sample has it


def usual_spellings(written: WrittenTexts, folded: list[str]) -> dict[str, str]:
    """By folded word. `folded` has that of each of the `written` forms."""
    counts = np.bincount(written.codes, minlength=len(written.forms))
    best: dict[str, tuple[float, str]] = {}
    for form, word, count in zip(written.forms, folded, counts.tolist(), strict=True):
        best[word] = max(best.get(word, (0, "")), (count * _weight(form), form))
    return {word: form for word, (_, form) in best.items()}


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
        columns = list(range(words.shape[1]))
        keys = np.asarray(pd.DataFrame(words).groupby(columns, sort=False).ngroup())
        counts = np.bincount(keys)
        is_distinct = (words != np.roll(words, 1, axis=1)).all(axis=1)
        observed = counts[keys] / max(1, int(np.sum(self.ids >= 0)))
        shares = self.shares[words]
        is_kept = is_distinct & (counts[keys] >= _LEAST_COUNT)
        is_kept &= observed >= _LEAST_LIFT * shares.prod(axis=1)
        is_kept &= observed >= _LEAST_SHARE * shares.min(axis=1, initial=1)
        kept = np.flatnonzero(is_kept)
        kept = kept[np.argsort(keys[kept], kind="stable")]
        found = []
        for own in np.split(kept, np.flatnonzero(np.diff(keys[kept])) + 1) if len(kept) else ():
            if len(set(self.documents[places[own, 0]].tolist())) >= _LEAST_DOCUMENTS:
                text = self._usual_text(places[own[:: 1 + len(own) // 12]])
                found.append(Phrase(text, tuple(words[own[0]].tolist()), len(own)))
        return found

    def _usual_text(self, occurrences: np.ndarray) -> str:
        forms, codes, joints, _ = self.written
        votes: defaultdict[str, float] = defaultdict(float)
        for first, *_, last in occurrences.tolist():
            later = (JOINTS[joints[at]] + forms[codes[at]] for at in range(first + 1, last + 1))
            text = forms[codes[first]] + "".join(later)
            votes[text] += _weight(text)
        return max(sorted(votes), key=votes.__getitem__)
