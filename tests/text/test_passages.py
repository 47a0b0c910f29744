"""All texts here are model-written."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.text.languages.foreign_passages import foreign_mask
from mlptm_spark.text.languages.function_words import found_function_words, stray_english_words
from mlptm_spark.text.languages.stopwords import default_stopwords, listed_languages
from mlptm_spark.text.passages import boilerplate_mask, openings, repeated_passages, split_passages
from mlptm_spark.text.words.phrases import find_phrases, usual_spellings
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.text.words.written_words import written_words

TOKENIZER = Tokenizer.create("auto", {x: default_stopwords(x) for x in listed_languages()})
ANALYSING = Tokenizer.create("auto", {"ja": [], "ko": []}, analysed=frozenset(("ja", "ko")))


@given(st.lists(st.text("ab .!。\n\r", max_size=30), max_size=6))
def test_passages_have_all_words_of_their_texts_in_order(texts):
    passages = split_passages(pa.array(texts, pa.string()))
    joined = openings(passages, np.ones(len(passages.texts), bool), len(texts), 100).to_pylist()
    for text, again in zip(texts, joined, strict=True):
        assert TOKENIZER.tokenize(text, "xx") == TOKENIZER.tokenize(again, "xx")
    assert all(text and text == text.strip() for text in passages.texts.to_pylist())


def test_boilerplate_is_a_line_or_a_sentence_but_never_a_whole_document():
    notice = "All rights are reserved by the publisher."
    texts = [f"Menu\r\nStory {n} is in St. Louis. {notice}" for n in range(5)] + ["Great!"] * 5
    passages = split_passages(pa.array(texts))
    mask = boilerplate_mask(passages, repeated_passages(passages, 5))
    assert passages.texts.filter(mask).to_pylist() == ["Menu", notice] * 5


@pytest.mark.parametrize(
    ("lang", "passage", "is_foreign"),
    [
        ("fr", "Click the icon to open the list of styles.", True),
        ("fr", "Der Zug fährt heute nicht über die alte Brücke.", True),
        ("fr", "Il a relu The Lord of the Rings hier.", False),
        ("fr", "The Lord of the Rings", False),
        ("fr", "but contre son camp", False),
        ("en", "Choisissez le style dans la liste qui apparaît.", True),
        ("en", "world war veterans die young", False),
        ("uk", "Это предложение написано по-русски, и его нужно убрать.", True),
        ("ru", "Opens recent files", True),
        ("ru", "Нажмите кнопку Save As", False),
        ("ja", "Microsoft Office", False),
        ("ja", "Gone with the Wind は映画である。", False),
    ],
)
def test_a_foreign_passage_is_found_and_a_name_stays(lang, passage, is_foreign):
    texts = pa.array([passage])
    split = TOKENIZER.split_batch(texts, lang)
    found = foreign_mask(texts, split, lang, TOKENIZER.stopwords, frozenset(("en", "ru")))
    assert list(found) == [is_foreign]


def test_function_words_are_common_short_and_in_all_documents():
    random = np.random.default_rng(0)
    subjects = [[f"s{k}w{n}" for n in range(5)] for k in range(10)]
    texts = [" ".join(random.choice([*subjects[n % 10], "ka", "nu"], 100)) for n in range(300)]
    assert found_function_words(TOKENIZER.split_batch(pa.array(texts), "xx")) == {"ka", "nu"}


def test_english_function_words_go_unless_they_are_the_languages_own():
    text = "le but de la partie vaut de l'or et le groupe chante Love You Madly par cœur " * 2000
    lists = TOKENIZER.stopwords
    stray = stray_english_words(
        TOKENIZER.split_batch(pa.array([text]), "fr"), lists["fr"], lists["en"]
    )
    assert stray == {"you"}


@pytest.mark.parametrize(
    ("lang", "text", "words"),
    [
        (
            "ja",
            "アイコンでハイパーリンクとコネクタを書いた。",
            "アイコン ハイパーリンク コネクタ 書く",
        ),
        ("ko", "문서를 저장할 수 있습니다. Calc에서 셀의 서식을", "문서 저장 calc 셀 서식"),
    ],
)
def test_an_analyser_keeps_whole_content_words(lang, text, words):
    assert ANALYSING.tokenize(text, lang)[0] == words.split()
    assert ANALYSING.tokenize_batch(pa.array([text]), lang).words.to_pylist() == [words]


def phrases_of(texts, lang):
    filler = " ".join(f"filler{n}." for n in range(300))
    written = written_words(pa.array([*texts * 3, filler]), lang, TOKENIZER)
    folded = TOKENIZER.folded(written.forms, lang)
    words = TOKENIZER.tokenize(" ".join(folded), lang)[0]
    ids = np.array([words.index(word) if word in words else -1 for word in folded])
    found = find_phrases(written, folded, ids, np.arange(3 * len(texts) + 1))
    return {phrase.text for phrase in found}, usual_spellings(written, folded)


def test_phrases_are_as_written_and_cross_no_punctuation():
    texts = ["La barre d’outils, New York City (fin) et suite", "Barre d’outils", "la Straße"]
    phrases, spellings = phrases_of(texts, "fr")
    assert phrases == {"barre d’outils", "New York City"}
    assert [spellings[x] for x in ("barre", "york", "strasse")] == ["barre", "York", "Straße"]


def test_traditional_chinese_is_shown_so():
    phrases, spellings = phrases_of(["電腦軟件"], "zh")
    assert "電腦軟件" in {*phrases, *spellings.values()}
    assert "電腦軟件" not in spellings
