"""Dumps of many bzip2 streams, shared between tasks."""

import bz2
import random
from itertools import pairwise

import pytest

from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.errors import DamagedFileError, InputError
from mlptm_spark.readers import multistream
from mlptm_spark.readers.files import open_files
from mlptm_spark.readers.records import read_records


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(multistream, "_TASK_BYTES", 100)


def records_of(path):
    with LocalRunner() as runner:
        found = read_records(runner, open_files(None, [str(path)]), "</page>")
        return found.places, [record for batch in found.collect() for _, _, record in batch]


def written(path, seed):
    """The streams end anywhere: within a separator too, and several within one page."""
    rng = random.Random(seed)
    pages = [rng.randbytes(rng.choice([0, 1, 5, 300])).hex().encode() for _ in range(60)]
    content = b"</page>".join([*pages, b"</mediawiki>"])
    cuts = {*rng.sample(range(len(content)), 40), content.rindex(b"</page>") + seed}
    ends = [0, *sorted(cuts), len(content)]
    path.write_bytes(b"".join(bz2.compress(content[a:b]) for a, b in pairwise(ends)))
    return content


@pytest.mark.parametrize("seed", range(9))
def test_tasks_find_each_record_once(tmp_path, seed):
    content = written(tmp_path / "dump.xml.bz2", seed)
    places, records = records_of(tmp_path / "dump.xml.bz2")
    assert places > 10
    assert records == content.split(b"</page>")


@pytest.mark.parametrize("place", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("damage", ["cut", "overwritten", "no magic"])
@pytest.mark.parametrize("task_bytes", [100, 1 << 20])
def test_damage_is_an_error(tmp_path, monkeypatch, place, damage, task_bytes):
    monkeypatch.setattr(multistream, "_TASK_BYTES", task_bytes)
    path = tmp_path / "dump.xml.bz2"
    written(path, 0)
    whole = path.read_bytes()
    at = whole.index(b"BZh9", int(len(whole) * place))
    damaged = {
        "cut": whole[: at + 20],
        "overwritten": whole[: at + 20] + b"xxxx" + whole[at + 24 :],
        "no magic": whole[:at] + b"xxxx" + whole[at + 4 :],
    }
    path.write_bytes(damaged[damage])
    with pytest.raises((DamagedFileError, InputError)):
        records_of(path)
