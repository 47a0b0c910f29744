"""What WikiExtractor writes without --json: `<doc id= url= title=>`, the text, `</doc>`."""

import html
import re
from collections.abc import Iterator, Sequence

from mlptm_spark.engine.runner import Runner
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import ARTICLE, INVALID, Format, Page, ReadOptions
from mlptm_spark.readers.formats.rows import wiki_of_url
from mlptm_spark.readers.records import Records, read_records

_DOCUMENT = re.compile(r'id="(\d+)"(?: revid="\d*")? url="([^"]*)" title="(.*)">\r?\n')


class WikiExtractorXml(Format):
    name = "WikiExtractor's output"
    record_name = "document"
    is_dump = True

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return file.head.lstrip().startswith(b'<doc id="')

    @staticmethod
    def wiki_of(file: InputFile) -> str | None:
        start = _DOCUMENT.search(file.head.decode(errors="replace"))
        return wiki_of_url(start[2]) if start else None

    def records(self, runner: Runner, files: Sequence[InputFile]) -> Records:
        return read_records(runner, files, separator="\n<doc ")

    def parse(self, record: bytes) -> Iterator[Page]:
        if record.strip():
            try:
                yield self._page(record.decode().strip().removeprefix("<doc "))
            except UnicodeDecodeError as error:
                yield Page(INVALID, text=f"byte {error.start + 1} is not UTF-8")

    def _page(self, text: str) -> Page:
        if not (start := _DOCUMENT.match(text)):
            return Page(INVALID, text="its <doc> tag has no id, url and title")
        if not text.endswith("</doc>") and not self.options.allow_incomplete:
            return Page(INVALID, text="it is cut short, without </doc>; see --allow-incomplete")
        body = text[start.end() :].removesuffix("</doc>")
        title = html.unescape(start[3])
        prose = html.unescape(body.partition("\n")[2])
        return Page(ARTICLE, start[1], title, prose, from_wiki=True, wiki=wiki_of_url(start[2]))
