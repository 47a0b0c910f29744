"""Build the sample wiki's dumps from the TOML files in source/.

Usage: python data-samples/build.py [OUT]
"""

import argparse
import bz2
import gzip
import hashlib
import io
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

HERE = Path(__file__).resolve().parent
LANGUAGES = ("en", "fr", "es")
SUBJECTS = ("astronomy", "cooking", "football", "music", "railways", "medicine")
PAGES_PER_STREAM = 20
ROWS_PER_INSERT = 50
DATE = "2024-01-01"

# Disjoint ranges, so that no page id exists in two wikis.
FIRST_ID = {"en": 101, "fr": 2001, "es": 30001}
REDIRECT_WORD = {"en": "#REDIRECT", "fr": "#REDIRECTION", "es": "#REDIRECCIÓN"}
ARTICLE, TALK, CATEGORY = 0, 1, 14
NAMESPACES = {
    -2: {"en": "Media", "fr": "Média", "es": "Medio"},
    -1: {"en": "Special", "fr": "Spécial", "es": "Especial"},
    ARTICLE: {"en": "", "fr": "", "es": ""},
    TALK: {"en": "Talk", "fr": "Discussion", "es": "Discusión"},
    2: {"en": "User", "fr": "Utilisateur", "es": "Usuario"},
    4: {"en": "Wikipedia", "fr": "Wikipédia", "es": "Wikipedia"},
    6: {"en": "File", "fr": "Fichier", "es": "Archivo"},
    10: {"en": "Template", "fr": "Modèle", "es": "Plantilla"},
    12: {"en": "Help", "fr": "Aide", "es": "Ayuda"},
    CATEGORY: {"en": "Category", "fr": "Catégorie", "es": "Categoría"},
}

XML_HEADER = """\
<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" \
xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" \
xsi:schemaLocation="http://www.mediawiki.org/xml/export-0.11/ \
http://www.mediawiki.org/xml/export-0.11.xsd" version="0.11" xml:lang="{language}">
  <siteinfo>
    <sitename>Sample wiki</sitename>
    <dbname>{language}wiki</dbname>
    <base>https://{language}.wiki.example/wiki/Main_Page</base>
    <generator>mlptm-spark data-samples/build.py</generator>
    <case>first-letter</case>
    <namespaces>
{namespaces}
    </namespaces>
  </siteinfo>
"""

XML_PAGE = """\
  <page>
    <title>{title}</title>
    <ns>{namespace}</ns>
    <id>{page_id}</id>
{redirect}    <revision>
      <id>{revision_id}</id>
      <timestamp>{date}T00:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <origin>{revision_id}</origin>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="{size}" xml:space="preserve">{text}</text>
      <sha1 />
    </revision>
  </page>
"""

SQL_DUMP = """\
-- MySQL dump 10.19
--
-- Host: localhost    Database: {language}wiki
-- ------------------------------------------------------

/*!40101 SET NAMES utf8mb4 */;

--
-- Table structure for table `langlinks`
--

DROP TABLE IF EXISTS `langlinks`;
CREATE TABLE `langlinks` (
  `ll_from` int(10) unsigned NOT NULL DEFAULT 0,
  `ll_lang` varbinary(35) NOT NULL DEFAULT '',
  `ll_title` varbinary(255) NOT NULL DEFAULT '',
  PRIMARY KEY (`ll_from`,`ll_lang`),
  KEY `ll_lang` (`ll_lang`,`ll_title`)
) ENGINE=InnoDB DEFAULT CHARSET=binary;

--
-- Dumping data for table `langlinks`
--

/*!40000 ALTER TABLE `langlinks` DISABLE KEYS */;
{inserts}
/*!40000 ALTER TABLE `langlinks` ENABLE KEYS */;

-- Dump completed on {date}  0:00:00
"""


@dataclass(frozen=True)
class Page:
    """One page of one wiki; `links` maps another language to the title linked there."""

    title: str
    text: str
    namespace: int = ARTICLE
    redirect: str | None = None
    links: dict[str, str] = field(default_factory=dict)


def read_source(name: str) -> dict[str, Any]:
    """Parse source/<name>.toml."""
    return tomllib.loads((HERE / "source" / f"{name}.toml").read_text(encoding="utf-8"))


