"""A program that follows a release's manual keeps working: every name that it shows is there."""

import pytest
from helpers import ROOT
from public_names import public_names, shown_names


@pytest.mark.parametrize("release", ["ad0301f", "3d8f4e8"])
def test_every_name_that_the_manual_showed_stays(release):
    shown = set((ROOT / "tests/stored" / release / "names.txt").read_text().splitlines())
    assert {"train --topics", "infer settings"} <= shown
    assert shown - public_names() == set()


def test_a_name_that_no_manual_shows_is_free():
    names = {"train --topics", "train --inner", "load path"}
    assert shown_names(names, "Run train with --topics, and load it.") == ["train --topics"]
