"""The layouts of free dictionaries that are no tables: CC-CEDICT, EDICT, Ding and TEI."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lxml import etree

from mlptm_spark.errors import InputError
from mlptm_spark.readers.compression import DECOMPRESSION_ERRORS, decompressed
from mlptm_spark.readers.small_tables import whole_file
from mlptm_spark.readers.text_lines import content_lines
from mlptm_spark.readers.text_tables import TableRow
from mlptm_spark.storage.locations import Location
from mlptm_spark.text.languages.codes import written_language
from mlptm_spark.text.words.segmenting import CHINESE

_HEAD_BYTES = 1 << 16
# CC-CEDICT has the traditional form before the simplified one. EDICT has only one.
_GLOSSED = re.compile(r"(?:[^\s\[/]+ )?([^\s\[/]+) (?:\[+[^\]]*\]+ )?/(.+)/\s*")
_NO_TRANSLATION = re.compile(
    r"CL:|EntL\d|surname |see |also (?:pr|written)|Taiwan pr|.*variant of "
)
_DING = re.compile(r"([^\t]+) :: ([^\t]+)")


def published_entries(file: Location, target_lang: str) -> list[TableRow]:
    """Each as the source's words and the target's. There are none in a file of another layout."""
    content = whole_file(file)
    head = ""
    with suppress(*DECOMPRESSION_ERRORS):  # the reader of tables names the damage
        head = decompressed(file.name, content).read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    if head.lstrip().startswith("<") and "<TEI" in head:
        return list(_tei_entries(file, content))
    first = [line for line in head.splitlines() if _is_entry(line)][:3]
    lines = (x for x in enumerate(content_lines(str(file), content, None), 1) if _is_entry(x[1]))
    if first and all(map(_GLOSSED.fullmatch, first)):
        step = -1 if written_language(target_lang) in {*CHINESE, "ja"} else 1
        return [TableRow(number, (), _glossed(line)[::step]) for number, line in lines]
    if first and all(map(_DING.fullmatch, first)):
        return [TableRow(number, (), pair) for number, line in lines for pair in _ding(line)]
    return []


def _is_entry(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(("#", "\N{IDEOGRAPHIC SPACE}"))


def _glossed(line: str) -> list[list[str]]:
    if not (entry := _GLOSSED.fullmatch(line)):
        return [[line], []]
    return [[entry[1]], [x for x in entry[2].split("/") if not _NO_TRANSLATION.match(x)]]


def _ding(line: str) -> Iterator[tuple[str, str]]:
    """Bars divide a line into pairs, such as the singular's and the plural's."""
    sources, _, targets = line.partition(" :: ")
    return zip(sources.split(" | "), targets.split(" | "), strict=False)


def _tei_entries(file: Location, content: bytes) -> Iterator[TableRow]:
    """As FreeDict writes them. An example's translation is none of the headword's."""
    source = decompressed(file.name, content)
    try:
        for _, entry in etree.iterparse(source, tag="{*}entry", resolve_entities=False):
            words = entry.findall("{*}form/{*}orth")
            cited = (x for x in entry.iter("{*}cit") if x.get("type", "").startswith("trans"))
            own = (x for x in cited if etree.QName(x.getparent()).localname != "cit")
            quotes = [quote for citation in own for quote in citation.iterfind("{*}quote")]
            cells = [["".join(x.itertext()) for x in side] for side in (words, quotes)]
            yield TableRow(entry.sourceline, (), cells)
            entry.clear()
    except (etree.XMLSyntaxError, *DECOMPRESSION_ERRORS) as error:
        raise InputError(f"{file} is not a whole TEI dictionary: {error}.") from None
