import logging

import pyarrow as pa
import pytest
from helpers import prepare_all, rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark import InputError, PrepareSettings, TrainSettings
from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.training.guidance.dictionary import Dictionary

TEXTS = {
    "en": {"1": "House house\nof the\n\nbuy ice cream", "2": "island"},
    "fr-ca": {"1": "maison acheter glace île voiture voiture"},
}
PAIRS = {("house", "maison"): 1, ("island", "île"): 1}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dictionary")
    files = {lang: write_jsonl(folder / f"{lang}.jsonl", own) for lang, own in TEXTS.items()}
    prepare_all(None, files, folder / "corpus", align="none", stopwords="default")
    return TrainingCorpus.open(LocalRunner(), str(folder / "corpus"))


def read(corpus, folder, text, languages="en-fr_CA="):
    (folder / "words.csv").write_bytes(text.encode())
    dictionary = Dictionary.read([f"{languages}{folder}/words.csv"], corpus)
    words = corpus.vocabulary.words.to_pylist()
    pairs = zip(*dictionary.pairs(), strict=True)
    return {(words[a], words[b]): weight for (a, b), weight in pairs}, dictionary.record


def test_without_alignment_equal_ids_are_groups_of_their_own(corpus):
    documents = rows(f"{corpus.output.folder}/documents", "group_id")
    assert [row["group_id"] for row in documents] == ["en:1", "en:2", "fr-ca:1"]
    assert [row["line_lengths"] for row in documents] == [[2, 0, 3], [1], [6]]
    assert not corpus.has_counterparts


@pytest.mark.parametrize(
    "text",
    [
        "house maison\nisland île\n",
        "HOUSE\tMaison\r\n\r\nisland\ti\u0302le\r\nhouse\tmaison",
        "\ufeffMy words;;\r\nNote;French;English\r\nx;maison;house\r\n;;\r\n;l'île;the island\r\n",
        '# my words\nhouse maison 0.9\n" quote\nisland île 1\nice cream glace\nbuy voiture2\n',
        "house\tmaison / logis\ntarget word\tmot cible\nisland; isle\tîle\nalone\n",
        '"house","maison",noun\n"island","île",noun\n',
        '{"en": "house", "fr": "maison"}\n{"en": "island", "fr": ["île"]}\n',
    ],
)
def test_word_pairs_are_read_however_they_were_saved(corpus, tmp_path, text):
    pairs, record = read(corpus, tmp_path, text)
    assert pairs == PAIRS
    assert record["coverage"] == {"en": 0.5, "fr-ca": round(2 / 6, 4)}


def test_every_entry_is_used_or_counted(corpus, tmp_path):
    text = "to buy,acheter\nice cream,glace\ncat,chat\nhouse,\nhouse,aa bb cc dd ee maison\n"
    pairs, record = read(corpus, tmp_path, text)
    assert pairs == {("buy", "acheter"): 1, ("ice", "glace"): 0.5, ("cream", "glace"): 0.5}
    left_out = {"without_two_sides": 1, "too_long": 1, "with_unknown_words": 1}
    assert record["entries"] == {"read": 5, "used": 2, **left_out}


def test_too_little_coverage_is_a_warning(corpus, tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "mlptm_spark"):
        read(corpus, tmp_path, "ice cream,glace glace2 glace3\n")
    assert "covers only 5.6% of the en tokens" in caplog.text


@pytest.mark.parametrize(
    ("text", "languages", "message"),
    [
        ("", "en-fr-ca=", "has no word pair"),
        ('house,maison\n"island,île\n', "en-fr-ca=", "line 2"),
        ("maison house\n", "en-fr-ca=", "first column seems to be in fr-ca. Give it as fr-ca-en"),
        ("cat chat\n", "en-fr-ca=", "none of its 1 entries"),
        ("house maison\n", "en-ja=", "two of the corpus's languages, en, fr-ca"),
        ("house maison\n", "", "needs the languages of its columns"),
    ],
)
def test_a_bad_dictionary_is_named_with_its_cause(corpus, tmp_path, text, languages, message):
    with pytest.raises(InputError, match=f"words.csv.*{message}"):
        read(corpus, tmp_path, text, languages)


def test_options_that_contradict_each_other_are_refused():
    paths = {"corpus": "c", "output": "m"}
    assert TrainSettings(**paths, dictionary={"ja-en": "x"}).kind == "tiedlda"
    with pytest.raises(InputError, match="--kind muto needs --dictionary"):
        TrainSettings(**paths, kind="muto")
    with pytest.raises(InputError, match="--dictionary is for --kind tiedlda or jointlda"):
        TrainSettings(**paths, kind="bilda", dictionary="ja-en=x")
    with pytest.raises(InputError, match="Leave out --min-languages"):
        PrepareSettings(input={"en": "a", "fr": "b"}, output="c", align="none", min_languages=2)


@given(st.lists(st.lists(st.lists(st.sampled_from(["aa", "bb", "rare", "the", "-"])))))
def test_a_lines_length_is_that_of_its_known_words(documents):
    texts = pa.array(["\r\n".join(map(" ".join, lines)) for lines in documents], pa.string())
    found = Tokenizer.create("auto", {"en": ["the"]}).tokenize_batch(texts, "en")
    vocabulary = Vocabulary.from_words({"en": pa.array(["aa", "bb"])})
    langs = pa.repeat("en", len(texts))
    lengths = vocabulary.to_word_ids_in_lines(langs, found.words, found.line_lengths)[1]
    assert lengths.to_pylist() == [
        [line.count("aa") + line.count("bb") for line in lines if set(line) - {"-"}]
        for lines in documents
    ]
