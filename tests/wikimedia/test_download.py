import hashlib
import logging
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from mlptm_spark import DownloadSettings, InputError, download
from mlptm_spark.cli.main import main
from mlptm_spark.wikimedia import site as asking

LARGE = random.Random(0).randbytes(1 << 20)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(asking, "time", SimpleNamespace(sleep=slept.append))
    return slept


@pytest.fixture
def large(site):
    site.add_run("frwiki", "20260801", [b"fr"])
    return site.add_run("enwiki", "20260801", [LARGE, b"second part"])[0]


@pytest.fixture
def fetch(site, tmp_path):
    def call(spark=None, **options):
        given = {"languages": "en,fr", "mirror": site.address, "output": tmp_path / "dumps"}
        return download(spark, DownloadSettings(**given | options))

    return call


def contents(paths):
    return [Path(path.removeprefix("file:")).read_bytes() for path in paths]


def test_it_fetches_the_articles_and_the_smaller_wikis_links_once(site, large, fetch, caplog):
    with caplog.at_level(logging.INFO):
        result = fetch(contact="someone@example.org")
    assert "4 files, 1.05MB in all" in caplog.messages[0]
    assert contents(result["input"]["en"]) == [LARGE, b"second part"]
    assert [path.rpartition("/")[2] for path in result["links"]] == [
        "frwiki-20260801-langlinks.sql.gz"
    ]
    assert len(result["files"]) == 4
    assert site.gets(large)[0]["User-Agent"].startswith("mlptm-spark/")
    assert "(someone@example.org)" in site.gets(large)[0]["User-Agent"]
    again = fetch()
    assert (again["counts"]["bytes_lacking"], again["files"]) == (0, result["files"])
    assert len(site.gets(large)) == 1


def test_a_dry_run_gives_the_size_and_writes_nothing(large, fetch, tmp_path):
    assert fetch(dry_run=True)["counts"]["bytes"] == len(LARGE) + 11 + 2 + 5
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("then", [[], ["no ranges"], ["drop"] * 2])
def test_a_dropped_connection_is_resumed(site, large, fetch, then):
    site.faults[large] = ["drop", *then]
    assert contents(fetch()["input"]["en"])[0] == LARGE
    assert site.gets(large)[1]["Range"] == f"bytes={len(LARGE) // 2}-"


def test_a_later_run_resumes_what_an_earlier_one_gave_up(site, large, fetch):
    site.faults[large] = ["drop", *[(503, {})] * 5]
    with pytest.raises(ConnectionError, match=r"503.*to resume"):
        fetch()
    assert contents(fetch()["input"]["en"])[0] == LARGE
    assert site.gets(large)[-1]["Range"] == f"bytes={len(LARGE) // 2}-"


def test_retry_after_is_obeyed(site, large, fetch, pauses):
    site.faults[large] = [(429, {"Retry-After": 120}), (429, {"Retry-After": "soon"})]
    site.faults["/frwiki/"] = [(429, {"Retry-After": 7})]
    assert contents(fetch()["input"]["en"])[0] == LARGE
    assert pauses == [7, 120, 2]


def test_a_refusal_is_not_repeated(site, large, fetch):
    site.faults[large] = [(403, {})]
    with pytest.raises(InputError, match=r"403.*--contact"):
        fetch()
    assert len(site.gets(large)) == 1


def test_a_file_with_a_wrong_checksum_is_fetched_once_more_and_never_kept(
    site, large, fetch, tmp_path
):
    site.faults[large] = ["spoil"] * 3
    with pytest.raises(InputError, match=rf"p1p1000\.bz2 twice.*{hashlib.sha1(LARGE).hexdigest()}"):
        fetch()
    assert [x.name for x in tmp_path.glob("dumps/*/*")] == ["frwiki-20260801-langlinks.sql.gz"]
    assert contents(fetch()["input"]["en"])[0] == LARGE


@pytest.mark.parametrize("state", ["in-progress", "failed", "not mirrored", "no status"])
def test_an_unfinished_date_is_passed_over_or_refused(site, large, fetch, state):
    site.add_run("enwiki", "20260920", [b"of one language"])
    site.add_run("enwiki", "20260901", [b"newer"])
    (part,) = site.add_run("frwiki", "20260901", [b"fr"], status="done" if " " in state else state)
    if " " in state:
        del site.files[part if state == "not mirrored" else "/frwiki/20260901/dumpstatus.json"]
    assert fetch()["date"] == "20260801"
    with pytest.raises(InputError, match=r"20260901 is unfinished: frwiki"):
        fetch(date="2026-09-01")
    with pytest.raises(InputError, match=r"no dumps of 20260920.*20260901, 20260801"):
        fetch(date=20260920)


def test_checksums_come_from_their_own_file_if_the_status_lacks_them(site, fetch):
    (part,) = site.add_run("zh_yuewiki", "20260801", [b"yue"], hashes=False)
    site.faults[part] = ["spoil"]
    assert contents(fetch(languages="yue")["input"]["yue"]) == [b"yue"]


def test_a_run_without_articles_takes_the_content_file_export(site, fetch):
    site.add_run("frwiki", "20260801", [b"fr"])
    site.set_jobs("frwiki", "20260801", {"articlesdump": {"status": "skipped"}})
    with pytest.raises(InputError, match="no date that is finished"):
        fetch(languages="fr")
    folder = "/other/mediawiki_content_current/frwiki/2026-08-01/xml/bzip2"
    name = "frwiki-2026-08-01-p1p9.xml.bz2"
    site.files[f"{folder}/{name}"] = b"export"
    site.files[f"{folder}/SHA256SUMS"] = f"{hashlib.sha256(b'export').hexdigest()}  {name}".encode()
    assert contents(fetch(languages="fr")["input"]["fr"]) == [b"export"]


def test_a_listed_name_cannot_lead_out_of_the_folder(site, large, fetch):
    jobs = site.jobs("frwiki", "20260801")
    jobs["langlinkstable"]["files"] = {"../outside": {"sha1": "0" * 40}}
    site.set_jobs("frwiki", "20260801", jobs)
    with pytest.raises(InputError, match="no name of a dump"):
        fetch()


def test_it_writes_to_a_hadoop_file_system(spark, site, large, fetch, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.dumps.link./data", tmp_path.as_uri())
    result = fetch(spark, output="viewfs://dumps/data/far")
    assert result["input"]["en"][0] == f"viewfs://dumps/data/far{large.removeprefix('/enwiki')}"
    assert (tmp_path / f"far{large.removeprefix('/enwiki')}").read_bytes() == LARGE


def test_the_command_prints_what_to_run_next(site, large, tmp_path, capsys):
    options = ["--mirror", site.address, "--output", str(tmp_path)]
    assert main(["download", "--languages", "en", "fr", *options]) == 0
    assert f"--links {tmp_path}/20260801/frwiki-20260801-langlinks" in capsys.readouterr().out
    assert main(["download", "--languages", "xx", *options]) == 2
    assert "xxwiki/ lists no dumps" in capsys.readouterr().err


def test_wikimedias_own_site_needs_a_contact():
    with pytest.raises(InputError, match="--contact"):
        DownloadSettings(languages="en", output="dumps")


def test_latest_never_steps_back_to_an_older_dump(site, large, fetch):
    for wiki in ("enwiki", "frwiki"):
        site.add_run(wiki, "20260901", [b"newer"])
    newer = fetch()
    site.add_run("enwiki", "20260901", [b"newer"], status="in-progress")
    again = fetch()
    assert (again["date"], again["input"]) == ("20260901", newer["input"])
    assert not site.gets(large)
