"""Reading the outputs of `lexicon`, each of which has one pair of languages or all pairs."""

from collections.abc import Collection, Sequence
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import Output

LexiconsByPair = dict[frozenset[str], Output]


def lexicons_by_pair(
    lexicons: Sequence[Output], needed: Collection[str] | None = None
) -> LexiconsByPair:
    """The last lexicon that serves each pair of languages.

    Given the `needed` languages, a lexicon of all pairs offers just those among them and their
    pivots.
    """
    by_pair = {}
    for lexicon in lexicons:
        pairs = set(map(frozenset, combinations(lexicon.manifest["languages"], 2)))
        if directions := lexicon.manifest.get("directions"):
            pivots = {frozenset((x["source"], x["target"])): x["through"] for x in directions}
            wanted = set(needed or lexicon.manifest["languages"])
            wanted |= {pivot for pair, pivot in pivots.items() if pair <= wanted}
            pairs = {pair for pair in pivots if pair <= wanted}
        by_pair.update(dict.fromkeys(pairs, lexicon))
    return by_pair


def read_translations(by_pair: LexiconsByPair) -> pa.Table:
    """The rows of `translations` for both directions of each pair."""
    tables = [schemas.TRANSLATIONS.empty_table()]
    for lexicon in {id(each): each for each in by_pair.values()}.values():
        pairs = [sorted(pair) for pair, each in by_pair.items() if each is lexicon]
        directions = pa.array([" ".join(x) for pair in pairs for x in (pair, pair[::-1])])
        for part in lexicon.parts("translations"):
            own = pc.binary_join_element_wise(part["source_lang"], part["target_lang"], " ")
            tables.append(part.filter(pc.is_in(own, directions)).cast(schemas.TRANSLATIONS))
    return pa.concat_tables(tables)


def pivots_of(by_pair: LexiconsByPair) -> dict[str, dict[str, str]]:
    """By source and target language, the one that a lexicon joined them through."""
    pivots: dict[str, dict[str, str]] = {}
    for pair, lexicon in by_pair.items():
        for each in lexicon.manifest.get("directions", []):
            if each["through"] and pair == {each["source"], each["target"]}:
                pivots.setdefault(each["source"], {})[each["target"]] = each["through"]
    return pivots
