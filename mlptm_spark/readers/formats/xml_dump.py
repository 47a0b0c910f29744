"""MediaWiki's XML export. Spark splits a file at `</page>`, and each page is parsed on its own."""

import html
import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from mlptm_spark.engine.runner import Runner
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import (
    ARTICLE,
    END,
    OTHER_NAMESPACE,
    REDIRECT,
    TO_SECTION,
    UNREADABLE,
    Format,
    Page,
    ReadOptions,
)
from mlptm_spark.readers.records import Records, assemble_records, read_records
from mlptm_spark.readers.titles import redirect_target
from mlptm_spark.text.wiki.page_marks import wikitext_mark
from mlptm_spark.text.wiki.wiki_names import WikiNames
from mlptm_spark.text.wiki.wikitext import Stripper

_FILE_KEY = "6"
_CATEGORY_KEY = "14"
_ROOT = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<mediawiki[\s>]", re.DOTALL)
# The same root opens the log, and the stubs that have a page's size but not its text.
_WITHOUT_ARTICLES = re.compile(
    rb'<logitem>|<text(?=[^<>]* (?:id|location)=)[^<>]* bytes="[1-9][^<>]*/>'
)
_HISTORY_NAME = re.compile(r"meta-history|content_history")
_SECOND_REVISION = re.compile(rb"</revision>\s*<revision>")
_REVISION_ID = re.compile(rb"<revision>\s*<id>(\d{1,18})")
_DATABASE = re.compile(rb"<dbname>(\w+)")
_LANGUAGE = re.compile(r'xml:lang="([\w-]+)"')
_NAMESPACE = re.compile(r'<namespace key="(-?\d+)"[^<>]*>([^<]+)</namespace>')
_TITLE = re.compile(rb"<title>([^<]{1,500})")
_CASE_SENSITIVE = re.compile(r'<case>\s*case-sensitive|<namespace key="0" case="case-sensitive"')


class XmlDump(Format):
    name = "a MediaWiki XML dump with text"
    end_mark = "</mediawiki>"
    is_dump = True

    def __init__(self, lang: str, files: Sequence[InputFile], options: ReadOptions) -> None:
        super().__init__(lang, files, options)
        headers = b"".join(file.head.partition(b"<page>")[0] for file in files)
        header = headers.decode(errors="replace")
        self._wiki = next(filter(None, map(self.wiki_of, files)), None)
        self._namespaces = {html.unescape(name): key for key, name in _NAMESPACE.findall(header)}
        own = (
            [name for name, key in self._namespaces.items() if key == wanted]
            for wanted in (_FILE_KEY, _CATEGORY_KEY)
        )
        names = WikiNames.of([lang, *_LANGUAGE.findall(header)], *own)
        self._stripper = Stripper(names, options.rules)
        self.case_sensitive = bool(_CASE_SENSITIVE.search(header))

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return bool(_ROOT.match(file.head)) and not _WITHOUT_ARTICLES.search(file.head)

    @staticmethod
    def wiki_of(file: InputFile) -> str | None:
        found = _DATABASE.search(file.head)
        return found[1].decode() if found else None

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        return read_records(runner, files, separator="</page>")

    def parse(self, record: bytes) -> Iterator[Page]:
        before, opening, page = record.partition(b"<page>")
        if b"</mediawiki>" in before:
            yield Page(END)
        if not opening:
            return
        try:
            yield self._page(ElementTree.fromstring(b"".join((opening, page, b"</page>"))))
        except (ElementTree.ParseError, ValueError) as error:
            title = _TITLE.search(page)
            name = title[1].decode(errors="replace") if title else "a page without a title"
            yield Page(UNREADABLE, title=name, text=str(error))

    def _page(self, page: ElementTree.Element) -> Page:
        title = page.findtext("title")
        page_id = page.findtext("id")
        revisions = page.findall("revision")
        if not title or not page_id or not revisions:
            raise ValueError("no title, id or revision")
        if not self._in_main_namespace(title, page.findtext("ns")):
            return Page(OTHER_NAMESPACE)
        texts = ((int(r.findtext("id") or 0), r.findtext("text", "")) for r in revisions)
        number, wikitext = max(texts)
        if (redirect := page.find("redirect")) is not None:
            target, section = redirect_target(wikitext)  # the title attribute lacks the section
            mark = TO_SECTION if section else None
            return Page(REDIRECT, page_id, title, redirect.get("title") or target, mark=mark)
        marks = self.options.marks
        mark = wikitext_mark(wikitext, self.lang, marks) if marks else None
        return Page(ARTICLE, page_id, title, wikitext, number, True, wiki=self._wiki, mark=mark)

    def prose(self, text: str) -> str:
        return self._stripper.prose(text)

    def _in_main_namespace(self, title: str, namespace: str | None) -> bool:
        if namespace is not None:
            return namespace.strip() == "0"
        prefix, colon, _ = title.partition(":")
        return not (colon and prefix in self._namespaces)


class XmlHistory(XmlDump):
    """A page's history may be gigabytes, so it streams past, and only the newest revision stays."""

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        is_history = _HISTORY_NAME.search(str(file)) or _SECOND_REVISION.search(file.head)
        return bool(is_history) and XmlDump.recognises(file, options)

    def is_unsplittable(self, file: InputFile) -> bool:
        return True

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        return assemble_records(runner, files, "</revision>", newest_revisions)


def newest_revisions(_: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """From a file split at `</revision>`, the records of one that was split at `</page>`."""
    header = b""
    newest = (-1, b"")
    for piece in pieces:
        before, opening, revision = piece.partition(b"<revision>")
        if b"</page>" in before:
            rest, *without_revision, following = before.split(b"</page>")
            yield 0, header + newest[1] + rest
            yield from ((0, page) for page in without_revision)
            header = following
            newest = (-1, b"")
        elif not header:
            header = before
        if opening:
            number = _REVISION_ID.match(opening + revision[:100])
            revision_id = int(number[1]) if number else 0
            newest = max(newest, (revision_id, b"<revision>%s</revision>" % revision))
    yield 0, header  # the end mark, or the start of a page that was cut
