"""The report of 1,000 topics: its size, and how soon it answers. One text's mixture by `load`."""

import time
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

import psutil
from browser import chromium
from data_files import training_texts
from harness import Bench, arguments, mlptm, show

from mlptm_spark import load

OPENINGS = 7
WORDS = 300
TOPIC_ROW = "#topics li:nth-child(3)"
ELEMENT_EXISTS = "query => !!document.querySelector(query)"
ELEMENT_CENTRE = """query => {
    const box = document.querySelector(query).getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
}"""


def report(bench: Bench) -> None:
    bench.train("large", "--topics", 1000)
    file = (bench.work / "report.html").resolve()
    seconds, _ = mlptm("report", "--model", bench.work / "large", "--output", file, "--overwrite")
    show("report", seconds=seconds, megabytes=file.stat().st_size / 1e6)
    openings(file)


def openings(file: Path) -> None:
    """Each in a browser that has just started."""
    for name, awaited in (("click", TOPIC_ROW), ("map, then click", "#map[aria-busy=false]")):
        timings = []
        for _ in range(OPENINGS):
            with chromium() as browser:
                page = browser.new_page()
                started = time.perf_counter()
                page.goto(file.as_uri(), wait_until="commit")
                page.wait_for_function(ELEMENT_EXISTS, arg=awaited)
                page.mouse.click(*page.evaluate(ELEMENT_CENTRE, TOPIC_ROW))
                page.wait_for_function(ELEMENT_EXISTS, arg=f"{TOPIC_ROW}[aria-selected=true]")
                timings.append(time.perf_counter() - started)
        show(name, median=median(timings), slowest=max(timings))


def one_text(bench: Bench) -> None:
    bench.train("usual", "--topics", 400)
    model = load(bench.work / "usual")
    documents = (text.split() for text in training_texts(bench.data, "fr").values())
    long_enough = (words for words in documents if len(words) >= WORDS)
    timings = []
    for words in islice(long_enough, 501):
        text = " ".join(words[:WORDS])
        started = time.perf_counter()
        model.infer([text], lang="fr")
        timings.append(1000 * (time.perf_counter() - started))
    warm = timings[1:]
    children = len(psutil.Process().children())
    show("infer", median_ms=median(warm), p99_ms=quantiles(warm, n=100)[-1], children=children)


def main() -> None:
    options = arguments(__doc__).parse_args()
    bench = Bench(options.data, options.work)
    bench.prepare()
    one_text(bench)
    report(bench)


if __name__ == "__main__":
    main()
