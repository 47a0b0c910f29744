import os
import subprocess
import sys

import pytest
from helpers import ROOT, write

from mlptm_spark.cli.main import main
from mlptm_spark.cli.options import parse
from mlptm_spark.pipeline.jobs import JOBS


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required: JOB"),
        ("trian", "Did you mean train?"),
        ("train --corpus c --output m --topcs 5", "no option --topcs. Did you mean --topics?"),
        ("train --output m", "--corpus is required"),
        ("train --corpus c --output m --topics many", "--topics: it takes whole numbers"),
        ("train --corpus c --output m --alpha nan", "--alpha should be a finite number"),
        ("train --corpus c --output m --kind nmf", "--kind should be 'bilda', 'mixlda', "),
        ("train --corpus nowhere --output m", "nowhere: no such folder"),
        ("prepare --input a.xml --output c", "'a.xml' is not LANG=PATH"),
        ("prepare --input en=missing.xml --output c", "missing.xml: no such file"),
        ("prepare --input en=a --stopwords fr=b --output c", "LANG=FILE for one of en"),
        (
            "prepare --input en=a --max-df 50 --output c",
            "--max-df should be less than or equal to 1",
        ),
        ("prepare --input en=a --stopwords en= --output c", "--stopwords: the path is empty"),
        ("topics --model a --model b", "--model takes one value, and has both a and b"),
        ("topics --model m --master local[x]", "give local[N]"),
        ("run missing.toml", "missing.toml: No such file"),
        ("topics --model .", "no readable manifest.json"),
    ],
)
def test_bad_usage_gets_status_2_and_one_line(
    spark, tmp_path, monkeypatch, capsys, command, message
):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not list(tmp_path.iterdir())


def test_an_option_is_repeated_or_followed_by_several_values():
    _, settings = parse("prepare --input EN=a en=b=c --input fr=d --links x y --output c".split())
    assert (settings.input, settings.links) == ({"en": ["a", "b=c"], "fr": ["d"]}, ["x", "y"])


@pytest.mark.parametrize("job", JOBS)
def test_every_job_has_help_with_an_example_that_parses_and_a_submit_script(job):
    shown = subprocess.run(
        [sys.executable, ROOT / f"jobs/{job}.py", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    example = shown.stdout.partition("example:")[2].replace("\\", "").split()
    assert isinstance(parse(example[1:])[1], JOBS[job].settings)


def without_java(*command, **environment):
    """Hides the environment's own Java too."""
    program = (
        "import sys; from mlptm_spark.cli.main import main; sys.prefix = '/none'; sys.exit(main())"
    )
    kept = {key: value for key, value in os.environ.items() if key != "JAVA_HOME"}
    return subprocess.run(
        [sys.executable, "-c", program, *command],
        env=kept | {"PATH": ""} | environment,
        capture_output=True,
        text=True,
    )


def test_without_a_usable_java_the_message_says_what_to_install(tmp_path):
    write(tmp_path / "bin/java", b"#!/bin/sh\necho 'openjdk version \"1.8.0_402\"' >&2").chmod(
        0o755
    )
    for environment, cause in (({}, "none was found"), ({"JAVA_HOME": str(tmp_path)}, "is Java 8")):
        done = without_java("run", ROOT / "conf/sample.toml", **environment)
        assert done.returncode == 2
        assert cause in done.stderr
        assert "apt install openjdk-17" in done.stderr


def test_a_wrong_path_is_named_without_java(planted, planted_model, tmp_path):
    for corpus, message in (
        (tmp_path / "x", "no such folder"),
        (planted / "corpus", "--overwrite"),
    ):
        done = without_java("train", "--corpus", corpus, "--output", planted_model)
        assert (done.returncode, message in done.stderr) == (2, True)


def test_topics_needs_no_java(planted_model):
    done = without_java("topics", "--model", planted_model, "--top", "2")
    assert done.returncode == 0
    lists = [line.split() for line in done.stdout.splitlines() if line.startswith(" ")]
    assert [(lang, len(words)) for lang, *words in lists] == [("de", 2), ("en", 2), ("fr", 2)] * 4


def test_a_dangling_link_in_a_folder_is_bad_input(spark, tmp_path, capsys):
    (tmp_path / "gone.jsonl").symlink_to(tmp_path / "nowhere")
    assert main(["prepare", "--input", f"en={tmp_path}", "--output", f"{tmp_path}/c"]) == 2
    assert "gone.jsonl: No such file" in capsys.readouterr().err
