import pytest
from helpers import write

from mlptm_spark import InputError, RunSettings
from mlptm_spark.cli.options import parse
from mlptm_spark.pipeline.run import plan

CONFIG = """
[prepare]
input = { en = "a/*.xml", fr = ["/b.xml", "hdfs://nn/c.xml"] }
links = ["fr=../l.sql"]
stopwords = { en = "stop.txt" }
min_df = 2
[train]
[evaluate]
"""


def stages(tmp_path, text):
    return plan(RunSettings(config=write(tmp_path / "p.toml", text.encode()), output="out"))


def test_paths_start_at_the_files_folder_and_stages_feed_each_other(tmp_path):
    prepare, train, evaluate, report = stages(tmp_path, CONFIG).values()
    assert prepare.input == {"en": [f"{tmp_path}/a/*.xml"], "fr": ["/b.xml", "hdfs://nn/c.xml"]}
    assert prepare.links == [f"fr={tmp_path.parent}/l.sql"]
    assert prepare.stopwords == [f"en={tmp_path}/stop.txt"]
    assert prepare.output == train.corpus == evaluate.corpus == "out/corpus"
    assert [train.output] == evaluate.model == [report.model] == ["out/model"]


def test_a_file_as_people_save_it(tmp_path):
    untidy = "\ufeff" + CONFIG.replace("min_df", "Min-DF").replace("[train]", "[Train]").replace(
        "\n", "\r\n"
    )
    assert stages(tmp_path, untidy) == stages(tmp_path, CONFIG)


def test_options_override_the_file(tmp_path):
    config = write(tmp_path / "p.toml", CONFIG.encode())
    _, settings = parse(["prepare", "--config", str(config), "--input", "en=x", "--output", "c"])
    assert (settings.input, settings.min_df) == ({"en": ["x"]}, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\ntopcs = 5", r"p\.toml: \[train\] has no key topcs. Did you mean topics\?"),
        ("[trian]", r"no job \[trian\]. Did you mean train\?"),
        ("topics = 5", "must stand in a job's table"),
        ("[train]\ntopics = ", r"p\.toml is not valid TOML.*end of document"),
        (
            "[train]\ntopics = 0",
            r"p\.toml, \[train\]: --topics: it takes whole numbers from 1",
        ),
        ("[train]\ntopics = true", "--topics: it does not take true or false"),
        ("[train]\ncorpus = 5", "5 is not a path in quotes"),
        ("[prepare]\ninput = { en = 'a', fr = [] }", "input: the path is empty"),
        ("", "names no stage"),
        (
            CONFIG + "[lexicon]\nsource = 'fr.'\ntarget = 'en'",
            r"\[lexicon\]: source has the language 'fr\.', and \[prepare\] only en, fr",
        ),
        (CONFIG + "[infer]\ninput = { de = 'x' }", r"\[infer\]: input has the language 'de'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        stages(tmp_path, text)


def test_a_stage_with_another_model_may_have_other_languages(tmp_path):
    infer = stages(tmp_path, CONFIG + "[infer]\nmodel = 'other'\ninput = { de = 'x' }")["infer"]
    assert list(infer.input) == ["de"]


def test_output_and_flags_override_the_file_in_every_stage(tmp_path):
    text = b"""
    prepare = { input = "en=a", output = "c", overwrite = false }
    train = { corpus = "c", output = "m" }
    evaluate = { model = ["m", "other"] }
    """
    config = write(tmp_path / "p.toml", text)
    settings = RunSettings(config=config, output="new", overwrite=True, restart=True)
    prepare, train, evaluate, _ = plan(settings).values()
    assert train.corpus == evaluate.corpus == "new/corpus"
    assert evaluate.model == ["new/model", f"{tmp_path}/other"]
    assert prepare.overwrite is train.restart is True


def test_where_hadoop_is_configured_relative_paths_stay_on_the_local_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    prepare = stages(tmp_path, CONFIG)["prepare"]
    assert prepare.input == {
        "en": [f"file:{tmp_path}/a/*.xml"],
        "fr": ["/b.xml", "hdfs://nn/c.xml"],
    }


def test_a_remote_files_paths_start_at_its_own_folder(spark, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.config.link./data", tmp_path.as_uri())
    write(tmp_path / "conf/p.toml", CONFIG.encode())
    arguments = ["prepare", "--config", "viewfs://config/data/conf/p.toml", "--output", "c"]
    prepare = parse(arguments, spark)[1]
    assert prepare.input["en"] == ["viewfs://config/data/conf/a/*.xml"]
    assert prepare.links == ["fr=viewfs://config/data/l.sql"]


def test_in_cluster_mode_a_relative_input_that_was_not_shipped_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mlptm_spark.pipeline.config.in_cluster_mode", lambda: True)
    with pytest.raises(InputError, match=r"a/\*\.xml would be file:.*write full URLs"):
        stages(tmp_path, CONFIG)
