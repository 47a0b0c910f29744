import json

import pytest

from mlptm_spark import RunSettings
from mlptm_spark.cli.main import main
from mlptm_spark.pipeline.run import plan

CONFIG = """
[lexicon]
source = "fr"
target = "en"
corpus = "{world}/corpus"
model = "{world}/model"

[match]
model = "{world}/model"
source = {{ en = "{world}/pairs.en.jsonl" }}
target = {{ fr = "{world}/pairs.fr.jsonl" }}
gold = "same-id"
"""


def test_run_passes_the_lexicon_on_and_repeats_nothing(world, tmp_path, capsys):
    (config := tmp_path / "pipeline.toml").write_text(CONFIG.format(world=world))
    command = ["run", str(config), "--output", str(tmp_path / "out")]
    assert main(command) == 0
    assert capsys.readouterr().out.partition("\nmrr")[2].split()[0] == "1.000"
    assert main([*command, "--json"]) == 0
    stages = json.loads(capsys.readouterr().out)["stages"]
    assert [stage["status"] for stage in stages.values()] == ["skipped", "skipped"]


@pytest.mark.parametrize(
    ("inputs", "method", "is_added"),
    [
        ('{ en = "a", fr = "b" }', "auto", True),
        ('"auto=a"', "auto", True),
        ('{ en = "a" }', "auto", False),
        ('{ en = "a", fr = "b" }', "topics", False),
    ],
)
def test_run_makes_a_lexicon_where_a_stage_would_use_one(tmp_path, inputs, method, is_added):
    text = f'[prepare]\ninput = {inputs}\n[train]\n[cluster]\ninput = "en=c"\nmethod = "{method}"'
    (config := tmp_path / "pipeline.toml").write_text(text)
    stages = plan(RunSettings(config=config, output="out"))
    assert stages["cluster"].lexicon == ["out/lexicon"] * is_added
    assert ("lexicon" in stages) == is_added


def test_run_searches_the_index_that_it_makes(tmp_path):
    text = '[train]\n[index]\ninput = "auto=a"\n[search]\nqueries = "en=q"'
    (config := tmp_path / "pipeline.toml").write_text(text)
    assert plan(RunSettings(config=config, output="out"))["search"].index == "out/index"


def test_a_saved_classifier_gets_no_added_lexicon(tmp_path):
    text = '[prepare]\ninput = "auto=a"\n[train]\n[cluster]\ninput = "en=c"\n'
    text += '[classify]\nclassifier = "saved"\ninput = "en=c"'
    (config := tmp_path / "pipeline.toml").write_text(text)
    stages = plan(RunSettings(config=config, output="out"))
    assert (stages["cluster"].lexicon, stages["classify"].lexicon) == (["out/lexicon"], [])


def test_a_stage_that_searches_a_saved_output_gets_the_files_lexicon(tmp_path):
    text = '[lexicon]\nmodel = "m"\n[search]\nmodel = "m"\nindex = "old"\nqueries = "en=q"'
    (config := tmp_path / "pipeline.toml").write_text(text)
    assert plan(RunSettings(config=config, output="out"))["search"].lexicon == ["out/lexicon"]
