"""Which segments an update writes again, together with its new documents."""

from collections.abc import Mapping, Sequence
from math import ceil
from operator import itemgetter

from mlptm_spark.applications.search.index_folder import SegmentRecord

# About the most that a segment has. A task holds one segment, and a query visits each.
SEGMENT_DOCUMENTS = 60_000
SEGMENT_TOKENS = 15_000_000
_SMALL_SEGMENT = 2000  # documents, which cost less to write again than the job takes to start


def segment_count(documents: int, tokens: int) -> int:
    return ceil(max(documents / SEGMENT_DOCUMENTS, tokens / SEGMENT_TOKENS))


def segments_to_merge(
    segments: Sequence[SegmentRecord], added: int, removed: Mapping[str, int]
) -> list[SegmentRecord]:
    """Among one language's segments, after `added` documents came. `removed` counts by file.

    Those with a removed document are merged, so that it leaves the disk. So is any that is no
    larger than all that is written anyway, unless it is half full. A document's segment thus
    doubles each time that it is written again, which keeps both the segments and the rewriting few.
    """
    merged = [segment for segment in segments if removed.get(segment["file"])]
    written = added + sum(x["documents"] - removed[x["file"]] for x in merged)
    for segment in sorted((x for x in segments if x not in merged), key=itemgetter("documents")):
        is_half_full = segment_count(2 * segment["documents"], 2 * segment["tokens"]) > 1
        if written and not is_half_full and segment["documents"] <= max(written, _SMALL_SEGMENT):
            merged.append(segment)
            written += segment["documents"]
    return merged
