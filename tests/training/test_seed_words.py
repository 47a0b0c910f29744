import pytest
from helpers import manifest, rows

from mlptm_spark import InputError, TrainSettings, load, train

SEEDS = '\ufeff[Second]\r\nEN = ["EN2x1", "en2x2, absent"]\r\n["The first"]\r\nFrench = "fr1x3"\r\n'


def trained(planted, folder, seeds, name="model", **options):
    (file := folder / "seeds.toml").write_bytes(seeds.encode())
    options = {"topics": 4, "sweeps": 40} | options
    settings = TrainSettings(
        corpus=planted / "corpus", output=folder / name, seed_words=file, **options
    )
    return train(None, settings)


def planted_topics(model):
    """By label, the planted topics of the German top words. No seed is German."""
    return {
        topic["label"]: {word[2] for word in topic["words"]["de"] if word.startswith("de")}
        for topic in load(model).topics(5)
    }


@pytest.mark.parametrize("options", [{"seed": 1}, {"kind": "npsymcorrlda", "sweeps": 80}])
def test_seeds_of_one_language_steer_and_name_the_topic_in_all(planted, tmp_path, options):
    result = trained(planted, tmp_path, SEEDS, **options)
    found = planted_topics(tmp_path / "model")
    assert (found["Second"], found["The first"]) == ({"2"}, {"1"})
    assert result["curation"]["seeded"] == {"Second": 0, "The first": 1}
    assert result["unknown_seeds"] == {"Second": ["absent (en)"]}
    tokens = sum(row["count"] for row in rows(tmp_path / "model/topic_words"))
    assert tokens == pytest.approx(result["counts"]["tokens"])


def test_new_seeds_take_the_earlier_topic_that_has_them_and_keep_it(
    planted, planted_model, tmp_path
):
    first = trained(planted, tmp_path, SEEDS, start_from=planted_model, sweeps=6)
    assert first["drift"]["topics"]["kept"] == 4
    assert planted_topics(tmp_path / "model")["Second"] == {"2"}
    trained(planted, tmp_path, SEEDS, "next", start_from=tmp_path / "model", sweeps=2)
    assert manifest(tmp_path / "next")["curation"] == first["curation"]


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ("", "has no topic"),
        ('en = ["en1x1"]', "must be a table"),
        ('[A]\nja = ["x"]', r"\[A\] has words in ja, and the corpus has only de, en, fr"),
        ('[A]\nen = ["absent"]', r"no seed of \[A\]: absent"),
        ("[A]\nen = [1]", "list of words in quotes"),
        ("".join(f'[T{n}]\nen = ["en1x1"]\n' for n in range(5)), "Raise --topics"),
    ],
)
def test_a_bad_file_of_seeds_is_named_with_its_cause(planted, tmp_path, seeds, message):
    with pytest.raises(InputError, match=f"seeds.toml.*{message}"):
        trained(planted, tmp_path, seeds)
