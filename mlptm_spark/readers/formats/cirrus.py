"""CirrusSearch dumps: for each page an action line, then a document with its rendered text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from mlptm_spark.engine.runner import Runner
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import (
    ARTICLE,
    OTHER_NAMESPACE,
    REDIRECT,
    TO_SECTION,
    UNREADABLE,
    Format,
    Page,
    ReadOptions,
)
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.records import Records, read_records
from mlptm_spark.readers.titles import redirect_target
from mlptm_spark.text.wiki.page_marks import template_mark

_ACTION = re.compile(rb'\s*\{"index"\s*:\s*\{')
_PAGE_ID = re.compile(rb'"_id"\s*:\s*"?(\d+)')
_WIKI = re.compile(rb'"wiki"\s*:\s*"(\w+)"')
_WIKI_IN_NAME = re.compile(r"([a-z_]+wik[a-z]+)[-_]")


class Cirrus(JsonLines):
    name = "a CirrusSearch dump"
    record_name = "page"
    is_dump = True

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return bool(_ACTION.match(file.head))

    @staticmethod
    def wiki_of(file: InputFile) -> str | None:
        if stated := _WIKI.search(file.head):
            return stated[1].decode()
        named = _WIKI_IN_NAME.match(file.plain_name)
        return named[1] if named else None

    def is_unsplittable(self, file: InputFile) -> bool:
        return Format.is_unsplittable(self, file)

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        # Older dumps have the page id in the action line alone, so the two must stay together.
        return read_records(runner, files, separator='\n{"index"')

    def parse(self, record: bytes) -> Iterator[Page]:
        action, _, body = record.strip().partition(b"\n")
        if not action:
            return
        document = self.object_of(body)
        if isinstance(document, Page):
            yield document
            return
        page_id = found[1].decode() if (found := _PAGE_ID.search(action)) else None
        try:
            yield from list(self._pages(document, str(document.get("page_id") or page_id or "")))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            title = str(document.get("title") or f"page {page_id}")
            yield Page(UNREADABLE, title=title, text=f"a missing or odd field: {error}")

    def _pages(self, document: dict[str, Any], page_id: str) -> Iterator[Page]:
        if int(document["namespace"]):
            yield Page(OTHER_NAMESPACE)
            return
        if document.get("page_type") == "redirect" or document.get("redirect_target"):
            yield _redirect(document, page_id)
            return
        title = str(document["title"])
        marks = self.options.marks
        yield Page(
            ARTICLE,
            str(int(page_id)),
            title,
            (document.get("text") or "").strip(),
            int(document.get("version") or 0),
            from_wiki=True,
            wiki=str(document.get("wiki") or "") or None,
            item=str(document.get("wikibase_item") or "") or None,
            mark=template_mark(document.get("template") or [], self.lang, marks) if marks else None,
        )
        for redirect in document.get("redirect") or []:
            if not redirect["namespace"]:
                yield Page(REDIRECT, title=str(redirect["title"]), text=title)


def _redirect(document: dict[str, Any], page_id: str) -> Page:
    """The redirect's page. Its target is empty if not given, or in another namespace or wiki."""
    target = document.get("redirect_target") or {}
    title, _, section = str(target.get("title") or "").partition("#")
    section = (
        section or target.get("fragment") or redirect_target(document.get("source_text") or "")[1]
    )
    leaves = int(target.get("namespace") or 0) or target.get("interwiki")
    mark = TO_SECTION if section else None
    return Page(REDIRECT, page_id, str(document["title"]), "" if leaves else title, mark=mark)
