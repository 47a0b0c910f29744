"""Which files make up a date's dumps, and whether they are finished.

The layout is that of Wikimedia's dump scripts (operations/dumps) and its Content File Exports.
"""

import json
import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.text.languages.codes import wikipedia_of
from mlptm_spark.wikimedia.site import Site

log = logging.getLogger(__name__)

_ARTICLE_STEPS = ("articlesmultistreamdump", "articlesdump")
_LINKS_STEP = "langlinkstable"
_DATED = re.compile(r"""href=["'](?:[^"']*/)?(\d{8})/?["']""", re.IGNORECASE)
_SUM = re.compile(r"^([0-9a-f]{32,64}) [ *](?:\S*/)?(\S+)\s*$", re.MULTILINE)
_NAME = re.compile(r"[a-z0-9][\w.-]*", re.ASCII)


class DumpFile(NamedTuple):
    lang: str
    role: str  # articles or links
    folder: str
    name: str
    size: int
    algorithm: str
    digest: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


class _Unfinished(Exception):
    """A dump is not complete yet. The message names what is unfinished."""


def find_dumps(site: Site, languages: Sequence[str], date: str) -> tuple[str, list[DumpFile]]:
    """The date, which may be given as `latest`, and its files."""
    dates = sorted(set.intersection(*(_dates(site, lang) for lang in languages)), reverse=True)
    offered = f"Dates for {', '.join(languages)}: {', '.join(dates) or 'none in common'}."
    if date not in ("latest", *dates):
        raise InputError(f"{site.address} has no dumps of {date}. {offered}")
    for tried in dates if date == "latest" else [date]:
        try:
            return tried, _files(site, languages, tried)
        except _Unfinished as part:
            if date != "latest":
                raise InputError(
                    f"The dump of {date} is unfinished: {part}. Wait, or leave out --date."
                ) from None
            log.info("Passing over %s, which is unfinished: %s", tried, part)
    raise InputError(f"{site.address} has no date that is finished for all languages. {offered}")


def _dates(site: Site, lang: str) -> set[str]:
    wiki = wikipedia_of(lang)
    if not (dates := set(_DATED.findall(site.get_text(f"{wiki}/") or ""))):
        raise InputError(f"{site.address}/{wiki}/ lists no dumps. Check the language and --mirror.")
    return dates


def _files(site: Site, languages: Sequence[str], date: str) -> list[DumpFile]:
    """One side's links are enough for a pair, so the largest wiki's are left out."""
    steps = {lang: _dump_steps(site, lang, date) for lang in languages}
    articles = {lang: _articles(site, lang, date, steps[lang]) for lang in languages}
    largest = max(languages, key=lambda lang: sum(file.size for file in articles[lang]))
    links = [
        _files_of_step(site, lang, date, "links", _LINKS_STEP, steps[lang])
        for lang in languages
        if lang != largest
    ]
    return [file for files in (*links, *articles.values()) for file in files]


def _dump_steps(site: Site, lang: str, date: str) -> dict[str, Any]:
    path = f"{wikipedia_of(lang)}/{date}/dumpstatus.json"
    try:
        steps = json.loads(site.get_text(path) or "")["jobs"]
        return {name: dict(step) for name, step in steps.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _Unfinished(f"{path} is missing or unreadable") from None


def _articles(site: Site, lang: str, date: str, steps: dict[str, Any]) -> list[DumpFile]:
    """The files of the first type of dump that Wikimedia did not skip.

    An unfinished one raises and is not passed over, so that a date always means the same files.
    """
    for name in _ARTICLE_STEPS:
        if steps.get(name, {}).get("status", "skipped") != "skipped":
            return _files_of_step(site, lang, date, "articles", name, steps)
    day = f"{date[:4]}-{date[4:6]}-{date[6:]}"
    folder = f"other/mediawiki_content_current/{wikipedia_of(lang)}/{day}/xml/bzip2"
    if not (sums := _sums(site, f"{folder}/SHA256SUMS")):  # it is written last
        raise _Unfinished(f"{wikipedia_of(lang)} has no articles yet")
    return [_remote(site, lang, "articles", folder, name, "sha256", x) for name, x in sums.items()]


def _files_of_step(
    site: Site, lang: str, date: str, role: str, name: str, steps: dict[str, Any]
) -> list[DumpFile]:
    wiki = wikipedia_of(lang)
    step = steps.get(name, {})
    files = {name: facts for name, facts in step.get("files", {}).items() if "-index" not in name}
    if step.get("status") != "done" or not files:
        raise _Unfinished(f"{wiki}'s {name} is {step.get('status', 'not listed')}")
    folder = f"{wiki}/{date}"
    sums = {name: facts.get("sha1") for name, facts in files.items()}
    if not all(sums.values()):
        sums = _sums(site, f"{folder}/{wiki}-{date}-sha1sums.txt")
    return [_remote(site, lang, role, folder, name, "sha1", sums.get(name)) for name in files]


def _remote(
    site: Site, lang: str, role: str, folder: str, name: str, algorithm: str, digest: str | None
) -> DumpFile:
    """A mirror may have the status file before the dumps, so each file is asked for."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{site.address}/{folder} lists {name!r}, which is no name of a dump.")
    if not digest:
        raise _Unfinished(f"{name} has no checksum yet")
    if not (size := site.size(f"{folder}/{name}")):
        raise _Unfinished(f"{name} is not there yet")
    return DumpFile(lang, role, folder, name, size, algorithm, digest)


def _sums(site: Site, path: str) -> dict[str, str | None]:
    return {name: digest for digest, name in _SUM.findall(site.get_text(path) or "")}
