"""Which of a language's files hold documents, and in which format."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.readers.checksums import checksum_faults, is_checksum_file
from mlptm_spark.readers.dump_parts import missing_parts
from mlptm_spark.readers.files import InputFile, open_files, refuse_or_note
from mlptm_spark.readers.foreign_formats import binary_format, unsplittable_json
from mlptm_spark.readers.formats import FORMATS, QUERY_FORMATS, Formats
from mlptm_spark.readers.formats.base import Format, ReadOptions
from mlptm_spark.readers.formats.file_metadata import is_metadata, read_metadata
from mlptm_spark.readers.formats.tables import TableRows
from mlptm_spark.readers.formats.text_files import MarkdownFiles, TextFiles
from mlptm_spark.settings.base import AUTO
from mlptm_spark.settings.tables import is_table
from mlptm_spark.storage.driver import Session
from mlptm_spark.text.languages.codes import code_of_database, wiki_code
from mlptm_spark.text.languages.detection import declared_language

log = logging.getLogger(__name__)

_SHOWN = 5
_README = re.compile(r"(?:read_?me|licen[cs]e|notes?|changelog|robots)\b")

Recognised = tuple[InputFile, type[Format]]


class FileSet(NamedTuple):
    """Files of one format, and of one language or of `AUTO`."""

    lang: str
    format: Format
    files: list[InputFile]


class FileNotes(NamedTuple):
    skipped_files: list[str]
    incomplete: list[str]


def find_sources(
    spark: Session, lang: str, paths: Sequence[str], options: ReadOptions, notes: FileNotes
) -> list[FileSet]:
    tables = [FileSet(lang, TableRows(lang, x, options), []) for x in paths if is_table(x)]
    others = [path for path in paths if not is_table(path)]
    return tables + (_of_files(spark, lang, others, options, notes) if others else [])


def _of_files(
    spark: Session, lang: str, paths: Sequence[str], options: ReadOptions, notes: FileNotes
) -> list[FileSet]:
    outputs: list[str] = []
    files = open_files(spark, paths, outputs)
    formats = QUERY_FORMATS if options.queries else FORMATS
    sum_files = [file for file in files if is_checksum_file(file)]
    known = [(x, _format_of(x, formats, options)) for x in files if not is_checksum_file(x)]
    found = _txt_as_documents([(file, form) for file, form in known if form], options)
    usable = _without_auxiliary_files(found, options)
    if lang != AUTO:
        usable = _of_one_wiki(lang, usable)
    unknown = [file for file, form in known if form is None and not _accompanies_dumps(file)]
    if refused := [file for file in unknown if file.named_by_user or not usable]:
        raise InputError(_unrecognised(refused[0], formats, options))
    if not usable:
        raise InputError(_unrecognised(files[0], formats, options))

    sources = _file_sets(lang, usable, options)
    used = {str(file) for source in sources for file in source.files}
    usable = [(file, form) for file, form in usable if str(file) in used]
    used |= _attach_metadata(sources, [x for x in files if is_metadata(x) and str(x) not in used])
    skipped = [str(file) for file in files if str(file) not in used]
    _report_skipped(lang, skipped + outputs, sum_files, notes)
    parts = [file for file, form in usable if not form.one_per_file]
    for problem in (*missing_parts(parts, sum_files), *checksum_faults(parts)):
        refuse_or_note(problem, options.allow_incomplete, notes.incomplete)
    return sources


def _file_sets(lang: str, usable: list[Recognised], options: ReadOptions) -> list[FileSet]:
    """Under `auto`, a dump has its wiki's language, and is left out if the job lacks that."""
    alike: dict[tuple[str, type[Format]], list[InputFile]] = {}
    for file, form in usable:
        own = lang
        if lang == AUTO and form.is_dump:
            wiki = form.wiki_of(file)
            own = declared_language(code_of_database(wiki or ""), options.languages) or ""
            if not own:
                raise InputError(f"{file} does not name its wiki. Give it as LANG=PATH, not auto.")
            if options.languages and own not in options.languages:
                continue
        alike.setdefault((own, form), []).append(file)
    if not alike:
        raise InputError(f"{usable[0][0]} is in none of {', '.join(options.languages)}.")
    return [FileSet(own, form(own, files, options), files) for (own, form), files in alike.items()]


def _format_of(file: InputFile, formats: Formats, options: ReadOptions) -> type[Format] | None:
    if binary_format(file.location.name, file.head):
        return None
    form = next((form for form in formats if form.recognises(file, options)), None)
    # Tools keep their settings and listings in hidden files.
    is_suspect = file.location.hidden and not file.named_by_user
    if form and is_suspect and not (form.one_per_file or form.is_dump):
        return form if form.is_document_table(file, options) else None
    return form


