"""The formats that documents come in. A new one is a `Format` subclass, listed here."""

from mlptm_spark.readers.formats.base import Format
from mlptm_spark.readers.formats.cirrus import Cirrus
from mlptm_spark.readers.formats.delimited import Delimited, QueryLines
from mlptm_spark.readers.formats.extracted import Extracted
from mlptm_spark.readers.formats.json_lines import JsonLines
from mlptm_spark.readers.formats.parquet import Parquet
from mlptm_spark.readers.formats.text_files import HtmlFiles, TextFiles
from mlptm_spark.readers.formats.xml_dump import XmlDump, XmlHistory

Formats = tuple[type[Format], ...]

# A file is of the first that recognises it.
_DUMPS: Formats = (XmlHistory, XmlDump, Cirrus, Extracted)
FORMATS: Formats = (*_DUMPS, Parquet, HtmlFiles, JsonLines, Delimited, TextFiles)
QUERY_FORMATS: Formats = (*_DUMPS, Parquet, JsonLines, QueryLines)
