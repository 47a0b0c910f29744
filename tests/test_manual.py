"""The manual's commands and snippets, on the sample wiki."""

import contextlib
import re
import shlex
import shutil
import subprocess
import types

import pytest
from generate_reference import generated_files
from helpers import ROOT, rows

from mlptm_spark import RunSettings
from mlptm_spark.cli.main import main
from mlptm_spark.cli.options import parse
from mlptm_spark.pipeline.run import plan

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
ONLY_PARSED = ("download", "refresh")  # they would fetch from Wikimedia


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def follow(page, ran):
    """Outside the tutorial, outputs are replaced and training is cut short."""
    names = {}
    for kind, text in blocks(page):
        if kind == "python":
            exec(text, names)
        elif kind == "toml":
            (config := ran.folder / "pipeline.toml").write_text(text)
            assert plan(RunSettings(config=config))
        for line in text.replace("\\\n", " ").splitlines() if kind == "sh" else ():
            if line.startswith("printf"):
                subprocess.run(line, shell=True, check=True)
            elif line.startswith("mlptm "):
                command(shlex.split(line, comments=True)[1:], page != TUTORIAL, ran)


def command(arguments, again, ran):
    settings = parse(arguments)[1]
    if arguments[0] in ONLY_PARSED or settings in ran.settings:
        return
    ran.settings.append(settings)
    if again and (output := settings.output) and (ran.folder / output).exists():
        arguments += ["--output", f"{output}-{len(ran.settings)}{(ran.folder / output).suffix}"]
    if again and arguments[0] == "train":
        arguments += ["--sweeps", "4"]
    assert main(arguments) == 0, arguments


@contextlib.contextmanager
def working_in(spark, folder):
    """The JVM has a working directory of its own."""
    hadoop = spark._jvm.org.apache.hadoop.fs
    disk = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    before = disk.getWorkingDirectory()
    disk.setWorkingDirectory(hadoop.Path(folder.as_uri()))
    try:
        with contextlib.chdir(folder):
            yield
    finally:
        disk.setWorkingDirectory(before)


@pytest.fixture(scope="module")
def after_tutorial(spark, tmp_path_factory):
    ran = types.SimpleNamespace(folder=tmp_path_factory.mktemp("manual"), settings=[])
    shutil.copytree(ROOT / "data-samples/dumps", ran.folder / "dumps")
    shutil.copytree(ROOT / "data-samples/new-texts", ran.folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "data-samples/reviews", ran.folder / "data-samples/reviews")
    english = (ran.folder / "en.jsonl").read_text("utf-8")
    labelled = re.sub(r'"id": ("\w+")', r'"id": \1, "label": \1', english)
    (ran.folder / "labelled.jsonl").write_text(labelled, "utf-8")
    with working_in(spark, ran.folder):
        follow(TUTORIAL, ran)
    return ran


def test_the_tutorial_ends_in_the_right_articles(after_tutorial):
    folder = after_tutorial.folder
    for row in rows(folder / "results/results"):
        subject = {"q1": "astronomy", "q2": "cooking"}[row["query_id"]]
        assert row["title"] in (ROOT / f"data-samples/source/{subject}.toml").read_text("utf-8")
    assert "planète" in (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("page", [x for x in PAGES if x != TUTORIAL], ids=lambda x: x.name)
def test_a_pages_commands_and_snippets_run(spark, after_tutorial, page):
    with working_in(spark, after_tutorial.folder):
        follow(page, after_tutorial)


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_to_pages_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in (re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings)


def test_the_reference_and_the_stub_are_up_to_date():
    for path, content in generated_files().items():
        assert path.read_text("utf-8") == content, "run scripts/generate_reference.py"
