"""What every source of links is read into."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

LINK = "link"  # from a page id to another language's title
MEMBER = "member"  # of an item, by page id or by title
FAULT = "fault"  # with its cause as `key`


class LinkRow(NamedTuple):
    """A link, a member, a fault or a disambiguation page, according to `kind`.

    Rows of other kinds only carry a count in `times`: of dropped rows, or of a dump's unclosed
    statements and footers.
    """

    kind: str
    lang: str | None = None
    id: str | None = None
    key: str | None = None  # a title as `title_key` normalizes it; in a FAULT, the cause
    to_lang: str | None = None
    item: str | None = None
    times: int = 1


LINK_ROWS = pa.schema(
    [*((name, pa.string()) for name in LinkRow._fields[:-1]), ("times", pa.int64())]
)


def counted_rows(counted: Counter[str]) -> Iterator[LinkRow]:
    return (LinkRow(kind, times=times) for kind, times in counted.items())