def _txt_as_documents(found: list[Recognised], options: ReadOptions) -> list[Recognised]:
    """Among plain `.txt` files, one that happens to start like a table or dump is a text too."""
    if not any(form is TextFiles and not _README.match(file.plain_name) for file, form in found):
        return found
    alike: list[Recognised] = []
    for file, form in found:
        if form is not TextFiles and not file.named_by_user and TextFiles.recognises(file, options):
            log.warning(
                "%s starts like %s, but is read as one document, like the .txt files beside it. "
                "If it holds many, give its own path.",
                file,
                form.name,
            )
            form = TextFiles
        alike.append((file, form))
    return alike


def _without_auxiliary_files(found: list[Recognised], options: ReadOptions) -> list[Recognised]:
    """Drop status files beside dumps, notes beside tables, and metadata beside text files.

    Beside documents that are a file each, a table without texts only describes them.
    """
    if any(form.is_dump for _, form in found):
        return [(f, x) for f, x in found if x.is_dump or x.is_document_table(f, options)]
    documents = sum(form.one_per_file and not _README.match(f.plain_name) for f, form in found)
    tables = [(file, form) for file, form in found if not form.one_per_file]
    if documents:
        found = [
            (file, form)
            for file, form in found
            if form.one_per_file
            or file.named_by_user
            or not (is_metadata(file) or documents > len(tables))
            or form.is_document_table(file, options)
        ]
    if documents and all(_README.match(f.plain_name) for f, x in found if x is MarkdownFiles):
        found = [(f, x) for f, x in found if f.named_by_user or x is not MarkdownFiles]
    if all(form.one_per_file for _, form in found):
        return found
    return [(file, form) for file, form in found if file.named_by_user or not form.one_per_file]


def _attach_metadata(sources: list[FileSet], tables: list[InputFile]) -> set[str]:
    """Returns the tables that describe some document."""
    used = set()
    forms = [x.format for x in sources if isinstance(x.format, TextFiles)]
    documents = [file for source in sources if source.format in forms for file in source.files]
    for table in tables if forms else ():
        found = read_metadata(table, documents, forms[0].options)
        for form in forms if found else ():
            form.metadata |= found
            used.add(str(table))
    return used


def _report_skipped(
    lang: str, skipped: list[str], sum_files: list[InputFile], notes: FileNotes
) -> None:
    notes.skipped_files.extend(skipped)
    expected = set(map(str, sum_files))
    if shown := [name.rpartition("/")[2] for name in skipped if name not in expected]:
        more = f" and {len(shown) - _SHOWN:,} more" if len(shown) > _SHOWN else ""
        names = ", ".join(shown[:_SHOWN])
        log.warning("skipped, as no %s documents that can be read: %s%s", lang, names, more)


def _of_one_wiki(lang: str, found: list[Recognised]) -> list[Recognised]:
    """One folder may hold the downloads of several languages."""
    wikis = [form.wiki_of(file) for file, form in found]
    if len(distinct := set(filter(None, wikis))) < 2:
        return found
    own = {wiki for wiki in distinct if code_of_database(wiki) == wiki_code(lang)}
    kept = [
        (entry, wiki)
        for entry, wiki in zip(found, wikis, strict=True)
        if not own or wiki in own or wiki is None or entry[0].named_by_user
    ]
    require_one_wiki({wiki: str(entry[0]) for entry, wiki in kept if wiki})
    return [entry for entry, _ in kept]


def require_one_wiki(file_of_wiki: dict[str, str]) -> None:
    if len(file_of_wiki) > 1:
        raise InputError(
            f"{' and '.join(dict.fromkeys(file_of_wiki.values()))}: the pages are of different "
            f"wikis ({', '.join(file_of_wiki)}), but were given for one language. "
            "Give each wiki its own --input."
        )


def _accompanies_dumps(file: InputFile) -> bool:
    """A shell's glob names these too."""
    return "-index" in file.plain_name or file.plain_name.endswith((".sql", "-rss.xml"))


def _unrecognised(file: InputFile, formats: Formats, options: ReadOptions) -> str:
    start = file.head.strip()
    if not start:
        return f"{file} is empty."
    fault = binary_format(file.location.name, file.head) or unsplittable_json(
        options.start_of(file)
    )
    if fault:
        return f"{file} {fault}"
    names = list(dict.fromkeys(each.name for each in formats))
    return (
        f"{file} starts with {start[:30]!r}: it is not {', '.join(names[:-1])} or {names[-1]} "
        "(plain, .gz or .bz2)."
    )
