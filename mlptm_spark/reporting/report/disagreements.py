"""The signs that a topic does not mean the same in all its languages."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

from mlptm_spark.text.languages.codes import written_language
from mlptm_spark.text.languages.stopwords import default_stopwords

# A language is scarce if its share of a topic is below this part of its overall share.
_MIN_LANGUAGE_SHARE = 0.2
# Two languages are apart if the topic's NPMI is at least `_COHERENT_NPMI` within each, while its
# NPMI across them is below `_MIN_CROSS_NPMI_RATIO` times the lower of those two.
_COHERENT_NPMI = 0.05
_MIN_CROSS_NPMI_RATIO = 0.33
_UNTRANSLATED_WORDS = 3  # English function words among another language's top ten


def disagreements(
    tokens: Mapping[str, float],
    overall: Mapping[str, float],
    npmi: Mapping[str, float],
    top_words: Mapping[str, Sequence[str]],
) -> Iterator[dict[str, Any]]:
    """At most one flag of each `kind`, with the `languages` that it is about.

    `tokens` has the topic's tokens in each language, `overall` each language's share of the whole
    corpus, and `npmi` the topic's coherence within and across languages.
    """
    total = sum(tokens.values())
    scarce = [x for x, count in tokens.items() if count < _MIN_LANGUAGE_SHARE * overall[x] * total]
    if scarce:
        share = round(sum(tokens[lang] for lang in scarce) / total, 4)
        usual = round(sum(overall[lang] for lang in scarce), 4)
        yield {"kind": "scarce", "languages": scarce, "share": share, "overall": usual}
    untranslated = [
        lang
        for lang, words in top_words.items()
        if len(_english_words_in(lang).intersection(words)) >= _UNTRANSLATED_WORDS
    ]
    if untranslated:
        yield {"kind": "untranslated", "languages": untranslated}
    pairs = [
        (first, second)
        for first, second in combinations([x for x in tokens if x not in scarce], 2)
        if (within := min(npmi.get(first, -1), npmi.get(second, -1))) >= _COHERENT_NPMI
        and npmi.get(f"{first}-{second}", 1) < _MIN_CROSS_NPMI_RATIO * within
    ]
    apart = []
    others = {lang for pair in pairs for lang in pair}
    while pairs:  # as few languages as account for all the pairs
        apart.append(Counter(lang for pair in pairs for lang in pair[::-1]).most_common(1)[0][0])
        pairs = [pair for pair in pairs if apart[-1] not in pair]
    if apart:
        yield {"kind": "apart", "languages": sorted(apart), "others": sorted(others - {*apart})}


@cache
def _english_words_in(lang: str) -> frozenset[str]:
    """The English function words that are foreign to a language."""
    is_english = written_language(lang) == "en"
    return frozenset(() if is_english else default_stopwords("en")) - {*default_stopwords(lang)}
