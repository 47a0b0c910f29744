"""The page of `trends`, which charts one topic at a time."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from mlptm_spark.applications.trends.dates import first_day
from mlptm_spark.applications.trends.findings import Finding
from mlptm_spark.applications.trends.series import RAW, STANDARDISED, Series, all_series, figures
from mlptm_spark.applications.trends.shares import typical_weights
from mlptm_spark.applications.trends.summary import mix_matters, mix_notes, sentence
from mlptm_spark.applications.trends.tally import Tally
from mlptm_spark.pages.templates import filled_page

_MOST_POINTS = 1_000_000  # of all topics' series; each takes 8 bytes
_STEPS = 2**16 - 1  # a figure's square root is stored as so many, which suits small shares too


def trends_page(
    tally: Tally,
    factors: np.ndarray | None,
    labels: Mapping[int, str],
    findings: Sequence[Finding],
    rows: Sequence[dict[str, Any]],
    mix: Mapping[str, Any],
) -> bytes:
    """`labels` is by the topics' ids, in the tally's order. `rows` are the findings' rows."""
    grouping = tally.plan.grouping
    date = grouping.date_place
    series = all_series(tally, factors)
    numbers = {(own.place, own.code): n for n, own in enumerate(series)}
    drawn = [_drawn_for(finding, date, numbers) for finding in findings]
    needed: dict[int, set[int]] = {}  # by topic, the most interesting first
    for finding, own in sorted(zip(findings, drawn, strict=True), key=lambda x: x[0].place != date):
        needed.setdefault(finding.topic, set()).update(own)
    by_size = np.argsort(-series[RAW].sums.weights[-1], kind="stable").tolist()
    needed |= {topic: set() for topic in by_size if topic not in needed}
    kept, common = _fitting(series, needed)
    topics = [topic for topic in by_size if topic in kept]
    further = {topic: sorted(needed[topic].difference(common)) for topic in topics}
    used = sorted({*common, *(n for own in further.values() for n in own)})
    on_page = {n: place for place, n in enumerate(used)}

    typical = typical_weights(series[RAW].sums)
    ids = list(labels)

    def topic_entry(topic: int, shared: np.ndarray) -> dict[str, Any]:
        own = figures([series[n] for n in further[topic]], [topic], typical)[0]
        steps = np.rint(np.sqrt(np.concatenate([shared, own])) * _STEPS).astype("<u2")
        return {
            "id": ids[topic],
            "label": labels[ids[topic]],
            "further": [on_page[n] for n in further[topic]],
            "figures": b64encode(steps.tobytes()).decode(),
        }

    notes = []
    if len(common) < len(series):
        notes.append(
            f"To stay small, the page has {len(common):,} of {len(series):,} series, and those "
            "that a topic's findings name."
        )
    if len(topics) < len(ids):
        notes.append(f"The page has {len(topics):,} of {len(ids):,} topics, with their findings.")
    if date is not None and None in tally.values[date]:
        notes.append("The charts over time leave out the documents that have no date.")
    periods = [] if date is None else [x for x in tally.values[date] if x]
    shared = figures([series[n] for n in common], topics, typical)
    data = {
        "by": grouping.columns,
        "date": grouping.columns[date] if date is not None and periods else None,
        "language": grouping.all_columns[grouping.language_place],
        "periods": [{"name": x, "day": first_day(x).toordinal()} for x in periods],
        "series": [_series_entry(tally, series[n]) for n in used],
        "common": [on_page[n] for n in common],
        "topics": list(map(topic_entry, topics, shared)),
        "findings": [
            _finding_entry(finding, row, date) | {"series": [on_page[n] for n in own]}
            for finding, row, own in zip(findings, rows, drawn, strict=True)
            if finding.topic in kept
        ],
        "mix": mix_notes(mix, rows),
        "notes": [f"{note} The tables have everything." for note in notes],
    }
    html = filled_page(files(__package__) / "page", "trends.html", data=data)
    return f"<!doctype html>\n{html}".encode("utf-8-sig")


def _drawn_for(
    finding: Finding, date: int | None, numbers: Mapping[tuple[int | None, int], int]
) -> list[int]:
    """The series that show what it claims, and last any that causes it."""
    cause = finding.cause
    keys: list[tuple[int | None, int]]
    if finding.place != date:
        keys = [(finding.place, side[0]) for side in finding.sides]
    elif cause:
        keys = [(None, RAW), (None, STANDARDISED)]
    else:
        keys = [(None, STANDARDISED if (None, STANDARDISED) in numbers else RAW)]
    if cause and cause.place != date:
        keys.append((cause.place, cause.codes[0]))
    return [numbers[key] for key in keys]


def _fitting(
    series: Sequence[Series], needed: Mapping[int, set[int]]
) -> tuple[set[int], list[int]]:
    """The topics that the page has room for, and the series that it has for all of those."""
    points = np.array([len(own.documents) for own in series])
    common = [n for n, own in enumerate(series) if own.place is None]
    costs = np.cumsum([points[list(own.union(common))].sum() for own in needed.values()])
    count = max(1, int(np.searchsorted(costs, _MOST_POINTS, "right")))
    others = sorted(range(len(common), len(series)), key=lambda n: -series[n].documents[-1])
    fit = np.searchsorted(
        count * np.cumsum(points[others]), _MOST_POINTS - costs[count - 1], "right"
    )
    return set(list(needed)[:count]), sorted(common + others[:fit])


def _finding_entry(finding: Finding, row: Mapping[str, Any], date: int | None) -> dict[str, Any]:
    """Its pairs have the lower side first."""
    is_over_time = finding.place == date
    shares, standardised = (
        [row[f"lower_{x}"], row[f"higher_{x}"]] for x in ("share", "standardised")
    )
    return {
        "kind": row["kind"],
        "topic": row["topic"],
        "sentence": sentence(row, is_over_time),
        "shares": shares,
        "standardised": standardised if mix_matters(row) else None,
        "interval": [row["low"], row["high"]],
        "periods": [[own[0], own[-1]] for own in finding.sides] if is_over_time else None,
    }


def _series_entry(tally: Tally, series: Series) -> dict[str, Any]:
    place = series.place
    return {
        "column": None if place is None else tally.plan.grouping.all_columns[place],
        "value": None if place is None else tally.values[place][series.code],
        "standardised": series.factors is not None,
        "periods": series.periods.tolist(),
        "documents": np.rint(series.documents).astype(int).tolist(),
    }
