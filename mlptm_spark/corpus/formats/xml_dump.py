"""MediaWiki's XML export. Spark splits a file at `</page>`, and each page is parsed on its own."""

import html
import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.corpus.files import InputFile, read_records
from mlptm_spark.corpus.formats.base import (
    ARTICLE,
    END,
    OTHER_NAMESPACE,
    REDIRECT,
    UNREADABLE,
    Format,
    Page,
)
from mlptm_spark.errors import InputError
from mlptm_spark.text.wikitext import Stripper

LARGEST_PAGE = 64 << 20  # MediaWiki allows 2 MB a revision
_FILE_AND_CATEGORY_KEYS = ("6", "14")
_ROOT = re.compile(rb"(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<mediawiki[\s>]", re.DOTALL)
_DATABASE = re.compile(r"<dbname>([^<]+)")
_NAMESPACE = re.compile(r'<namespace key="(-?\d+)"[^<>]*>([^<]+)</namespace>')
_TITLE = re.compile(rb"<title>([^<]{1,500})")
_REDIRECT_TEXT = re.compile(r"\s*+#\w++\s*+:?\s*+\[\[([^\[\]|#]+)")


class XmlDump(Format):
    name = "a MediaWiki XML dump"
    end_mark = "</mediawiki>"

    def __init__(self, files: Sequence[InputFile]) -> None:
        headers = [file.head.partition(b"<page>")[0].decode(errors="replace") for file in files]
        wikis = {
            found[1]: str(file.location)
            for file, header in zip(files, headers, strict=True)
            if (found := _DATABASE.search(header))
        }
        if len(wikis) > 1:
            raise InputError(
                f"{' and '.join(wikis.values())} are dumps of different wikis "
                f"({', '.join(wikis)}), but were given for one language. "
                "Give each wiki its own --input."
            )
        self.wiki = next(iter(wikis), None)
        names = {html.unescape(name): key for key, name in _NAMESPACE.findall("".join(headers))}
        self._namespaces = set(names)
        self._stripper = Stripper(name for name in names if names[name] in _FILE_AND_CATEGORY_KEYS)

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_ROOT.match(head))

    def records(self, spark: SparkSession, files: Sequence[InputFile]) -> DataFrame:
        return read_records(spark, files, separator="</page>")

    def parse(self, record: bytes) -> Iterator[Page]:
        before, opening, page = record.partition(b"<page>")
        if b"</mediawiki>" in before:
            yield Page(END)
        if not opening:
            return
        try:
            if len(page) > LARGEST_PAGE:
                raise ValueError(f"larger than {LARGEST_PAGE >> 20} MB")
            yield self._page(ElementTree.fromstring(b"".join((opening, page, b"</page>"))))
        except (ElementTree.ParseError, ValueError) as error:
            title = _TITLE.search(page)
            name = title[1].decode(errors="replace") if title else "a page without a title"
            yield Page(UNREADABLE, title=name, text=str(error))

    def _page(self, page: ElementTree.Element) -> Page:
        title, page_id = page.findtext("title"), page.findtext("id")
        revisions = page.findall("revision")
        if not title or not page_id or not revisions:
            raise ValueError("no title, id or revision")
        if not self._in_main_namespace(title, page.findtext("ns")):
            return Page(OTHER_NAMESPACE)
        number, wikitext = max(
            (int(r.findtext("id") or 0), r.findtext("text", "")) for r in revisions
        )
        if (redirect := page.find("redirect")) is not None:
            named = _REDIRECT_TEXT.match(wikitext)  # old dumps give no title attribute
            return Page(
                REDIRECT, page_id, title, redirect.get("title") or (named[1] if named else "")
            )
        return Page(ARTICLE, page_id, title, self._stripper.prose(wikitext), number, from_wiki=True)

    def _in_main_namespace(self, title: str, namespace: str | None) -> bool:
        if namespace is not None:
            return namespace.strip() == "0"
        prefix, colon, _ = title.partition(":")
        return not (colon and prefix in self._namespaces)
