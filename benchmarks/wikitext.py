"""The wikitext stripper on real dumps: its speed on one core, and the articles that keep markup."""

import bz2
import gzip
import re
import time
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from harness import arguments, show

from mlptm_spark.text.tokenizer import RULES
from mlptm_spark.text.wiki_names import WikiNames
from mlptm_spark.text.wikitext import Stripper

MARKUP = re.compile(
    r"\{\{|\}\}|\[\[|\]\]|\|thumb|</?[a-zA-Z][a-zA-Z0-9]*(?: [^<>]*)?/?>|&(?:[a-zA-Z]{2,8}|#\d+);"
    r"|\{\||\|\}|^\s*\|-|\|\||\b(?:colspan|rowspan|bgcolor|align|style|class) *=",
    re.MULTILINE,
)
DUMPS = {
    "en": "xml/enwiki-*",
    "it": "xml/itwiki-*",
    "ja": "xml/jawiki-*",
    "ltg": "xml/ltgwiki-*",
    "zh": "xml/zhwiki-*",
    "fr": "xml/frwiki-*",
    "el": "parts/*",
}
REPEATS = 5


def articles(file: Path) -> Iterator[tuple[str, str]]:
    content = file.read_bytes()
    content = {".bz2": bz2.decompress, ".gz": gzip.decompress}.get(file.suffix, bytes)(content)
    for record in re.findall(rb"<page>.*?</page>", content, re.DOTALL):
        page = ElementTree.fromstring(record)
        if page.findtext("ns", "0") == "0" and page.find("redirect") is None:
            yield page.findtext("title", ""), page.findtext("revision/text", "")


def measure(name: str, lang: str, files: list[Path], rules: int) -> tuple[float, float]:
    """Returns the megabytes and the seconds."""
    pages = [page for file in files for page in articles(file)]
    stripper = Stripper(WikiNames.of([lang]), rules)
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        texts = [stripper.prose(wikitext) for _, wikitext in pages]
        times.append(time.process_time() - started)
    megabytes = sum(len(wikitext.encode()) for _, wikitext in pages) / 1e6
    marked = [title for (title, _), text in zip(pages, texts, strict=True) if MARKUP.search(text)]
    show(name, articles=len(pages), megabytes_a_second=megabytes / min(times), with_markup=marked)
    return megabytes, min(times)


def main() -> None:
    parser = arguments(__doc__, "a folder with xml/, parts/ and berlin/")
    parser.add_argument("--rules", type=int, default=RULES, help="the tokenizer's")
    options = parser.parse_args()
    data = options.data
    rules = options.rules
    found = [measure(glob, lang, sorted(data.glob(glob)), rules) for lang, glob in DUMPS.items()]
    for file in sorted(data.glob("berlin/*")):
        found.append(measure(f"berlin/{file.name}", file.name.partition(".")[0], [file], rules))
    megabytes, seconds = map(sum, zip(*found, strict=True))
    show("all", megabytes=megabytes, megabytes_a_second=megabytes / seconds)


if __name__ == "__main__":
    main()
