"""Feed a parser random mixtures of its marks, for crashes and slow cases.

Every tenth input repeats its parts to 200,000 characters, where quadratic time would show.
"""

import argparse
import random
import time
from collections.abc import Callable

from harness import show

from mlptm_spark.readers.links.sql_dump import SqlTable
from mlptm_spark.readers.links.sql_tables import SqlLinks, Wikis
from mlptm_spark.text.html_text import page_text
from mlptm_spark.text.page_marks import wikitext_mark
from mlptm_spark.text.tokenizer import Tokenizer
from mlptm_spark.text.wiki_names import WikiNames
from mlptm_spark.text.wikitext import Stripper

LONG, SLOW_SECONDS = 200_000, 1.0
PLAIN = ["a", "word ", " ", "\n", "\t", "\0", "1", "é", "ſ", "İ", "中", "\r", "-", ".", "x=y"]
WIKITEXT = [
    *"{{ }} { } [[ ]] [ ] | || ! !! = == '' ''' ' \" : ; * # < > / -{ }-".split(),
    *"& &# &#x &amp; __ __A".split(),
    *"<ref> </ref> <ref <!-- --> <nowiki> </nowiki> <gallery> </gallery> <b <br/> <math>".split(),
    *"{{small| {{lang| {{convert| {{see|name= {{formatnum: {{!}} [[File: |thumb| .jpg".split(),
    *("[http://", "\n{|", "\n|", "\n|-", "\n|}", "\n!", "\n=", "zh-hans:", "[[de:", "px", " a="),
    *"<sup> </sup> <rt> => zh-cn: l''' {{ill| {{MV| {{plainlist| |99= {{shy}}".split(),
]
TEXT = [
    *"< > </ /> <b> </b> </i> <div> <p> <td> <body> <a <script> </script> <svg> <title>".split(),
    *"<!-- --> <![CDATA[ <!doctype <sup> </sup> = =\" =' \" ' & &amp; amp; &lt; &#x &# ;".split(),
    *"http:// www. .com a. @ / : ( ) ? _ ™ ² ㌔ Σ צ ׳ ی o ò".split(),
    *(" hidden", " a=", "\u00ad", "\u0301", "\u0316", "\u200c", "\u2060", "\u064e"),
]
SQL = [
    *"( ) , ; ' '' \\ \\' ),( ); NULL ` # 'fr' (1,'fr',' ') 99999999999999999999".split(),
    *("INSERT INTO `langlinks` VALUES ", "INSERT INTO `a` (", "CREATE TABLE `a` (", "\n  `b` x,"),
    *("\n)", "-- ", "Database: ", "-- Dump completed", "\udcff", "(1,'fr','A'),"),
]
STRIPPER = Stripper(WikiNames.of(["de"]))
TOKENIZER = Tokenizer.create("auto", {})
TABLE = SqlTable("langlinks", ("ll_from", "ll_lang", "ll_title"), "enwiki", True)
LINKS = SqlLinks(TABLE, "langlinks", "en", Wikis({"en": None, "fr": None}))


def read_wikitext(text: str) -> None:
    STRIPPER.prose(text).encode()
    wikitext_mark(text, "en", ("disambiguation", "stub"))


def read_text(text: str) -> None:
    languages = ("en", "he", "uz", "vi", "ps", "tr")
    TOKENIZER.tokenize(text, languages[len(text) % len(languages)])


def read_html(text: str) -> None:
    page_text(text)[1].encode()


def read_sql(text: str) -> None:
    content = text.encode(errors="surrogateescape")
    SqlTable.from_head(content[: 1 << 16])
    list(LINKS.parse(content.splitlines()))


def fuzz(read: Callable[[str], None], marks: list[str], seconds: float, seed: int) -> None:
    generator = random.Random(seed)
    inputs = 0
    slowest = 0.0
    end = time.process_time() + seconds
    while time.process_time() < end:
        inputs += 1
        most = 30 if inputs % 10 else 4
        parts = ["".join(generator.choices(marks, k=generator.randint(1, most))) for _ in range(5)]
        times = [
            1 if inputs % 10 or n % 2 == 0 else LONG // 2 // len(x) for n, x in enumerate(parts)
        ]
        started = time.process_time()
        try:
            read("".join(part * n for part, n in zip(parts, times, strict=True)))
        except Exception as error:
            raise SystemExit(f"{error!r} on {parts} times {times}") from error
        slowest = max(slowest, time.process_time() - started)
        if slowest > SLOW_SECONDS:
            raise SystemExit(f"{slowest:.1f} s on {parts} times {times}")
    show(read.__name__, inputs=inputs, slowest_seconds=slowest)


def main() -> None:
    parsers = {
        "wikitext": (read_wikitext, WIKITEXT + PLAIN),
        "text": (read_text, TEXT + PLAIN),
        "html": (read_html, TEXT + PLAIN),
        "sql": (read_sql, SQL + PLAIN),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=list(parsers))
    parser.add_argument("--seconds", type=float, default=600, help="of processor time")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    fuzz(*parsers[options.parser], options.seconds, options.seed)


if __name__ == "__main__":
    main()
