"""`prepare` beside gensim's WikiCorpus, on dumps of one and of several copies of the articles.

The peer reads each dump twice, to build its dictionary and to write its corpus. It runs once for
each language, side by side, so that it has both cores too.
"""

import multiprocessing
import re
import runpy
import time
from itertools import product
from pathlib import Path

from data_files import LANGUAGES, training_texts
from gensim.corpora import MmCorpus, WikiCorpus
from harness import arguments, profiled, show

SAMPLE_BUILDER = Path(__file__).resolve().parent.parent / "data-samples/build.py"
# What is left of the source's own markup would break ours.
NOT_PROSE = re.compile(r"[^\w.,;()'’-]+")


def dump_of(folder: Path, lang: str) -> Path:
    return folder / f"{lang}wiki-copies-pages-articles-multistream.xml.bz2"


def links_of(folder: Path) -> Path:
    return folder / "frwiki-copies-langlinks.sql.gz"


def with_markup(prose: str) -> str:
    """Gives both tools wikitext to strip: an infobox, links, references and a category."""
    parts = ["{{Infobox subject\n| image = Subject.png\n| area = {{convert|1|km2}}\n}}\n"]
    for position, word in enumerate(NOT_PROSE.sub(" ", prose).split(), 1):
        parts.append(f"[[Page {position}|{word}]] " if position % 20 == 0 else f"{word} ")
        if position % 100 == 0:
            parts.append("<ref>{{cite book |title=A source |year=2008 |page=1}}</ref> ")
    return "".join(parts) + "\n[[Category:Subjects]]"


def write_dumps(articles: Path, folder: Path, copies: int) -> Path:
    """The training articles as two wikis, written by the code that writes the sample wiki."""
    builder = runpy.run_path(str(SAMPLE_BUILDER))
    folder.mkdir(parents=True, exist_ok=True)
    for lang in LANGUAGES:
        texts = {name: with_markup(text) for name, text in training_texts(articles, lang).items()}
        pages = {}
        for page_id, (copy, name) in enumerate(product(range(copies), texts), 1):
            title = f"Article {name}, copy {copy}"
            pages[page_id] = builder["Page"](title, texts[name], links={"en": title})
        dump_of(folder, lang).write_bytes(builder["articles_dump"](lang, pages))
        if lang == "fr":
            links_of(folder).write_bytes(builder["langlinks_dump"](lang, pages))
    return folder


def dump_options(folder: Path) -> list[object]:
    inputs = (f"{lang}={dump_of(folder, lang)}" for lang in LANGUAGES)
    return ["--input", *inputs, "--links", links_of(folder)]


def ours(folder: Path, work: Path) -> float:
    run = profiled("prepare", *dump_options(folder), "--output", work / "prepared", "--overwrite")
    show(
        f"prepare, {folder.name}",
        seconds=run.seconds,
        groups=run.result["counts"]["groups"]["train"],
        driver_gigabytes=max(run.driver),
        worker_gigabytes=max(run.worker),
        steps=run.result["seconds"],
    )
    return run.seconds


def write_with_gensim(dump: Path, output: Path) -> None:
    MmCorpus.serialize(str(output), WikiCorpus(str(dump)))


def peer(folder: Path, work: Path) -> float:
    started = time.perf_counter()
    runs = [
        multiprocessing.Process(
            target=write_with_gensim, args=(dump_of(folder, lang), work / f"{lang}.mm")
        )
        for lang in LANGUAGES
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
        if run.exitcode:
            raise SystemExit("gensim failed.")
    return time.perf_counter() - started


def main() -> None:
    parser = arguments()
    parser.add_argument(
        "--copies", type=int, default=10, help="of each article, in the large dumps"
    )
    options = parser.parse_args()
    articles = options.data / "wikipedia/en-fr"
    small = write_dumps(articles, options.work / "dumps-1", 1)
    large = write_dumps(articles, options.work / f"dumps-{options.copies}", options.copies)
    ours(small, options.work)
    our_seconds = ours(large, options.work)
    peer_seconds = peer(large, options.work)
    show("gensim", seconds=peer_seconds, ratio=peer_seconds / our_seconds)
