import os
import shutil
import subprocess
import sys
import time

import pytest
from helpers import ROOT, write

from mlptm_spark.jit import compiler, kernel_cache
from mlptm_spark.jit.kernel_cache import prune

KERNEL = b"""
from mlptm_spark.jit.compiler import kernel
from mlptm_spark.text.constant import VALUE

@kernel
def value():
    return VALUE
"""
PROGRAM = """
from mlptm_spark.vectors.added import value
print(value(), len(value.stats.cache_hits))
"""


def test_copies_of_the_package_share_compiled_kernels_until_one_of_their_sources_changes(tmp_path):
    def value_and_hits(name, constant, zipped=False, other=b""):
        package = tmp_path / name / "mlptm_spark"
        shutil.copytree(ROOT / "mlptm_spark", package, ignore=shutil.ignore_patterns("*.pyc"))
        write(package / "vectors/added.py", KERNEL)
        write(package / "text/constant.py", b"VALUE = %d" % constant)
        write(package / "text/unrelated.py", other)
        path = str(package.parent)
        if zipped:
            path = shutil.make_archive(path, "zip", path)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": path}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert value_and_hits("first", 1) == "1 0"
    assert value_and_hits("copy", 1, zipped=True, other=b"EDITED = True") == "1 1"
    assert value_and_hits("upgraded", 2) == "2 0"


@pytest.mark.parametrize(("hours_apart", "kept"), [(100, 5), (1, 9), (3.5, 7)])
def test_the_newest_folders_and_those_of_the_last_day_are_kept(
    tmp_path, hours_apart, kept, monkeypatch
):
    monkeypatch.setattr("mlptm_spark.jit.kernel_cache._MIN_FOLDERS_KEPT", 5)
    names = [f"{number:016x}" for number in range(9)]
    for number, name in enumerate([*names, "not-ours"]):
        write(tmp_path / name / "kernel.nbi", b"")
        used = time.time() - 3600 * hours_apart * number
        os.utime(tmp_path / name, (used, used))
    prune(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [*names[:kept], "not-ours"]


def test_a_kernel_runs_though_its_folder_is_gone_and_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "cache_folder", lambda _: tmp_path / "gone" / "folder")

    @compiler.kernel
    def double(number):
        return 2 * number

    (tmp_path / "gone").symlink_to(tmp_path / "nowhere")
    assert double(4) == 8


def test_a_value_on_disk_is_made_once_and_again_if_its_file_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "cache_folder", lambda _: tmp_path)
    make = iter(["first", "second"]).__next__
    assert [kernel_cache.kept_on_disk("module", "name", make) for _ in range(2)] == ["first"] * 2
    (tmp_path / "name").write_bytes((tmp_path / "name").read_bytes()[:-3])
    assert kernel_cache.kept_on_disk("module", "name", make) == "second"
