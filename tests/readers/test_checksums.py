import hashlib

import pytest
from helpers import dump, langlinks, page, prepare_all, write

from mlptm_spark import InputError
from mlptm_spark.readers.checksums import checksum_faults
from mlptm_spark.readers.files import open_files

DATED, LATEST = "enwiki-20260101-pages-articles.xml", "enwiki-latest-pages-articles.xml"


@pytest.mark.parametrize(
    ("name", "listing", "algorithm", "line"),
    [
        (DATED, "enwiki-20260101-md5sums.txt", "md5", f"{{}}  {DATED}\n"),
        (LATEST, "enwiki-latest-sha1sums.txt", "sha1", f"{{}}  {DATED}\n"),
        (DATED, "SHA256SUMS", "sha256", f"\ufeff{{}} *./{DATED}\r\n"),
        (DATED, "checksums.txt", "sha512", f"SHA512 (dumps/{DATED}) = {{}}\n"),
        (DATED, f"{DATED}.sha256", "sha256", "{}\n"),
    ],
)
def test_a_named_file_is_verified_against_its_neighbour(tmp_path, name, listing, algorithm, line):
    digest = hashlib.new(algorithm, b"right").hexdigest().upper()
    write(tmp_path / "dumps" / listing, line.format(digest).encode())

    def faults(content):
        return checksum_faults(open_files(None, [str(write(tmp_path / "dumps" / name, content))]))

    assert faults(b"right") == []
    (fault,) = faults(b"wrong")
    assert f"{name} is damaged or has changed: its {algorithm} checksum" in fault


def test_another_dates_checksum_is_not_applied(tmp_path):
    write(
        tmp_path / "enwiki-20251201-md5sums.txt",
        f"{'0' * 32}  {DATED.replace('26', '25')}".encode(),
    )
    files = [str(write(tmp_path / name, b"x")) for name in (DATED, LATEST)]
    assert checksum_faults(open_files(None, files)) == []


def test_prepare_verifies_link_tables_too(spark, tmp_path):
    inputs = {x: write(tmp_path / f"{x}.xml", dump(x, page(1, "A"))) for x in ("en", "fr")}
    links = write(tmp_path / "links.sql", langlinks("en", [(1, "fr", "A")]))
    write(tmp_path / "MD5SUMS", f"{'0' * 32}  links.sql\n".encode())
    with pytest.raises(InputError, match=r"links\.sql is damaged.*--allow-incomplete"):
        prepare_all(spark, inputs, tmp_path / "corpus", links=links)
