import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.text.tokenizer import Tokenizer, default_stopwords, parse_stopwords

AUTO = Tokenizer.create("auto", {})


@pytest.mark.parametrize(
    ("lang", "text", "words"),
    [
        ("en", "HTML5, B2B and 2024: see https://example.org/a", "html5 b2b and see"),
        ("fr", "L’été d'Ame\u0301lie, en ﬁn", "été amélie en fin"),
        ("de", "STRASSE Straße Donau\u00addampfer", "strasse strasse donaudampfer"),
        ("ru", "Берлин — столица", "берлин столица"),
        ("hi", "बर्लिन जर्मनी की राजधानी है।", "बर्लिन जर्मनी की राजधानी है"),
        ("ar", "بَرْلِين، عاصمة", "بَرْلِين عاصمة"),
        ("fa", "می\u200cرود", "می\u200cرود"),
        ("ko", "물 그리고 불", "물 그리고 불"),
        ("tr", "İSTANBUL ISPARTA", "istanbul ısparta"),
        ("en", "İstanbul Iceland", "istanbul iceland"),
    ],
)
def test_words_of_scripts_with_spaces(lang, text, words):
    assert AUTO.words(text, lang)[0] == words.split()


def test_stop_words_are_folded_like_the_text_and_counted():
    tokenizer = Tokenizer.create("auto", {"de": ["Daß"]})
    assert tokenizer.words("dass DASS Haus 12", "de") == (["haus"], 3)


def test_stop_words_are_split_like_the_text():
    assert Tokenizer.create("auto", {"fr": ["peut-être"]}).words("Peut-être ici", "fr")[0] == [
        "ici"
    ]


def test_a_pile_of_marks_is_dropped():
    assert AUTO.words("ab" + "\u0301" * 500_000 + "\u0316" * 500_000 + " cd", "en")[0] == [
        "ab",
        "cd",
    ]


def test_default_stop_words_keep_content_words():
    words = set(default_stopwords("en"))
    assert {"the", "which"} <= words
    assert not {"computer", "research", "world", "list"} & words
    assert default_stopwords("ltg") == []


def test_stop_word_files_as_people_type_them():
    assert parse_stopwords('# mine\r\n"a", b;c\r\n\r\nd\te # why') == list("abcde")


@given(st.text())
def test_whitespace_keeps_every_token_as_it_is(text):
    assert Tokenizer.create("whitespace", {}).words(text, "en") == (text.split(), 0)


@given(st.text())
def test_a_stored_tokenizer_reads_alike_and_words_hold_no_space(text):
    tokenizer = Tokenizer.create("auto", {"fr": default_stopwords("fr")})
    words, _ = Tokenizer.from_record(tokenizer.record()).words(f"été {text}", "fr")
    assert words == tokenizer.words(f"été {text}", "fr")[0] == " ".join(words).split()
