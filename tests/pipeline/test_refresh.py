import bz2
import gzip
import itertools
import json
import shutil

import pytest
from helpers import dump, langlinks, manifest, page, rows, write_jsonl, write_planted
from svd_kind import SvdKind

from mlptm_spark import InputError, RefreshSettings, TopicsSettings, refresh, topics
from mlptm_spark.cli.main import main
from mlptm_spark.kinds import KINDS
from mlptm_spark.storage import locations
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.versions import Versions
from mlptm_spark.text.words.tokenizer import RULES

INPUT = '[prepare.input]\nen = "en.jsonl"\nfr = "fr.jsonl"\n'
PIPELINE = """
[refresh]
output = "out"
keep = 2

[run]
skip_report = true

[prepare]
test_fraction = 0.2
max_df = 1.0
align = "id"

[train]
topics = 4
sweeps = 30
"""


def read(file):
    return {row["id"]: row["text"] for row in map(json.loads, file.read_text().splitlines())}


def add_articles(folder, name):
    for lang in ("en", "fr"):
        new = {f"{name}{n}": f"{lang}2x1 {lang}2x2 {lang}2x3 {lang}2x4 {name}" for n in range(8)}
        write_jsonl(folder / f"{lang}.jsonl", read(folder / f"{lang}.jsonl") | new)


def refreshed(spark, folder, **options):
    return refresh(spark, RefreshSettings(config=folder / "pipeline.toml", **options))


def command(folder, capsys, *options):
    capsys.readouterr()
    status = main(["refresh", str(folder / "pipeline.toml"), "--json", *options])
    return status, json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Two versions, and the second one's result."""
    folder = tmp_path_factory.mktemp("refresh")
    write_planted(folder)
    (folder / "pipeline.toml").write_text(f"{PIPELINE}{INPUT}[topics]\n")
    assert refreshed(None, folder)["version"] == 1
    add_articles(folder, "novel")
    return folder, refreshed(None, folder)


@pytest.fixture
def folder(published, tmp_path):
    return shutil.copytree(published[0], tmp_path / "copy")


def test_new_articles_give_a_version_with_the_same_topics(published):
    folder, result = published
    assert (result["status"], result["version"], result["sweeps"]) == ("published", 2, 10)
    assert result["drift"]["topics"]["kept"] == 4
    assert [check["passed"] for check in result["gate"]["checks"]] == [True] * 3
    first, second = (
        {row["word"]: row["topic"] for row in rows(model / "topic_words", "count")}
        for model in sorted(folder.glob("out/versions/*/model"))
    )
    assert second == first | {"novel": first["en2x1"]}
    pointer = json.loads((folder / "out/current.json").read_text())
    listed = manifest(folder / "out" / pointer["path"] / "topics")["topics"]
    assert topics(None, TopicsSettings(model=folder / "out"))["topics"] == listed


def test_unchanged_and_touched_inputs_make_no_version(folder):
    assert refreshed(None, folder)["status"] == "unchanged"
    (folder / "en.jsonl").touch()
    assert refreshed(None, folder)["status"] == "unchanged"
    assert refreshed(None, folder)["kept"] == [1, 2]


def test_shuffled_links_are_stopped_by_the_gate_and_their_model_is_not_trained_twice(
    spark, folder, capsys
):
    texts = read(folder / "fr.jsonl")
    write_jsonl(folder / "fr.jsonl", dict(zip(sorted(texts), texts.values(), strict=True)))
    status, result = command(folder, capsys)
    assert (status, result["status"], result["version"]) == (3, "refused", 2)
    assert Versions.find(locate(None, str(folder / "out"))).kept == (1, 2)
    trained = manifest(folder / "out/versions/000003/model")
    shutil.copytree(folder / "out/versions/000002/topics", folder / "out/versions/000003/topics")
    (folder / "pipeline.toml").write_text(PIPELINE + INPUT)
    assert refreshed(spark, folder, skip_gate=True)["kept"] == [2, 3]
    assert manifest(folder / "out/versions/000003/model") == trained
    assert not (folder / "out/versions/000003/topics").exists()
    assert not (folder / "out/versions/000001").exists()


def test_a_rollback_lasts_and_no_id_is_used_again(folder, capsys):
    assert command(folder, capsys, "--rollback")[1]["version"] == 1
    assert command(folder, capsys)[1]["status"] == "unchanged"
    status, result = command(folder, capsys, "--rollback")
    assert (status, result["status"]) == (2, "bad_input")
    assert command(folder, capsys, "--rollback", "2")[1]["version"] == 2
    refreshed(None, folder, rollback=1)
    assert refreshed(None, folder, from_scratch=True, skip_gate=True)["kept"] == [1, 3]
    ids = [row["topic"] for row in rows(folder / "out/versions/000003/model/topics", "topic")]
    assert ids == [4, 5, 6, 7]


