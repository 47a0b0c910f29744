"""The one command of the benchmarks."""

import sys

import accuracy
import measure
import pytest

from mlptm_spark.applications.match import match


def test_no_name_lists_every_benchmark(capsys):
    measure.main([])
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:]]
    assert listed == list(measure.BENCHMARKS)


def test_an_unknown_name_says_how_to_list_them():
    with pytest.raises(SystemExit, match="no benchmark `sped`"):
        measure.main(["sped"])


@pytest.mark.parametrize("name", measure.BENCHMARKS)
def test_each_benchmark_loads_and_shows_its_arguments(name, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    with pytest.raises(SystemExit) as ended:
        measure.main([name, "--help"])
    assert ended.value.code == 0
    assert f"usage: measure.py {name}" in capsys.readouterr().out


def test_leaving_topics_out_reaches_the_jobs():
    with accuracy.without_topics():
        assert match.MATCHING.word_topics == 0
    assert match.MATCHING.word_topics > 0
