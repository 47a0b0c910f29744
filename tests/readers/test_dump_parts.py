import pytest
from helpers import write

from mlptm_spark.readers.checksums import is_checksum_file
from mlptm_spark.readers.dump_parts import missing_parts
from mlptm_spark.readers.files import open_files

PART = "enwiki-20260101-pages-articles{}.xml-p{}p{}"
EXPORT = "enwiki-2026-01-01-p{}p{}.xml"


def missing(folder, names, listed=()):
    for name in names:
        write(folder / name, b"x")
    if listed:
        write(folder / "SHA256SUMS", "".join(f"{'a' * 64}  {n}\n" for n in listed).encode())
    files = open_files(None, [str(folder)])
    listings = list(filter(is_checksum_file, files))
    return list(missing_parts([file for file in files if file not in listings], listings))


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        ([PART.format(1, 1, 9), PART.format(2, 10, 50), PART.format(2, 51, 99)], None),
        ([PART.format(1, 1, 9), PART.format(3, 11, 99)], "pages 10 to 10 is missing"),
        ([EXPORT.format(10, 5000), EXPORT.format(5004, 9000)], None),
        ([EXPORT.format(10, 5000), EXPORT.format(9003, 12000)], "pages 5001 to 9002"),
        (["train-00000-of-00003.parquet", "train-00002-of-00003.parquet"], "part 1 is missing"),
        ([f"enwiki_content-20260101-0000{n}.json" for n in (0, 1, 3)], "part 2 is missing"),
        ([f"enwiki-latest-pages-articles{n}.xml" for n in (1, 3)], "part 2 is missing"),
        (["AA/wiki_00", "AA/wiki_02", "AB/wiki_01"], "part 1 is missing"),
        (["news1.xml", "news3.xml", "part-00000.parquet", "part-00007.parquet"], None),
    ],
)
def test_gaps_between_parts(tmp_path, names, problem):
    found = missing(tmp_path, names)
    assert [problem in each for each in found] == [True] * bool(problem)


def test_a_checksum_file_tells_missing_parts_of_the_given_dump_only(tmp_path):
    first, last = PART.format(1, 1, 9), PART.format(2, 10, 99)
    others = ["enwiki-20260101-pages-articles.xml", "enwiki-20260101-pages-meta-current1.xml-p1p9"]
    (problem,) = missing(tmp_path, [first.replace("20260101", "latest")], [first, last, *others])
    assert problem.startswith(f"{last} is missing")