def test_a_kind_without_a_warm_start_gives_its_topics_new_ids(folder, monkeypatch):
    monkeypatch.setitem(KINDS, "bilda", SvdKind("bilda", has_topic_counts=False))
    add_articles(folder, "later")
    assert refreshed(None, folder, skip_gate=True)["version"] == 3
    listing = topics(None, TopicsSettings(model=folder / "out/versions/000003/model"))["topics"]
    assert sorted(topic["topic"] for topic in listing) == [4, 5, 6, 7]


def test_a_second_run_is_told_so(folder, capsys):
    with claimed(locate(None, str(folder / "out/versions"))):
        status, result = command(folder, capsys)
    assert (status, result["status"]) == (4, "busy")


def test_another_number_of_topics_needs_a_start_from_nothing(folder):
    (folder / "pipeline.toml").write_text(PIPELINE.replace("topics = 4", "topics = 5") + INPUT)
    with pytest.raises(InputError, match="--from-scratch"):
        refreshed(None, folder)


def test_old_rules_last_until_a_start_from_nothing_and_a_report_may_be_skipped(tmp_path):
    write_planted(tmp_path)
    config = PIPELINE.replace("skip_report = true", "").replace("sweeps = 30", "sweeps = 5") + INPUT
    (tmp_path / "pipeline.toml").write_text(config.replace("max_df", "tokenizer_rules = 2\nmax_df"))
    refreshed(None, tmp_path, skip_report=True)
    (tmp_path / "pipeline.toml").write_text(config)
    refreshed(None, tmp_path, skip_report=True, skip_gate=True)
    refreshed(None, tmp_path, skip_report=True, skip_gate=True, from_scratch=True)
    versions = sorted((tmp_path / "out/versions").glob("0*"))
    assert [manifest(x / "model")["tokenizer"]["rules"] for x in versions] == [2, RULES]
    assert not list(tmp_path.glob("out/versions/*/report"))


def test_versions_without_their_pointer_are_left_alone(folder):
    (folder / "out/current.json").unlink()
    with pytest.raises(InputError, match=r"no readable current\.json"):
        refreshed(None, folder)


class Killed(BaseException):
    pass


def test_a_pointer_survives_kills_where_a_move_first_deletes(tmp_path, monkeypatch):
    def step():
        if next(steps) == last:
            raise Killed

    def write(location, content):
        plain_write(location, content[:5])
        step()
        plain_write(location, content)

    def move_to(location, target):
        step()
        target.delete()
        step()
        plain_move(location, target)

    plain_write, plain_move = locations.LocalPath.write, locations.LocalPath.move_to
    monkeypatch.setattr(locations.LocalPath, "write", write)
    monkeypatch.setattr(locations.LocalPath, "move_to", move_to)
    for kills in itertools.product(range(3), repeat=2):
        root, steps, last = locate(None, str(tmp_path / str(kills))), itertools.count(), None
        Versions(root, 1, (1,)).publish()
        for number, last in enumerate(kills, 2):  # noqa: B007
            steps, before = itertools.count(), Versions.find(root).current
            with pytest.raises(Killed):
                Versions(root, number, (number,)).publish()
            assert Versions.find(root).current in (before, number)


@pytest.mark.slow
def test_it_downloads_each_new_date_and_drops_the_old_dumps(spark, site, folder):
    def add_date(date):
        for lang in ("en", "fr"):
            texts = read(folder / f"{lang}.jsonl").items()
            pages = [page(n, name, text) for n, (name, text) in enumerate(texts, 1)]
            other = "fr" if lang == "en" else "en"
            links = langlinks(lang, [(n, other, x) for n, (x, _) in enumerate(texts, 1)])
            articles = bz2.compress(dump(lang, *pages))
            site.add_run(f"{lang}wiki", date, [articles], gzip.compress(links))

    shutil.rmtree(folder / "out")
    fetching = f'[download]\nlanguages = ["en", "fr"]\nmirror = "{site.address}"\n'
    (folder / "pipeline.toml").write_text(PIPELINE + fetching)
    add_date("20260801")
    assert refreshed(spark, folder)["version"] == 1
    assert refreshed(None, folder)["status"] == "unchanged"
    add_articles(folder, "recent")
    add_date("20260901")
    assert refreshed(spark, folder)["version"] == 2
    assert [path.name for path in (folder / "out/dumps").iterdir()] == ["20260901"]


@pytest.mark.slow
def test_events_carry_on_between_versions_and_a_version_without_lexicon_stays(folder, monkeypatch):
    stage = '[cluster]\ninput = "en={}.jsonl"\nstart_from = "out"\n'
    with monkeypatch.context() as patch:  # as in a release that added no lexicon
        patch.setattr("mlptm_spark.pipeline.run.needs_lexicon", lambda *_: False)
        for day in ("monday", "tuesday"):
            write_jsonl(folder / f"{day}.jsonl", {day: "en2x1 en2x2 en2x3"})
            (folder / "pipeline.toml").write_text(PIPELINE + INPUT + stage.format(day))
            result = refreshed(None, folder, skip_gate=True)
    events = rows(folder / f"out/versions/{result['version']:06}/cluster/clusters", "id")
    assert [row["id"] for row in events] == ["monday", "tuesday"]
    assert refreshed(None, folder)["status"] == "unchanged"
