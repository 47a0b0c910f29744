"""How soon a model's report answers in a browser, and how many of its passages repeat another."""

import os
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from browser import chromium
from harness import arguments, mlptm, show
from rapidfuzz import fuzz, process

_OPENINGS = 5
_NEARLY = 80  # percent of their characters that two passages share, in order
_AFTER_A_FRAME = """() => new Promise(done =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"""
_PASSAGES = """data.topics.flatMap(topic => Object.values(topic.examples).flat())
    .map(example => example.passage.join("")).filter(Boolean)"""


def main() -> None:
    parser = arguments(needs_data=False)
    parser.add_argument("model", type=Path)
    parser.add_argument("--query", default="volcanos", help="the first search")
    options = parser.parse_args()
    file = options.work.resolve() / "report.html"
    seconds, result = mlptm("report", "--model", options.model, "--output", file, "--overwrite")
    megabytes = file.stat().st_size / 1e6
    show("report", topics=result["counts"]["topics"], seconds=seconds, megabytes=megabytes)
    timings: dict[str, list[float]] = defaultdict(list)
    with chromium() as browser:
        for _ in range(_OPENINGS):
            page = browser.new_page()
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable")
            page.goto(file.as_uri(), wait_until="commit")
            for name, part in (
                ("topic_shown", "#words li"),
                ("map_drawn", "#map[aria-busy=false]"),
            ):
                page.wait_for_function("part => document.querySelector(part)", arg=part)
                timings[name].append(page.evaluate(_AFTER_A_FRAME))
            # The page's own processor time, which other programs hardly change.
            metrics = tools.send("Performance.getMetrics")["metrics"]
            timings["processor"] += [x["value"] for x in metrics if x["name"] == "ProcessTime"]
            before = page.evaluate(_AFTER_A_FRAME)
            page.fill("#search", options.query)
            timings["first_search"].append(page.evaluate(_AFTER_A_FRAME) - before)
            passages = page.evaluate(_PASSAGES)
            page.close()
    show("opening", **{name: median(own) for name, own in timings.items()}, load=os.getloadavg()[0])
    # By characters, so that the measure owes nothing to the report's own filter.
    likeness = process.cdist(passages, passages, scorer=fuzz.ratio, score_cutoff=_NEARLY)
    np.fill_diagonal(likeness, 0)
    closest = likeness.max(axis=1, initial=0)
    repeats = int((closest == 100).sum())
    show("passages", all=len(passages), repeats=repeats, nearly=int((closest > 0).sum()) - repeats)
