import csv

import numpy as np
import pandas as pd
import pyLDAvis
import pytest
from gensim.models import KeyedVectors
from helpers import PLANTED_LANGUAGES, write_model

from mlptm_spark import ExportSettings, InputError, export


@pytest.fixture(scope="module")
def exported(planted_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "out"
    export(None, ExportSettings(model=planted_model, output=folder))
    return folder


def test_gensim_finds_a_words_topic_in_every_language(exported):
    vectors = KeyedVectors.load_word2vec_format(str(exported / "vectors.txt"))
    assert np.linalg.norm(vectors.vectors, axis=1) == pytest.approx(1, abs=1e-3)
    nearest = [word for word, _ in vectors.most_similar("fr:fr2x5", topn=35)]
    assert {word[:2] for word in nearest} == set(PLANTED_LANGUAGES)
    assert all("2x" in word or word.endswith("shared2") for word in nearest)


def test_pyldavis_shows_the_topics_at_their_sizes(exported, planted_model):
    arrays = np.load(exported / "pyldavis.fr.npz")
    shown = pyLDAvis.prepare(**arrays, sort_topics=False, start_index=0, n_jobs=1)
    counts = pd.read_parquet(planted_model / "topic_words").query("lang == 'fr'")
    sizes = counts.groupby("topic")["count"].sum()
    assert list(shown.topic_coordinates.Freq) == pytest.approx(
        list(100 * sizes / sizes.sum()), 0.01
    )
    best = counts.query("topic == 1").nlargest(1, "count").word.item()
    assert shown.topic_info.query("Category == 'Topic1'").nlargest(1, "Freq").Term.item() == best
    assert shown.to_json()


def test_a_spreadsheet_takes_no_word_for_a_formula(tmp_path):
    words = ["=1+1", "+a", "-a", "@a", "＝a", 'a,"b', "été"]
    write_model(tmp_path / "model", {"en": {word: [9 - n] for n, word in enumerate(words)}})
    export(None, ExportSettings(model=tmp_path / "model", output=tmp_path / "out", format="CSV"))
    assert {x.name for x in (tmp_path / "out").iterdir()} == {"manifest.json", "topic_words.csv"}
    text = (tmp_path / "out/topic_words.csv").read_text("utf-8")
    assert text.startswith("\ufefftopic,lang,rank,word,probability")
    found = [row["word"] for row in csv.DictReader(text.splitlines())]
    assert found == [f"'{word}" for word in words[:5]] + words[5:]


def test_words_that_are_left_out_are_counted(planted_model, tmp_path):
    settings = ExportSettings(model=planted_model, output=tmp_path / "out", max_words=10)
    counts = export(None, settings)["counts"]
    assert counts["vectors.txt"] == {"rows": 30, "left_out": 3 * 48 - 30}
    assert np.load(tmp_path / "out/pyldavis.en.npz")["topic_term_dists"].shape == (4, 10)


def test_an_unknown_format_is_named():
    with pytest.raises(InputError, match=r"no 'word2vc'\. Did you mean word2vec"):
        ExportSettings(model="m", output="o", format="csv,word2vc")
