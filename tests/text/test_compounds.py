"""Words of several syllables. The Vietnamese samples are model-written."""

import gzip
import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import syllabic
from hypothesis import given, settings
from hypothesis import strategies as st

from mlptm_spark.reporting.report.marked_passages import Passage, marked
from mlptm_spark.text.words.compound_learning import learn_compounds
from mlptm_spark.text.words.compounds import Compounds
from mlptm_spark.text.words.syllables import is_written_in_syllables
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.text.words.written_words import written_words

PLAIN = Tokenizer.create("auto", {"vi": ["không", "và", "của"], "en": []})
RECORD = (
    "ban_nha 20 hóa_học 50 học_sinh 40 không_khí 60 mặt_trời 70 sinh_học 45 tây_ban_nha 90 y_tế 80"
)
TOKENIZER = replace(PLAIN, compounds={"vi": RECORD})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Mặt Trời và không khí", "mặt_trời không_khí"),
        ("hoá học, Y TẾ (Tây Ban Nha)", "hóa_học y_tế tây_ban_nha"),
        ("học sinh học", "học sinh_học"),
        ("học sinh học sinh", "học_sinh học_sinh"),
        ("tây ban", "tây ban"),
        ("mặt_trời mặt\N{NO-BREAK SPACE}trời đất.Mặt trời", "mặt_trời mặt_trời đất mặt_trời"),
        *((f"mặt{gap}trời", "mặt trời") for gap in (", ", "\n", " (", "… ", "-", " 5 ", " và ")),
        ("mặt https://example.org trời", "mặt trời"),
    ],
)
def test_reading(text, words):
    assert TOKENIZER.tokenize(text, "vi")[0] == words.split()
    assert TOKENIZER.tokenize_batch(pa.array([text]), "vi").words.to_pylist() == [words]


def test_only_its_own_language_has_them_and_a_search_reads_them_alike():
    assert TOKENIZER.tokenize("mặt trời", "en")[0] == ["mặt", "trời"]
    assert TOKENIZER.for_searching().tokenize("y tế R 15", "vi")[0] == ["y_tế", "r", "15"]


def test_typed_words():
    typed = ["Mặt  Trời", "mặt_trời", "hoá học", "mặt đất", "trời"]
    words = ["mặt_trời", "mặt_trời", "hóa_học", "mặt đất", "trời"]
    assert TOKENIZER.folded(typed, "vi") == words
    assert [TOKENIZER.spelling(word, "vi") for word in typed] == words


def test_the_record():
    assert Tokenizer.from_record(json.loads(json.dumps(TOKENIZER.record()))) == TOKENIZER != PLAIN
    assert TOKENIZER.compounds_of("vi").record() == RECORD
    assert TOKENIZER.as_configured() == PLAIN
    assert "compounds" not in PLAIN.record()


def test_written_words_and_marked_passages_have_them_whole():
    text = "Mặt Trời của học sinh, học y tế"
    written = written_words(pa.array([text, "mặt", "trời"]), "vi", TOKENIZER)
    forms = [written.forms[code] for code in written.codes]
    assert forms == ["Mặt Trời", "của", "học sinh", "học", "y tế", "mặt", "trời"]
    assert written.rows.tolist() == [0, 0, 0, 0, 0, 1, 2]
    passages = [Passage(1, text, {"mặt_trời", "học"}, ""), Passage(0, "…", set(), "")]
    pieces = [["", "Mặt Trời", " của học sinh, ", "học", " y tế"], ["…"]]
    assert list(marked(passages, "vi", TOKENIZER)) == pieces


PIECES = [
    *" \n\t\r\x00\x1c\x85\xa0\u2028'\"(),._-…，™7a\u0301\u00ad\u200b德",
    *(f"{x}{gap}" for x in "Mặt trời học sinh hoá y tế không khí và".split() for gap in ("", " ")),
    *("mặt trời", "học sinh ", "tây ban ", "nha", "C++", "http://x", "<b>", "<br>", "@ann "),
]


@settings(max_examples=500, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=5), st.booleans()
)
def test_many_texts_at_once_read_as_each_alone(texts, searches):
    tokenizer = TOKENIZER.for_searching() if searches else TOKENIZER
    joined, lengths, left_out, _ = tokenizer.tokenize_batch(pa.array(texts, pa.string()), "vi")
    alone = [tokenizer.tokenize(text, "vi") for text in texts]
    assert joined.to_pylist() == [" ".join(words) for words, _ in alone]
    assert list(zip(lengths, left_out, strict=True)) == [(len(w), n) for w, n in alone]


@settings(deadline=None)
@given(
    st.dictionaries(st.text("abc", min_size=2, max_size=4).map("_".join), st.integers(1, 9)),
    st.text("abcd", max_size=10),
)
def test_no_division_has_a_higher_score(scores, text):
    def best(rest):
        ways = (scores.get("_".join(rest[:n]), 0) + best(rest[n:]) for n in range(1, len(rest) + 1))
        return max(ways, default=0)

    words = Compounds(pa.array(scores, pa.string()), np.array([*scores.values()])).formed_in(text)
    assert "".join(words).replace("_", "") == text
    assert sum(scores[word] for word in words if len(word) > 1) == best(text)


def test_planted_words_are_learned_and_foreign_names_are_not():
    lines = pa.array(map(" ".join, syllabic.sentences(3000)))
    compounds = learn_compounds(lines, "xx", PLAIN)
    found = {word.replace("_", " ") for word in compounds.words.to_pylist()}
    assert found >= set(syllabic.COMPOUNDS)
    assert len(found) < 1.02 * len(syllabic.COMPOUNDS)
    assert not found & set(map(str.lower, syllabic.NAMES))
    tokenizer = replace(PLAIN, compounds={"xx": compounds.record()})
    unseen = syllabic.sentences(200, seed=1)
    read = [tokenizer.tokenize(" ".join(words), "xx")[0] for words in unseen]
    right = [
        " ".join(x.lower() if x in syllabic.NAMES else x.replace(" ", "_") for x in words).split()
        for words in unseen
    ]
    assert np.mean([a == b for a, b in zip(read, right, strict=True)]) > 0.95


@pytest.mark.parametrize("lines", [[], [""], ["ba"], ["ba ba"], ["1 2 3, 4"] * 9, ["bà, mẹ"] * 99])
def test_next_to_no_text_has_no_compounds(lines):
    assert learn_compounds(pa.array(lines, pa.string()), "vi", PLAIN).record() == ""


def is_in_syllables(texts):
    return is_written_in_syllables(PLAIN.split_batch(pa.array(texts, pa.string()), "xx"))


def test_the_text_shows_whether_it_is_written_in_syllables():
    sentences = syllabic.sentences(500)
    assert is_in_syllables([" ".join(words) for words in sentences])
    assert not is_in_syllables([" ".join(x.replace(" ", "") for x in own) for own in sentences])
    assert not is_in_syllables(["the cat sat on the mat and the dog ran off"] * 500)
    assert not is_in_syllables([])


@pytest.mark.parametrize("file", ["fr/train.en", "fr/train.fr", "ja/train.ja", "zh/train.zh"])
def test_other_languages_are_not(real_data, file):
    with gzip.open(real_data / f"wikipedia/en-{file}.jsonl.gz", "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in islice(lines, 100)]
    for count, characters in ((5, 9999), (100, 100), (100, 9999)):
        assert not is_in_syllables([text[:characters] for text in texts[:count]])
