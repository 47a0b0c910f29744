import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlptm_spark.text.languages.stopwords import default_stopwords
from mlptm_spark.text.words.tokenizer import Tokenizer

AUTO = Tokenizer.create("auto", {})


@pytest.mark.parametrize(
    ("lang", "text", "words"),
    [
        ("en", "HTML5, B2B and 2024: see https://example.org/a", "html5 b2b and see"),
        ("fr", "L’été d'Ame\u0301lie, en ﬁn", "été amélie en fin"),
        ("de", "STRASSE Straße Donau\u00addampfer", "strasse strasse donaudampfer"),
        ("ru", "Берлин — столица", "берлин столица"),
        ("hi", "बर्लिन जर्मनी की राजधानी है।", "बर्लिन जर्मनी की राजधानी है"),
        ("ar", "بَرْلِين، عاصمة", "برلين عاصمة"),
        ("fa", "می\u200cرود", "می\u200cرود"),
        ("ko", "물 그리고 불", "물 그리고 불"),
        ("tr", "İSTANBUL ISPARTA", "istanbul ısparta"),
        ("en", "İstanbul Iceland", "istanbul iceland"),
        ("tr", "Berlin'de", "berlin"),
        ("ru", "Берли\u0301н", "берлин"),
        ("uk", "м'ясо м’ясо", "мʼясо мʼясо"),
        ("ca", "col·lecció", "collecció"),
        ("fr", "lʼété", "été"),
        ("ja", "ベルリンはドイツの首都", "ベルリン ドイツ 首都"),
        ("zh", "柏林是德國首都，電腦HTML5", "柏林 是 德国 首都 电脑 html5"),
        ("zh-yue", "德國", "德国"),
        ("th", "กรุงเบอร์ลินสำคัญ", "กรุง เบอร์ลิน สำคัญ"),
    ],
)
def test_words_of_each_script(lang, text, words):
    assert AUTO.tokenize(text, lang)[0] == words.split()


def test_stop_words_are_folded_like_the_text_and_counted():
    tokenizer = Tokenizer.create("auto", {"de": ["Daß"]})
    assert tokenizer.tokenize("dass DASS Haus 12", "de") == (["haus"], 3)


def test_stop_words_are_split_like_the_text():
    assert Tokenizer.create("auto", {"fr": ["peut-être"]}).tokenize("Peut-être ici", "fr")[0] == [
        "ici"
    ]


def test_a_pile_of_marks_is_dropped():
    assert AUTO.tokenize("ab" + "\u0301" * 500_000 + "\u0316" * 500_000 + " cd", "en")[0] == [
        "ab",
        "cd",
    ]


def test_default_stop_words_keep_content_words():
    words = set(default_stopwords("en"))
    assert {"the", "which"} <= words
    assert not {"computer", "research", "world", "list"} & words
    assert default_stopwords("ltg") == []


@given(st.text())
def test_whitespace_keeps_every_token_as_it_is(text):
    assert Tokenizer.create("whitespace", {}).tokenize(text, "en") == (text.split(), 0)


@given(st.text())
def test_a_stored_tokenizer_reads_alike_and_words_hold_no_space(text):
    tokenizer = Tokenizer.create("auto", {"fr": default_stopwords("fr")})
    words, _ = Tokenizer.from_record(tokenizer.record()).tokenize(f"été {text}", "fr")
    assert words == tokenizer.tokenize(f"été {text}", "fr")[0] == " ".join(words).split()


PIECES = [
    *" \n\t\r\x1c\xa0'\".7aIßΣ\u0301\u00ad\u2060\u200c™²Ⅷ´@/，<>&גצ׳یهo",
    *"the cats http://x www. .com 德國 の สำ ドイツ km oà".split(),
    *"<b> </b> <br/> <!-- --> &amp; &#10; lt;".split(),
    *("<a href='a b'>", "<script>", "</script>"),
]


@settings(max_examples=600)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=5),
    st.sampled_from(["en", "ja", "zh", "tr", "he", "uz", "vi", "ckb"]),
    st.sampled_from([1, 2, 3]),
    st.sampled_from(["auto", "whitespace"]),
)
def test_many_texts_at_once_read_as_each_alone(texts, lang, rules, kind):
    tokenizer = Tokenizer.create(kind, {lang: ["the"]}, stem=True, rules=rules)
    tokenizer = tokenizer.with_known_forms(lambda _: pa.array(["cat"]))
    joined, lengths, left_out, _ = tokenizer.tokenize_batch(pa.array(texts, pa.string()), lang)
    alone = [tokenizer.tokenize(text, lang) for text in texts]
    assert joined.to_pylist() == [" ".join(words) for words, _ in alone]
    assert list(zip(lengths, left_out, strict=True)) == [(len(w), n) for w, n in alone]


def test_a_stored_tokenizer_keeps_its_rules_and_tells_changed_libraries():
    first = {"kind": "auto", "rules": 2, "stopwords": {}}
    assert Tokenizer.from_record(first).tokenize("one<br>two", "en")[0] == ["one", "br", "two"]
    assert Tokenizer.from_record(first).record() == first
    record = Tokenizer.create("auto", {"zh": []}).record()
    assert Tokenizer.from_record(record).changed_libraries() == []
    record["libraries"]["rjieba"] = "0.0"
    (change,) = Tokenizer.from_record(record).changed_libraries()
    assert change.startswith("rjieba")
    assert change.endswith("not 0.0")
