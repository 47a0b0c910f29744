"""How each way of ending is reported, on the terminal and in --result-file."""

import errno
import json
import os
import signal
import time

import pytest
from helpers import write, write_model
from py4j.protocol import Py4JNetworkError

from mlptm_spark import BusyError
from mlptm_spark.cli import execution
from mlptm_spark.cli.main import main

REFRESH = ["refresh", "pipeline.toml", "--json", "--result-file", "result.json"]
JAVA_TRACE = "An error occurred.\n: java.io.IOException: {}\n\tat org.apache.Writer(Writer.java:1)"


@pytest.fixture
def result_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "result.json", b"stale")


@pytest.fixture
def job(monkeypatch):
    return lambda function: monkeypatch.setattr(execution, "execute", lambda *_: function())


def test_a_finished_jobs_result_is_what_json_prints(result_file, tmp_path, capsys):
    write_model(tmp_path / "model", {"en": {"word": [1, 1]}})
    assert main(["topics", "--model", "model", "--json", "--result-file=result.json"]) == 0
    expected = {"status": 0, "message": "Done.", "result": json.loads(capsys.readouterr().out)}
    assert json.loads(result_file.read_text()) == expected
    assert sorted(os.listdir()) == ["model", "result.json"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required: JOB"),
        ("trian", "Did you mean train?"),
        ("train --topcs 5", "no option --topcs"),
        ("train --topics", "expected at least one argument"),
        ("train --master", "expected one argument"),
        ("train --json=yes", "ignored explicit argument"),
        ("train", "--corpus is required."),
        ("topics --model nowhere", "no such folder"),
    ],
)
def test_bad_usage_is_written(result_file, command, message):
    assert main([*command.split(), "--result-file=result.json"]) == 2
    written = json.loads(result_file.read_text())
    assert (written["status"], written["result"]) == (2, None)
    assert message in written["message"]


def test_a_refusal_by_the_gate_is_written(result_file, job):
    result = {"status": "refused", "candidate": "versions/000002"}
    job(lambda: result)
    assert main(REFRESH) == 3
    message = "The quality gate refused versions/000002."
    assert json.loads(result_file.read_text()) == {
        "status": 3,
        "message": message,
        "result": result,
    }


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (BusyError("out is held"), 4, "out is held"),
        (ValueError("odd"), 1, "ValueError: odd"),
        (Py4JNetworkError("Answer from Java side is empty"), 1, "Java process has ended"),
        (OSError(errno.EROFS, "Read-only file system", "out"), 1, "failed: out: Read-only"),
        (OSError(errno.EDQUOT, "Disk quota exceeded", "out"), 1, "exceeded, for out"),
        (Exception(JAVA_TRACE.format("No space left on device")), 1, "Free some space"),
        (Exception(JAVA_TRACE.format("(Service: S3, Status Code: 500)")), 1, "it may be full"),
        (Exception(JAVA_TRACE.format("/out/a (Permission denied)")), 1, "failed: /out/a (Perm"),
        (Exception(JAVA_TRACE.format("Mkdirs failed to create file:/out (a)")), 1, "file:/out. "),
    ],
)
def test_a_failure_is_written_and_printed(result_file, job, capsys, error, status, message):
    def fail():
        assert not result_file.exists()
        raise error

    job(fail)
    assert main(REFRESH) == status
    printed = capsys.readouterr()
    written = json.loads(result_file.read_text())
    assert message in written["message"]
    assert printed.err == f"error: {written['message']}\n"
    assert (written["status"], written["result"]) == (status, json.loads(printed.out))


class Finalized:
    def __init__(self, number):
        self.number = number

    def __del__(self):
        signal.raise_signal(self.number)


@pytest.mark.parametrize("send", [signal.raise_signal, Finalized])
@pytest.mark.parametrize(
    ("number", "status", "word"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 143, "terminated")],
)
def test_a_signal_ends_the_job_even_in_a_finalizer_and_if_cleanup_fails(
    result_file, job, capsys, send, number, status, word
):
    def work():
        try:
            send(number)
            time.sleep(10)
        except KeyboardInterrupt:
            raise ConnectionRefusedError from None
        return {}

    job(work)
    handler = signal.getsignal(number)
    assert main(REFRESH) == status
    assert capsys.readouterr().err == f"error: {word}\n"
    assert json.loads(result_file.read_text())["status"] == status
    assert signal.getsignal(number) is handler


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("", "the path is empty"),
        (".", "is a folder"),
        ("new/", "is a folder"),
        ("pipeline.toml/result.json", "cannot be written"),
        ("./pipeline.toml", "is also an input"),
        ("out/manifest.json", "a name that outputs use"),
        ("pipe", "is a device, a pipe"),
        ("unknown:/result.json", "Spark cannot use this file system"),
    ],
)
def test_an_unfit_path_is_refused_before_the_work(
    spark, result_file, tmp_path, job, capsys, path, cause
):
    write(tmp_path / "pipeline.toml", b"")
    os.mkfifo("pipe")
    job(lambda: pytest.fail("the job ran"))
    assert main(["refresh", "pipeline.toml", "--result-file", path]) == 2
    assert cause in capsys.readouterr().err
    assert sorted(os.listdir()) == ["pipe", "pipeline.toml", "result.json"]


def test_a_link_is_followed_and_missing_folders_are_made(result_file, tmp_path):
    (tmp_path / "link").symlink_to("new/folder/result.json")
    assert main(["train", "--result-file", "link"]) == 2
    assert json.loads((tmp_path / "new/folder/result.json").read_text())["status"] == 2


def test_bad_usage_is_written_to_a_hadoop_file_system(spark, result_file, tmp_path):
    mount = "fs.viewfs.mounttable.results.link./data"
    spark.conf.set(mount, tmp_path.as_uri())
    try:
        assert main(["train", "--result-file", "viewfs://results/data/result.json"]) == 2
    finally:
        spark.conf.unset(mount)
    assert "--corpus is required" in json.loads(result_file.read_text())["message"]


def test_a_result_that_cannot_be_written_at_the_end_is_a_failure(result_file, job, tmp_path):
    def work():
        (tmp_path / "results").rmdir()
        (tmp_path / "results").touch()
        return {}

    job(work)
    assert main(["refresh", "pipeline.toml", "--json", "--result-file", "results/a.json"]) == 1
