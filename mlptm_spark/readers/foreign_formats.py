"""Files that people try, and that we do not read: what each is, and how to convert it."""

import re

from mlptm_spark.readers.compression import compression_of

_SAVE_AS_CSV = "Save the sheet as CSV UTF-8."
_UNPACK = "Unpack it; only .gz and .bz2 are read as they are."
_ZIP_KINDS = {
    "xlsx": f"is an Excel workbook. {_SAVE_AS_CSV}",
    "xlsm": f"is an Excel workbook. {_SAVE_AS_CSV}",
    "ods": f"is an OpenDocument spreadsheet. {_SAVE_AS_CSV}",
    "docx": "is a Word document. Save it as plain text.",
    "odt": "is an OpenDocument text. Save it as plain text.",
}
_SIGNATURES = {
    rb"PK\x03\x04": f"is a zip archive. {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "is an old Excel or Word file. Save it as CSV UTF-8, or as plain text.",
    rb"%PDF-": "is a PDF. Extract its text first, for example with pdftotext.",
    rb"\{\\rtf": "is rich text. Save it as plain text.",
    rb"\x28\xb5\x2f\xfd": f"is compressed by zstd. {_UNPACK}",
    rb"\xfd7zXZ": f"is compressed by xz. {_UNPACK}",
    rb"7z\xbc\xaf": f"is a 7z archive. {_UNPACK}",
    rb"(?s:.{257})ustar[\0 ]": f"is a tar archive. {_UNPACK}",
    rb"ARROW1\0|\xff\xff\xff\xff": "is an Arrow or Feather file. Save it as Parquet.",
}
_COMPRESSED = {rb"\x1f\x8b": "gz", rb"BZh[1-9]1AY": "bz2"}
_JSON_ARRAY = re.compile(r"\s*\[\s*[\[{\"\]]")
_INDENTED_JSON = re.compile(r"\s*\{\s*\n\s*\"")
_TO_JSON_LINES = (
    "Write one object a line, as jq -c '.[]' and pandas' to_json(orient='records', lines=True) do."
)


def binary_format(name: str, head: bytes) -> str | None:
    """The rest of a sentence that starts with the file's name, or None for any other file."""
    if head.startswith(b"PK\x03\x04") and (kind := _ZIP_KINDS.get(name.lower().rpartition(".")[2])):
        return kind
    for signature, ending in _COMPRESSED.items():
        if re.match(signature, head) and not compression_of(name):
            return f"is compressed, and its name does not say so. Add the ending .{ending}."
    return next((fault for mark, fault in _SIGNATURES.items() if re.match(mark, head)), None)


def unsplittable_json(start: str) -> str | None:
    """The same for JSON that tasks cannot divide at its line ends."""
    if _JSON_ARRAY.match(start):
        return f"is one JSON array, not JSON Lines. {_TO_JSON_LINES}"
    if _INDENTED_JSON.match(start):
        return f"is JSON whose objects take several lines, not JSON Lines. {_TO_JSON_LINES}"
    return None
