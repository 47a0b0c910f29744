"""For `every_job`: the seconds of each call in Python, by whichever version is imported."""

import gzip
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mlptm_spark


def main(work: Path, indexed: Path, articles: Path, result: Path) -> None:
    with (gzip.open if articles.suffix == ".gz" else open)(articles, "rb") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    openings = [text[:80] for text in texts[:100]]
    seconds = {}

    def timed(name: str, call: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        found = call()
        seconds[name] = time.perf_counter() - started
        return found

    model = timed("load", lambda: mlptm_spark.load(work / "model", work / "lexicon"))
    other = model.languages[1]
    timed("first infer", lambda: model.infer(openings[0], "en"))
    timed("infer of all", lambda: model.infer(texts, "en"))
    timed("100 infer", lambda: [model.infer(text, "en") for text in openings])
    timed("100 compare", lambda: [model.compare(text, text, "en") for text in texts[:100]])
    timed("topics", model.topics)
    timed("100 translate", lambda: [model.translate("war", "en", other) for _ in range(100)])
    index = timed("open_index", lambda: mlptm_spark.open_index(indexed))
    (hit, *_) = timed("first search", lambda: index.search("war", "en"))
    timed("100 search", lambda: [index.search(text, "en") for text in openings])
    timed("similar", lambda: index.similar(hit.id, hit.lang))
    result.write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
