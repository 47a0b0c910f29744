"""The formats that documents come in. A new one is a `Format` subclass, named in `_FORMATS`."""

from pkgutil import resolve_name

from mlptm_spark.readers.formats.base import Format
from mlptm_spark.readers.formats.delimited import Delimited, QueryLines

Formats = tuple[type[Format], ...]

# A file has the first format that recognises it.
_FORMATS = [
    "delta:Delta",
    "xml_dump:XmlHistory",
    "xml_dump:XmlDump",
    "cirrus:Cirrus",
    "extracted:WikiExtractorXml",
    "parquet:Parquet",
    "text_files:HtmlFiles",
    "text_files:MarkdownFiles",
    "subtitles:Subtitles",
    "json_lines:JsonLines",
    "delimited:Delimited",
    "text_files:TextFiles",
]
FORMATS: Formats = tuple(resolve_name(f"{__name__}.{name}") for name in _FORMATS)
QUERY_FORMATS: Formats = (
    *(form for form in FORMATS if form is not Delimited and not form.one_per_file),
    QueryLines,
)
