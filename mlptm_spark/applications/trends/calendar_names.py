"""The names of months and weekdays, from Unicode's locale data."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from babel import Locale

_LANGUAGES = (
    "en en_GB af ar bg bs ca cs da de de_AT el es et eu fa fi fr gl he hi hr hu id is it lt lv mk "
    "ms nb nl pl pt ro ru sk sl sq sr sr_Latn sv sw tr uk"
).split()
_SHORTEST = 3  # letters; a shorter name may be any other word


def _names(by_context: Mapping[str, Mapping[str, Mapping[int, str]]]) -> Iterator[tuple[str, int]]:
    """In folded case. Some languages have one form within a date, and another alone."""
    for by_width in by_context.values():
        for width in ("wide", "abbreviated"):
            for number, name in by_width[width].items():
                if len(word := name.casefold().rstrip(".")) >= _SHORTEST:
                    yield word, number


ENGLISH_WEEKDAYS = dict(_names(Locale("en").days))


def months_named(words: list[str]) -> dict[str, int]:
    """By language, the month that one of these words names; empty if none does.

    Of two names the last counts, since `mar` is a Tuesday too.
    """
    names = (word for word in reversed(words) if word not in ENGLISH_WEEKDAYS)
    return next(filter(None, (_months().get(x) for x in names if len(x) >= _SHORTEST)), {})


@cache
def _months() -> dict[str, dict[str, int]]:
    months: dict[str, dict[str, int]] = defaultdict(dict)
    for language in _LANGUAGES:
        for name, number in _names(Locale.parse(language).months):
            months[name][language] = number
    return dict(months) | {"mrz": {"de": 3}, "mär": {"de": 3}}  # as Excel shortens it
