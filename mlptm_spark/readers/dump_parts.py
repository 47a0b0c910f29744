"""Whether the files of a dump that comes in parts are all there, judged by their names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mlptm_spark.readers.checksums import listed_checksums
from mlptm_spark.readers.files import InputFile

_PAGE_RANGE = re.compile(r"(\d*\.xml)?-p(\d+)(?:p(\d+)|r\d+r\d+)")
_SHARD = re.compile(r"(?:(?<=\d{8}-)\d{5}(?=\.json)|\d{5}(?=-of-\d{5}\.)|(?<=^wiki_)\d\d)")
_DATE = re.compile(r"-(?:\d{8}|latest)(?=-)")
_PART_NUMBER = re.compile(r"\d+(?=\.xml)")


def missing_parts(files: Sequence[InputFile], sum_files: Sequence[InputFile]) -> Iterator[str]:
    """What is missing, in words. A checksum file also lists other dumps, which do not count."""
    by_series = defaultdict(list)
    for file in files:
        by_series[str(file.location.parent), _series(file.location.name)].append(file.location.name)
    given = {_DATE.sub("", file.location.name) for file in files}
    given_series = {series for _, series in by_series}
    settled = set()
    for sum_file in sum_files:
        for path in listed_checksums(sum_file.location):
            name = path.rpartition("/")[2]
            if (series := _series(name)) in given_series:
                settled.add(series)
                if _DATE.sub("", name) not in given:
                    given.add(_DATE.sub("", name))
                    yield f"{name} is missing, though {sum_file} lists it"
    for (folder, series), names in by_series.items():
        if series not in settled:
            yield from (f"{folder}: {gap}" for gap in (*_page_gaps(names), *_shard_gaps(names)))


def _series(name: str) -> str:
    """What the names of one dump's parts have in common."""
    return _PART_NUMBER.sub("#", _PAGE_RANGE.sub("#", _DATE.sub("", _SHARD.sub("#", name))))


def _page_gaps(names: Sequence[str]) -> Iterator[str]:
    found = (match for name in names if (match := _PAGE_RANGE.search(name)))
    ranges = sorted((int(part[2]), int(part[3] or part[2]), part.string) for part in found)
    reached = 0
    for (start, end, before), (next_start, next_end, after) in pairwise(ranges):
        reached = max(reached, end)
        # Exports and dumps with padded numbers name pages that exist, so a few ids lie between.
        adjoining = re.search(r"\.xml-p[1-9]", after)
        slack = 0 if adjoining else max(1, min(end - start, next_end - next_start) // 20)
        if next_start - reached - 1 > slack:
            yield (
                f"the part with pages {reached + 1} to {next_start - 1} is missing, "
                f"between {before} and {after}"
            )


def _shard_gaps(names: Sequence[str]) -> Iterator[str]:
    unranged = (name for name in names if not _PAGE_RANGE.search(name))
    found = (
        _SHARD.search(name) or ("-pages-" in name and _PART_NUMBER.search(name))
        for name in unranged
    )
    shards = sorted((int(shard[0]), shard.string) for shard in found if shard)
    for (number, before), (following, after) in pairwise(shards):
        if following > number + 1:
            yield f"part {number + 1} is missing, between {before} and {after}"
