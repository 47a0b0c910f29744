import json

from mlptm_spark.cli.main import main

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


def test_run_passes_the_lexicon_on_and_repeats_nothing(spark, world, tmp_path, capsys):
    (config := tmp_path / "pipeline.toml").write_text(CONFIG.format(world=world))
    command = ["run", str(config), "--output", str(tmp_path / "out")]
    assert main(command) == 0
    assert capsys.readouterr().out.partition("\nmrr")[2].split()[0] == "1.000"
    assert main([*command, "--json"]) == 0
    stages = json.loads(capsys.readouterr().out)["stages"]
    assert [stage["status"] for stage in stages.values()] == ["skipped", "skipped"]
