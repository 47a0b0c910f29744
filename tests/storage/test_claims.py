import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlptm_spark import BusyError
from mlptm_spark.cli.main import main
from mlptm_spark.storage import claims
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.storage.paths import locate

HOLD = """
import sys
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.paths import locate
with claimed(locate(None, sys.argv[1])):
    print(flush=True)
    input()
"""


@pytest.fixture
def target(tmp_path):
    return locate(None, str(tmp_path / "out"))


def age(file, seconds):
    os.utime(file, (time.time() - seconds,) * 2)


def test_a_live_run_blocks_and_a_killed_one_does_not(target, planted_model, tmp_path, capsys):
    command = ["topics", "--model", str(planted_model), "--output", str(target)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, str(target)], **pipes) as holder:
        holder.stdout.readline()
        assert main(command) == 4
        assert f"process {holder.pid}" in capsys.readouterr().err
        holder.kill()
    assert main(command) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_another_hosts_claim_holds_until_it_lapses(target, tmp_path):
    (foreign := tmp_path / ".out.mlptm-claim+far+0000+1+ab").touch()
    age(foreign, claims.LAPSE_SECONDS - 20)
    with pytest.raises(BusyError, match="process 1 on far"), claimed(target):
        pass
    age(foreign, claims.LAPSE_SECONDS + 1)
    with claimed(target):
        assert not foreign.exists()


def test_a_claim_is_renewed(target, monkeypatch):
    monkeypatch.setattr(claims, "RENEWAL_SECONDS", 0.01)
    with claimed(target) as claim:
        os.utime(str(claim.file), (1, 1))
        for _ in range(3000):
            if claim.file.stat().modified_ms > 1000:
                break
            time.sleep(0.01)
        assert claim.file.stat().modified_ms > 1000


def test_a_run_that_was_taken_for_dead_publishes_nothing(target):
    def stand_still():
        with replacing(target, "model", True) as draft:
            age(str(draft.claim.file), claims.LAPSE_SECONDS + 1)
            with replacing(target, "model", True) as other:
                other.finish({"by": "the second"})
            draft.finish({"by": "the first"})

    with pytest.raises(BusyError, match="took over"):
        stand_still()
    assert open_output(target).manifest["by"] == "the second"


def test_runs_that_start_together_never_hold_it_together(target):
    start, inside, most = threading.Barrier(6), [], []

    def contend(number):
        start.wait()
        try:
            with claimed(target):
                inside.append(number)
                time.sleep(0.05)
                most.append(len(inside))
                inside.remove(number)
        except BusyError:
            pass

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(contend, range(6)))
    assert set(most) == {1}


def test_of_runs_that_start_together_on_a_slow_store_exactly_one_wins(target, monkeypatch):
    written = threading.Barrier(3)
    settled = threading.Barrier(3)
    write = type(target).write
    monkeypatch.setattr(type(target), "write", lambda *both: (write(*both), written.wait()))

    def wins(_):
        try:
            with claimed(target):
                settled.wait()
                return True
        except BusyError:
            settled.wait()
            return False

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(wins, range(3))) == [False, False, True]


def test_a_claim_that_was_granted_holds_though_it_seems_later(target, tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_WITHDRAWAL_SECONDS", 0.1)
    (foreign := tmp_path / ".out.mlptm-claim+far+0000+1+ab").touch()
    age(foreign, -20)
    with pytest.raises(BusyError, match="process 1 on far"), claimed(target):
        pass
    assert list(tmp_path.iterdir()) == [foreign]
