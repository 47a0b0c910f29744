"""Which segments an update writes again, together with its new documents."""

from collections.abc import Sequence
from math import ceil

from mlptm_spark.applications.index_folder import SegmentRecord

# About the most that a segment has. A task holds one segment, and a query visits each.
SEGMENT_DOCUMENTS = 60_000
SEGMENT_TOKENS = 15_000_000
_SMALL_SEGMENT = 2000  # documents, which cost less to write again than the job takes to start


def segment_count(documents: int, tokens: int) -> int:
    return ceil(max(documents / SEGMENT_DOCUMENTS, tokens / SEGMENT_TOKENS))


def segments_to_merge(segments: Sequence[SegmentRecord], added: int) -> list[SegmentRecord]:
    """Among one language's segments, after `added` documents came and others were removed.

    Those with a removed document are merged, so that it leaves the disk. So is any that is no
    larger than all that is written anyway, unless it is half full. A document's segment thus
    doubles each time that it is written again, which keeps both the segments and the rewriting few.
    """
    merged = [segment for segment in segments if segment["removed"]]
    written = added + sum(map(kept_documents, merged))
    for segment in sorted((x for x in segments if x not in merged), key=kept_documents):
        is_half_full = segment_count(2 * segment["documents"], 2 * segment["tokens"]) > 1
        if written and not is_half_full and kept_documents(segment) <= max(written, _SMALL_SEGMENT):
            merged.append(segment)
            written += kept_documents(segment)
    return merged


def kept_documents(segment: SegmentRecord) -> int:
    return segment["documents"] - segment["removed"]
