"""What stands out: rises, falls, gaps between a column's values, and what only a mix explains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlptm_spark.applications.trends.comparison import Comparison, Side, compared
from mlptm_spark.applications.trends.shares import Sums, intervals, summing, typical_weights
from mlptm_spark.applications.trends.tally import Tally, numbered
from mlptm_spark.applications.trends.timeline import ends

LEVEL = 0.95
# The chance of any rise or fall among all topics if there is none, and of any gap in one column.
# Bursts about double it.
_FALSE_ALARMS = 0.01
_SMALLEST = 1e-12


class _Least(NamedTuple):
    """What is worth telling."""

    ratio: float
    difference: float
    of_mix: float  # the part of a difference that the mix must explain, to be named


_LEAST_GAP = _Least(1.5, 0.005, 0.5)
# A share that doubles steadily is only 1.4 times as large in the second half as in the first.
_LEAST_CHANGE = _Least(1.25, 0.001, 0.25)


class Finding(NamedTuple):
    topic: int  # its place in the tally
    place: int  # of the column whose values are compared
    sides: tuple[Sequence[int], Sequence[int]]  # the codes of the values: the lower, the higher
    raw: np.ndarray  # (2,): the sides' shares
    standardised: np.ndarray | None  # None if the sides have too little in common
    margin: float  # of the standardised difference
    standard: np.ndarray | None  # the fixed mix of strata
    cause: "Cause | None"

    @property
    def shares(self) -> np.ndarray:
        """Those that it speaks of."""
        return self.raw if self.cause or self.standardised is None else self.standardised


class Cause(NamedTuple):
    place: int
    codes: Sequence[int]  # of one value, or of a run of periods
    of_sides: np.ndarray  # (2,): its share of their documents


def findings(tally: Tally) -> list[Finding]:
    """At most one for each topic and named column, the largest difference first."""
    grouping = tally.plan.grouping
    best: dict[tuple[int, int], Finding] = {}
    for place in range(len(grouping.columns)):
        if place == grouping.date_place:
            found = _changes(tally, place)
        else:
            found = _gaps(tally, place) if place in tally.plan.fixed else iter(())
        # One that holds comes before a mix, and of mixes the largest.
        for each in sorted(found, key=lambda x: (bool(x.cause), bool(x.cause) * -np.ptp(x.raw))):
            best.setdefault((each.topic, place), each)
    return sorted(best.values(), key=lambda x: (-round(float(np.ptp(x.shares)), 6), *x[:2]))


def as_row(tally: Tally, finding: Finding) -> dict[str, Any]:
    """For the table `findings`, but without the topic's id and label."""
    grouping = tally.plan.grouping
    cause = finding.cause

    def named(place: int, codes: Sequence[int]) -> str | None:
        first, last = (tally.values[place][code] for code in (codes[0], codes[-1]))
        return first if len(codes) == 1 else f"{first} to {last}"

    kind = "mix" if cause else "gap"
    if finding.place == grouping.date_place and not cause:
        kind = "rise" if finding.sides[0][0] < finding.sides[1][0] else "fall"
    row: dict[str, Any] = {
        "kind": kind,
        "column": grouping.all_columns[cause.place if cause else finding.place],
        "compared": grouping.all_columns[finding.place],
        "value": cause and named(cause.place, cause.codes),
    }
    figures = {
        "share": finding.shares,
        "raw": finding.raw,
        "standardised": finding.standardised,
        "of_value": cause.of_sides if cause else None,
    }
    for n, side in enumerate(("lower", "higher")):
        row[side] = named(finding.place, finding.sides[n])
        for name, both in figures.items():
            row[f"{side}_{name}"] = None if both is None else round(float(both[n]), 6)
    if finding.standardised is None:
        return row | {"low": None, "high": None}
    bounds = np.diff(finding.standardised) + np.array([-1, 1]) * finding.margin
    row["low"], row["high"] = bounds.clip(-1, 1).round(6).tolist()
    return row


def _changes(tally: Tally, place: int) -> Iterator[Finding]:
    column = _Column(tally, place)
    pairs = ends(np.bincount(column.codes, column.documents)[: column.count])
    topics = np.arange(tally.sums.weights.shape[1])
    for pair in pairs:
        misses = _FALSE_ALARMS / len(topics) / len(pairs)
        yield from column.judged(pair, topics, misses, _LEAST_CHANGE)


def _gaps(tally: Tally, place: int) -> Iterator[Finding]:
    """Each topic's values that surely have least and most: beside their strata, and as they are."""
    column = _Column(tally, place)
    if column.count < 2:
        return
    sums = Sums(*(field[: column.count] for field in tally.pooled(place).sums))
    bounds = np.array(intervals(sums, typical_weights(sums), 1 - 0.2 / sums.weights.size))
    expected = column.expected(column.strata)[: column.count]
    misses = _FALSE_ALARMS / sums.weights.size / ((column.count - 1) / 2)
    pairs: dict[tuple[int, int], dict[int, None]] = defaultdict(dict)
    for low, high in (bounds / np.maximum(expected, _SMALLEST), bounds):
        for topic, (a, b) in enumerate(zip(high.argmin(axis=0), low.argmax(axis=0), strict=True)):
            if high[a, topic] < low[b, topic] or column.count == 2:
                pairs[(min(a, b), max(a, b)) if a != b else (0, 1)][topic] = None
    for (a, b), topics in pairs.items():
        yield from column.judged(([a], [b]), np.array(list(topics)), misses, _LEAST_GAP)


