"""The page of `trends`, which charts one topic at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from mlptm_spark.applications.trends.dates import first_day
from mlptm_spark.applications.trends.grouping import Cell, Grouping
from mlptm_spark.applications.trends.shares import Sums
from mlptm_spark.pages.templates import filled_page

# A *series* is a combination of values in the columns other than the date.
_MOST_LINES = 8  # series, if there is a date
_MOST_BARS = 40  # series, if there is none
_MOST_FIGURES = 400_000  # cells times topics; beyond that, the page has only some of the topics


def trends_page(
    grouping: Grouping,
    cells: Sequence[Cell],
    sums: Sums,
    bounds: tuple[np.ndarray, np.ndarray],
    labels: Mapping[int, str],
    findings: list[dict[str, Any]],
) -> bytes:
    """`labels` has the topics' ids, in the order of the columns."""
    place = grouping.date_place
    series = [tuple(x for n, x in enumerate(cell) if n != place) for cell in cells]
    sizes = Counter[Cell]()
    for own, documents in zip(series, sums.documents.tolist(), strict=True):
        sizes[own] += documents
    gaps = {each[side] for each in findings[:_MOST_LINES] for side in ("lower", "higher")}
    ranked = sorted(sizes, key=lambda own: (gaps.isdisjoint(own), -sizes[own]))
    largest = set(ranked[: _MOST_BARS if place is None else _MOST_LINES])
    numbers = {own: n for n, own in enumerate(x for x in sizes if x in largest)}
    periods = [None if place is None else cell[place] for cell in cells]
    rows = [n for n, own in enumerate(series) if own in largest and (place is None or periods[n])]
    noted = {each["topic"] for each in findings}
    ids = list(labels)
    overall = sums.weights.sum(axis=0) / sums.documents.sum()
    by_interest = sorted(range(len(ids)), key=lambda k: (ids[k] not in noted, -overall[k]))
    kept = sorted(
        by_interest[: max(1, _MOST_FIGURES // max(1, len(rows)))], key=lambda k: -overall[k]
    )
    notes = []
    if len(largest) < len(sizes):
        notes.append(f"The page has {len(largest)} of {len(sizes):,} series.")
    if len(kept) < len(ids):
        notes.append(f"The page has {len(kept):,} of {len(ids):,} topics.")
    if place is not None and None in periods:
        notes.append("The page leaves out the documents that have no date.")
    figures = np.stack([sums.shares, *bounds])[:, rows].round(5)
    shown = {ids[k] for k in kept}
    data = {
        "columns": [x for n, x in enumerate(grouping.columns) if n != place],
        "date": None if place is None else grouping.columns[place],
        "series": list(numbers),
        "cells": [
            {
                "series": numbers[series[row]],
                "period": (period := periods[row]),
                "day": period and first_day(period).isoformat(),
                "documents": int(sums.documents[row]),
            }
            for row in rows
        ],
        "topics": [
            {"id": ids[k], "label": labels[ids[k]], "figures": figures[:, :, k].T.tolist()}
            for k in kept
        ],
        "findings": [each for each in findings if each["topic"] in shown],
        "notes": [f"{note} The table trends has everything." for note in notes],
    }
    html = filled_page(files(__package__) / "page", "trends.html", data=data)
    return f"<!doctype html>\n{html}".encode("utf-8-sig")
