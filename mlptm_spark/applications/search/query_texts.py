"""From a query as it was typed to its *readings*: one for each language that it may be in."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from mlptm_spark.applications.search.searching import Query, Searcher
from mlptm_spark.text.languages.detection import detected_language
from mlptm_spark.vectors.words import without_accents

_QUOTED = re.compile(r'["“„«「＂]([^"“”„«»「」＂]++)["”“»」＂]')
_LONGEST_SHORT_QUERY = 60  # characters; the detector can tell a longer one's language
_UNKNOWN_RATE = 1e-8  # of a word that a language lacks


class _Fit(NamedTuple):
    """How well a language explains a query."""

    unknown_letters: int  # in the words that neither the model nor a document of it has
    log_rate: float  # the mean over the words, of their shares of the language's tokens


def readings(searcher: Searcher, text: str, lang: str | None) -> list[Query]:
    """The likeliest first. Without `lang`, one for each language that knows most of the text."""
    tokenizer = searcher.model.tokenizer.for_searching()
    languages = (lang,) if lang else searcher.model.vocabulary.languages
    if not lang and len(text) > _LONGEST_SHORT_QUERY:
        languages = (detected_language(text, languages, only_expected=True)[0],)
    words = {x: tokenizer.tokenize(text, x)[0] for x in languages}
    doubts = _doubts(searcher, words) if len(words) > 1 else dict.fromkeys(words, 0.0)
    found = []
    for own, doubt in sorted(doubts.items(), key=lambda entry: entry[1]):
        phrases = (tokenizer.tokenize(quoted, own)[0] for quoted in _QUOTED.findall(text))
        query = searcher.parse(own, Counter(words[own]))
        found.append(query._replace(phrases=list(filter(None, phrases)), doubt=doubt))
    return found


def _doubts(searcher: Searcher, words: dict[str, list[str]]) -> dict[str, float]:
    """Of the possible languages: the logarithm of how much likelier the likeliest is."""
    fits = {lang: _fit(searcher, lang, own) for lang, own in words.items() if own}
    fewest = min((fit.unknown_letters for fit in fits.values()), default=0)
    rates = {lang: fit.log_rate for lang, fit in fits.items() if fit.unknown_letters == fewest}
    return {lang: max(rates.values()) - rate for lang, rate in rates.items()}


def _fit(searcher: Searcher, lang: str, words: list[str]) -> _Fit:
    model = searcher.model
    ids = np.array([model.vocabulary.ids_of(lang).get(word, -1) for word in words])
    rates = np.zeros(len(words))
    rates[ids >= 0] = model.word_probabilities(lang, ids[ids >= 0]) @ model.prior_mixture
    if collection := searcher.expander.collection.get(lang):
        spelled = (collection.spelled(without_accents(word)) for word in words)
        tokens = [sum(collection.counts[index] for index, _ in own) for own in spelled]
        rates = np.maximum(rates, np.array(tokens) / collection.counts.sum())
    unknown = sum(len(word) for word, rate in zip(words, rates, strict=True) if not rate)
    return _Fit(unknown, float(np.log(rates + _UNKNOWN_RATE).mean()))
