"""The formats that documents come in. A new one is a `Format` subclass, listed here."""

from mlptm_spark.corpus.formats.base import Format
from mlptm_spark.corpus.formats.tables import JsonLines, Parquet
from mlptm_spark.corpus.formats.xml_dump import XmlDump

FORMATS: tuple[type[Format], ...] = (XmlDump, JsonLines, Parquet)
