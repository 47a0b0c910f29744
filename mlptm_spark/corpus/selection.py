"""Which articles a corpus keeps, and why it drops the others."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.alignment import MEMBERS, Alignment
from mlptm_spark.corpus.withholding import TEST, TRAIN, is_sampled, is_withheld
from mlptm_spark.engine.batches import (
    ADDRESS,
    Batches,
    by_key,
    counted,
    filtered,
    key_numbers,
    places_for,
    ranked_within,
    with_answers,
    with_columns,
)
from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.parsing import PAGES
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.strings.keys import string_keys
from mlptm_spark.strings.spans import Spans

CountsByLanguage = defaultdict[str, Counter[str]]

COPY = "copy"
# A text that so many documents have would be a topic. A few words may well be many people's answer.
_LEAST_COPIES = 10
_SHORTEST_COPY = 5  # tokens
_SHORTEST_WIKI_PAGE = 5  # tokens; a shorter one is a leftover of its templates


_TEXTS = pa.schema([ADDRESS, *map(PAGES.field, ("lang", "id")), ("text", pa.int64())])
_COPIES = pa.schema([("is_copy", pa.bool_())])
_MEASURED = MEMBERS.append(PAGES.field("length"))
_CHOSEN = pa.schema([("group_id", pa.string()), ("split", pa.string())])


class Selection(NamedTuple):
    """What a corpus asks of its articles and groups."""

    min_tokens: dict[str, int]  # by language
    min_languages: int
    sample: float
    test_fraction: float
    drops_copies: bool

    @classmethod
    def of(cls, settings: PrepareSettings, wikis: set[str], cleans: bool) -> Self:
        """`wikis` are languages."""
        usual = {lang: _SHORTEST_WIKI_PAGE if lang in wikis else 1 for lang in settings.input}
        given = settings.min_tokens
        sides = 1 if settings.align == "none" else min(2, len(settings.input))
        return cls(
            usual if given is None else dict.fromkeys(usual, given),
            settings.min_languages or sides,
            settings.sample,
            settings.test_fraction,
            cleans and not settings.keep_boilerplate,
        )


class Fates(NamedTuple):
    """What becomes of the articles: each gets its split, or the reason why it is dropped."""

    documents: Batches  # the kept articles, with their `group_id` and `split`
    members: Batches  # the same without their words, in the places of their groups
    counts: CountsByLanguage
    groups: dict[str, int]  # by split
    lengths: dict[str, Counter[int]]  # by language, how many training documents have each


def promising_articles(
    articles: Articles, members: Batches, selection: Selection
) -> tuple[Articles, dict[str, int]]:
    """Those that may be kept, whatever their words, and how many each language has."""

    def chosen(own: pa.RecordBatch) -> pa.RecordBatch:
        own = own.filter(pc.and_(own["mark"].is_null(), own["group_id"].is_valid()))
        groups = key_numbers(own, "group_id")
        is_whole = np.bincount(groups)[groups] >= selection.min_languages
        own = own.filter(is_whole & is_sampled(own["group_id"], selection.sample))
        return with_columns(own, split=pa.repeat("", len(own)))

    sizes = {lang: counts["articles"] for lang, counts in articles.counts.items()}
    if selection.sample == selection.min_languages == 1:
        return articles, sizes
    promising = by_key(members, MEMBERS, ["group_id"], _places(articles)).map(chosen).keep()
    left = counted(promising, "lang")
    if left.total() == sum(sizes.values()):
        return articles, sizes
    batches = _only_chosen(articles.batches, promising)
    return replace(articles, batches=batches), {lang: left[lang,] for lang in sizes}


def article_fates(articles: Articles, members: Batches, selection: Selection) -> Fates:
    """The `articles` are tokenized, and may be just the promising ones."""
    places = _places(articles)
    measured = members.zip(articles.batches).map(_with_lengths).keep()
    if selection.drops_copies:
        texts = measured.map(lambda own: own.filter(own["text"].is_valid()))
        copies = by_key(texts, _TEXTS, ["lang", "text"], places).map(_copies)
        measured = with_answers(measured, copies, _COPIES).map(_with_copies_marked)
    fates = by_key(measured, _MEASURED, ["group_id"], places).map(partial(_fates, selection)).keep()
    counts: CountsByLanguage = defaultdict(Counter)
    groups = {TRAIN: 0, TEST: 0}
    lengths: dict[str, Counter[int]] = defaultdict(Counter)
    totals = counted(fates, "lang", "split", "counts_group", "length")
    for (lang, fate, counts_group, length), count in totals.items():
        counts[lang][fate] += count
        if fate in groups:
            groups[fate] += count * counts_group
        if fate == TRAIN:
            lengths[lang][length] += count
    kept = fates.map(lambda own: own.filter(pc.is_in(own["split"], pa.array([TRAIN, TEST]))))
    return Fates(_only_chosen(articles.batches, kept), kept, counts, groups, lengths)


def _places(articles: Articles) -> int:
    total = sum(own["articles"] for own in articles.counts.values())
    return places_for(articles.batches.runner, total)


def _only_chosen(articles: Batches, chosen: Batches) -> Batches:
    return with_answers(articles, chosen, _CHOSEN).map(lambda x: filtered(x, x["split"].is_valid()))


def _with_lengths(both: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
    """With a hash as `text`, if the article is long enough to be a copy."""
    members, articles = both
    rows = pc.index_in(members["address"], articles["address"])
    is_short = np.asarray(articles["length"]) < _SHORTEST_COPY
    texts = pa.array(string_keys(*Spans.of(articles["words"])).view(np.int64), mask=is_short)
    return with_columns(members, length=articles["length"].take(rows), text=texts.take(rows))


def _copies(texts: pa.RecordBatch) -> pa.RecordBatch:
    """All but the first of the articles that have a much repeated text, as retweets do."""
    rows, ranks = ranked_within(texts, ["lang", "text"], id="ascending")
    alike = key_numbers(rows, "lang", "text")
    return with_columns(rows, is_copy=(np.bincount(alike)[alike] >= _LEAST_COPIES) & (ranks > 0))


def _with_copies_marked(members: pa.RecordBatch) -> pa.RecordBatch:
    copies = pc.if_else(members["is_copy"], COPY, None)
    return with_columns(members, mark=pc.coalesce(members["mark"], copies))


def _fates(selection: Selection, members: pa.RecordBatch) -> pa.RecordBatch:
    """Of whole groups. A fate is the column `split`; one article of a group `counts_group`."""
    ids = members["group_id"]
    least = [selection.min_tokens[lang] for lang in members["lang"].to_pylist()]
    is_short = np.asarray(members["length"], float) < least  # not if it was never tokenized
    is_marked = np.asarray(members["mark"].is_valid())
    is_usable = ~is_short & ~is_marked
    groups = key_numbers(members, "group_id")
    reasons: list[tuple[np.ndarray, Any]] = [
        (np.asarray(ids.is_null()), "link_conflict"),
        (is_marked, np.asarray(members["mark"], object)),
        (is_short, "too_short"),
        (np.bincount(groups, is_usable)[groups] < selection.min_languages, "too_few_languages"),
        (~is_sampled(ids, selection.sample), "not_sampled"),
        (is_withheld(ids, selection.test_fraction), TEST),
    ]
    fates = np.select([holds for holds, _ in reasons], [fate for _, fate in reasons], TRAIN)
    counts_group = np.zeros(len(members), bool)
    usable = np.flatnonzero(is_usable)
    counts_group[usable[np.unique(groups[usable], return_index=True)[1]]] = True
    return with_columns(members, split=pa.array(fates, pa.string()), counts_group=counts_group)


def require_groups(fates: CountsByLanguage, alignment: Alignment, selection: Selection) -> None:
    untrained = [lang for lang in sorted(selection.min_tokens) if not fates[lang][TRAIN]]
    if not untrained:
        return
    found = fates[untrained[0]]
    least = selection.min_tokens[untrained[0]]
    if found[TEST]:
        raise InputError(f"Every {untrained[0]} article was withheld. Lower --test-fraction.")
    if found["not_sampled"]:
        raise InputError(f"--sample {selection.sample} leaves no {untrained[0]} article. Raise it.")
    for lang in untrained:
        if fates[lang]["too_short"] == fates[lang].total():
            raise InputError(
                f"All {fates[lang].total():,} {lang} articles have fewer than "
                f"{least} words. Check the input, or lower --min-tokens."
            )
    if alignment.method == "links":
        links = ", ".join(f"{n:,} {k.replace('_', ' ')}" for k, n in alignment.link_counts.items())
        remedy = f"Of the links: {links or 'no rows'}. Check that --links is from these wikis."
    else:
        remedy = "Tables are aligned by equal id: check that counterparts share one."
        remedy += " If there are no counterparts, add --align none."
    raise InputError(
        f"No aligned group has an article in {', '.join(untrained)}: a group needs "
        f"{selection.min_languages} languages with {least} words or more. {remedy}"
    )