def wiki_pages(language: str) -> dict[int, Page]:
    """Return the pages of one wiki by ascending page id."""
    extras = read_source("extras")
    redirect_to = {
        (other, redirect["target"]): redirect["title"]
        for group in extras["redirect"]
        for other, redirect in group.items()
    }

    def linked_page(group: dict[str, dict[str, str]], namespace: int, footer: str = "") -> Page:
        links = {
            other: redirect_to.get((other, page["title"]), page["title"])
            for other, page in group.items()
            if other != language
        }
        own = group[language]
        return Page(own["title"], own["text"] + footer, namespace, links=links)

    pages = [
        Page(**extras["unlinked"][language]),
        Page(**extras["talk"][language], namespace=TALK),
        linked_page(extras["category"], CATEGORY),
    ]
    for subject in SUBJECTS:
        source = read_source(subject)
        footer = f"\n\n[[{NAMESPACES[CATEGORY][language]}:{source['category'][language]}]]"
        pages += [
            linked_page(group, ARTICLE, footer) for group in source["article"] if language in group
        ]
    for group in extras["redirect"]:
        title, target = group[language]["title"], group[language]["target"]
        pages.append(Page(title, f"{REDIRECT_WORD[language]} [[{target}]]", redirect=target))

    # A fixed shuffle: a page's position reveals neither its subject nor its counterparts.
    pages.sort(key=lambda page: hashlib.sha256(f"{language}:{page.title}".encode()).digest())
    return dict(enumerate(pages, FIRST_ID[language]))


def xml_escape(text: str) -> str:
    """Escape text for an element or a double-quoted attribute."""
    return escape(text, {'"': "&quot;"})


def header_xml(language: str) -> str:
    """Render the opening tag and <siteinfo>."""
    lines = []
    for key, names in NAMESPACES.items():
        ending = f">{names[language]}</namespace>" if names[language] else " />"
        lines.append(f'      <namespace key="{key}" case="first-letter"{ending}')
    return XML_HEADER.format(language=language, namespaces="\n".join(lines))


def page_xml(page_id: int, page: Page) -> str:
    """Render one <page> with its only revision."""
    redirect = f'    <redirect title="{xml_escape(page.redirect)}" />\n' if page.redirect else ""
    return XML_PAGE.format(
        title=xml_escape(page.title),
        namespace=page.namespace,
        page_id=page_id,
        redirect=redirect,
        revision_id=500_000 + page_id,
        date=DATE,
        size=len(page.text.encode()),
        text=xml_escape(page.text),
    )


def batches(items: list[str], size: int) -> list[list[str]]:
    """Cut a list into runs of at most `size` items."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def articles_dump(language: str, pages: dict[int, Page]) -> bytes:
    """Return a multistream dump: one bz2 stream each for header, page batches and footer."""
    rendered = [page_xml(page_id, page) for page_id, page in pages.items()]
    body = ["".join(batch) for batch in batches(rendered, PAGES_PER_STREAM)]
    streams = [header_xml(language), *body, "</mediawiki>\n"]
    return b"".join(bz2.compress(stream.encode()) for stream in streams)


def sql_string(text: str) -> str:
    """Quote a title as mysqldump does."""
    escaped = text.replace("\\", "\\\\").replace("'", "\\'").replace('"', '\\"')
    return f"'{escaped}'"


def langlinks_dump(language: str, pages: dict[int, Page]) -> bytes:
    """Return the gzipped langlinks table."""
    rows = [
        f"({page_id},{sql_string(other)},{sql_string(title)})"
        for page_id, page in pages.items()
        for other, title in sorted(page.links.items())
    ]
    inserts = "\n".join(
        f"INSERT INTO `langlinks` VALUES {','.join(batch)};"
        for batch in batches(rows, ROWS_PER_INSERT)
    )
    buffer = io.BytesIO()
    # Unlike gzip.compress, GzipFile writes the same header on every platform.
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as stream:
        stream.write(SQL_DUMP.format(language=language, inserts=inserts, date=DATE).encode())
    return buffer.getvalue()


def main() -> None:
    """Write both dumps of every language."""
    parser = argparse.ArgumentParser(description="Build the sample wiki's dumps.")
    parser.add_argument(
        "out",
        metavar="OUT",
        nargs="?",
        type=Path,
        default=HERE / "dumps",
        help="output folder (default: dumps/ beside this script)",
    )
    out: Path = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    for language in LANGUAGES:
        pages = wiki_pages(language)
        for suffix, content in (
            ("pages-articles-multistream.xml.bz2", articles_dump(language, pages)),
            ("langlinks.sql.gz", langlinks_dump(language, pages)),
        ):
            path = out / f"{language}wiki-sample-{suffix}"
            path.write_bytes(content)
            print(path)


if __name__ == "__main__":
    main()
