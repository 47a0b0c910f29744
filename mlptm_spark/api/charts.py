"""The pages' charts, as Bokeh figures that a program can change."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, FixedTicker, NumeralTickFormatter, PlainText
from bokeh.palettes import Category10_10
from bokeh.plotting import figure

from mlptm_spark.applications.trends.dates import first_day

_BAR_PIXELS = 22
_LARGEST_MARK = 50  # pixels
_SHARE = "@share{0.0%}"


def bar_chart(title: str, names: Sequence[str], shares: Iterable[float]) -> Any:
    """The first bar is on top. Bokeh would read a plain string between `$$` as a formula."""
    places = [-n for n in range(len(names))]
    rows: dict[str, Any] = {"y": places, "name": list(names), "share": list(shares)}
    chart = _figure(title, [("", "@name"), ("Share", _SHARE)], x_axis_label="Share")
    chart.hbar(y="y", right="share", height=0.8, source=ColumnDataSource(rows))
    chart.height = 100 + _BAR_PIXELS * len(names)
    chart.x_range.start = 0
    chart.xaxis.formatter = NumeralTickFormatter(format="0[.]0%")
    chart.yaxis.ticker = FixedTicker(ticks=places)
    chart.yaxis.major_label_overrides = {-n: PlainText(text=x) for n, x in enumerate(names)}
    chart.ygrid.visible = False
    return chart


def map_chart(positions: np.ndarray, names: Sequence[str], shares: np.ndarray) -> Any:
    sizes = _LARGEST_MARK * np.sqrt(shares / shares.max())
    rows = {"x": positions[:, 0], "y": positions[:, 1], "size": sizes, "share": shares}
    chart = _figure("Near topics share words", [("", "@name"), ("Share", _SHARE)])
    chart.scatter(size="size", alpha=0.6, source=ColumnDataSource(rows | {"name": list(names)}))
    chart.axis.visible = chart.grid.visible = False
    return chart


def training_chart(history: Sequence[dict[str, float]], name: str) -> Any:
    rows = {key: [point[key] for point in history] for key in ("sweep", name)}
    title = "Topics in use" if name == "topics" else "Log-likelihood per token"
    chart = _figure(title, [("Sweep", "@sweep"), (title, f"@{name}")], x_axis_label="Sweep")
    chart.line("sweep", name, line_width=2, source=ColumnDataSource(rows))
    return chart


def share_chart(
    rows: pd.DataFrame,
    date: str | None,
    others: list[str],
    standardised: pd.DataFrame | None = None,
) -> Any:
    """From one topic's rows of `trends`: a line for each series or, without a date, a bar."""
    title = f"{rows['topic'].iloc[0]} {rows['topic_label'].iloc[0]}"
    series = [", ".join(x or "none" for x in own) or "all" for own in rows[others].to_numpy()]
    cells = rows[["share", "low", "high", "documents"]].assign(name=series)
    if date is None:
        chart = bar_chart(title, series, cells["share"].tolist())
        places = [-n for n in range(len(cells))]
        chart.segment(cells["low"], places, cells["high"], places, color="black")
        return chart
    cells = cells.assign(period=rows[date])
    if standardised is not None:
        whole = standardised.assign(period=standardised[date], name="all, with the mix fixed")
        cells = pd.concat([cells, whole[cells.columns]], ignore_index=True)
    cells = cells.dropna(subset="period")
    cells["day"] = pd.to_datetime(cells["period"].map(first_day))
    tips = [("", "@name"), ("Period", "@period"), ("Share", _SHARE), ("Documents", "@documents")]
    chart = _figure(title, tips, x_axis_type="datetime", y_axis_label="Share")
    for number, (name, own) in enumerate(cells.sort_values("day").groupby("name")):
        marks: dict[str, Any] = {"source": ColumnDataSource(own), "legend_label": name}
        marks["color"] = Category10_10[number % len(Category10_10)]
        chart.varea("day", "low", "high", alpha=0.15, **marks)
        chart.line("day", "share", line_width=2, **marks)
        chart.scatter("day", "share", **marks)
    chart.hover.renderers = chart.renderers[2::3]
    chart.legend.click_policy = "hide"
    chart.y_range.start = 0
    chart.yaxis.formatter = NumeralTickFormatter(format="0[.]0%")
    return chart


def _figure(title: str, tooltips: list[tuple[str, str]], **options: Any) -> Any:
    chart = figure(tooltips=tooltips, height=400, sizing_mode="stretch_width", **options)
    chart.title.text = PlainText(text=title)  # type: ignore[union-attr]
    return chart