class _Column:
    """One whose values are compared, with the strata that the other columns form."""

    def __init__(self, tally: Tally, place: int) -> None:
        self.tally = tally
        self.place = place
        self.codes = tally.codes[:, place]
        self.count = sum(value is not None for value in tally.values[place])
        self.parts = tally.parts(place)
        self.documents = self.parts * tally.sums.documents
        # By their places, each unit's codes in the other columns.
        self.others = {n: tally.codes[:, n] for n in tally.plan.fixed if n != place}
        if (date := tally.plan.grouping.date_place) != place:
            # One that only gives these values other names would leave nothing to compare.
            self.others = {n: x for n, x in self.others.items() if not self._is_synonym(n)}
            if date is not None:
                self.others[date] = _spans(tally, date)[tally.codes[:, date]]
        self.strata = numbered(
            np.array([*self.others.values()], int).reshape(-1, len(self.codes)).T
        )

    def _is_synonym(self, other: int) -> bool:
        pairs = self.tally.numbers(self.place, other).max() + 1
        return bool(pairs == len(self.tally.values[other]) == len(self.tally.values[self.place]))

    def expected(self, strata: np.ndarray) -> np.ndarray:
        """(values, topics): the shares if each document had those of its stratum."""
        members = summing(strata, self.parts)
        means = members @ self.tally.sums.weights / (members @ self.tally.sums.documents)[:, None]
        mix = summing(self.codes, self.documents) @ summing(strata).T
        return np.asarray(mix @ means / mix.sum(axis=1)[:, None])

    def judged(
        self,
        pair: tuple[Sequence[int], Sequence[int]],
        topics: np.ndarray,
        misses: float,
        least: _Least,
    ) -> Iterator[Finding]:
        """The findings on these topics between two sides, each of which is some values."""
        rows = [np.flatnonzero(np.isin(self.codes, codes)) for codes in pair]
        sides = [self._side(own, topics) for own in rows]
        fixed = compared(*sides)
        raw = compared(*(side._replace(strata=0 * side.strata) for side in sides))
        assert raw
        holds = _is_clear(fixed, misses, least) if fixed else np.zeros(len(topics), bool)
        changes = raw.shares[1] - raw.shares[0]
        of_mix = _contributions(sides, [side.strata for side in sides]).sum(axis=0)
        is_mix = _is_clear(raw, misses, least) & (of_mix * changes >= least.of_mix * changes**2)
        margins = fixed.margin(1 - LEVEL) if fixed else np.zeros(len(topics))
        for k in np.flatnonzero(holds | is_mix):
            first, second = (fixed if fixed and holds[k] else raw).shares[:, k]
            order = [0, 1] if first < second else [1, 0]
            yield Finding(
                int(topics[k]),
                self.place,
                (pair[order[0]], pair[order[1]]),
                raw.shares[order, k],
                fixed.shares[order, k] if fixed else None,
                float(margins[k]),
                fixed.standard if fixed else None,
                None if holds[k] else self._cause([rows[n] for n in order], topics[[k]]),
            )

    def _side(self, rows: np.ndarray, topics: np.ndarray) -> Side:
        tally = self.tally
        documents, *fields = tally.sums
        sums = Sums(documents[rows], *(field[np.ix_(rows, topics)] for field in fields))
        # A language has one version of each text.
        is_language = self.place == tally.plan.grouping.language_place
        versions = (documents if is_language else tally.versions)[rows] * self.parts[rows]
        return Side(sums.scaled(self.parts[rows]), versions, tally.blocks[rows], self.strata[rows])

    def _cause(self, rows: list[np.ndarray], topic: np.ndarray) -> Cause:
        """The column and the value that best explain why the second side has more."""
        sides = [self._side(own, topic) for own in rows]
        by_column = {
            place: _contributions(sides, [codes[own] for own in rows])[:, 0]
            for place, codes in self.others.items()
        }
        place = max(by_column, key=lambda n: round(by_column[n].sum(), 9))
        codes, added = self.others[place], by_column[place]
        sizes = np.array([np.bincount(codes[own], self.documents[own], len(added)) for own in rows])
        parts = sizes / sizes.sum(axis=1, keepdims=True)
        # What each value explains against all the others. Of two, the one with the topic is named.
        alone = added / np.maximum(1 - sizes.sum(axis=0) / sizes.sum(), _SMALLEST)
        code = np.lexsort((parts[1] - parts[0], alone.round(9)))[-1]
        own_codes = np.unique(self.tally.codes[codes == code, place]).tolist()
        return Cause(place, own_codes, parts[:, code])


def _spans(tally: Tally, date: int) -> np.ndarray:
    """(periods,): numbers from 1, and 0 for the documents without a date."""
    spans = tally.plan.timeline.spans
    return np.array([1 + spans.get(period or "", -1) for period in tally.values[date]])


def _is_clear(comparison: Comparison, misses: float, least: _Least) -> np.ndarray:
    lower, higher = np.sort(comparison.shares, axis=0)
    is_large = higher >= np.maximum(least.ratio * lower, lower + least.difference)
    return np.asarray(is_large & (higher - lower > comparison.margin(misses)))


def _contributions(sides: list[Side], strata: list[np.ndarray]) -> np.ndarray:
    """(strata, topics): what each one's growth from the first side to the second adds to a share.

    This is the part of the mix in Kitagawa's decomposition.
    """
    members = [summing(own, size=1 + max(map(np.max, strata))) for own in strata]
    sizes = np.array([x @ side.sums.documents for x, side in zip(members, sides, strict=True)])
    sums = members[0] @ sides[0].sums.weights + members[1] @ sides[1].sums.weights
    growth = sizes[1] / sizes[1].sum() - sizes[0] / sizes[0].sum()
    means = sums / np.maximum(sizes.sum(axis=0), _SMALLEST)[:, None]
    return np.asarray(growth[:, None] * (means - sums.sum(axis=0) / sizes.sum()))
