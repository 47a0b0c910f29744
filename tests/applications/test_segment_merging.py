from math import log2

from mlptm_spark.applications.search.segment_merging import segment_count, segments_to_merge


def segment(number, documents):
    sizes = {"documents": documents, "tokens": 100 * documents}
    return {"file": str(number), "lang": "en", **sizes}


def test_daily_updates_leave_few_segments_and_rewrite_little():
    segments = []
    written = 0
    for day in range(1000):
        merged = segments_to_merge(segments, 1000, {})
        size = 1000 + sum(each["documents"] for each in merged)
        count = segment_count(size, 100 * size)
        segments = [each for each in segments if each not in merged]
        segments += [segment(f"{day} {part}", size // count) for part in range(count)]
        written += size
    assert len(segments) < 40
    assert written < 1_000_000 * (1 + log2(60))


def test_a_segment_is_written_again_when_any_of_it_is_removed():
    segments = [segment(0, 50_000), segment(1, 50_000)]
    assert segments_to_merge(segments, 0, {"1": 1}) == segments[1:]
