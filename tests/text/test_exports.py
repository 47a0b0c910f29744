"""Text as other tools write it. The texts are model-written."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.text.html.pages import page_text
from mlptm_spark.text.languages.stopwords import default_stopwords
from mlptm_spark.text.words.cleaning import clean
from mlptm_spark.text.words.tokenizer import RULES, Tokenizer

OWN = "Boiler leaks again"
EARLIER = "A plumber will visit.\nKeep the valve shut."
QUOTED = "> A plumber will visit.\n> Keep the valve shut."
OUTLOOK = "From: Ines Vogt\nSent: Monday, 4 March 2024 10:12\nTo: Desk\nSubject: RE: Visit\n\n"


def words(text, lang="en", searching=False):
    analysed = frozenset({lang} & {"ja", "ko"})
    tokenizer = Tokenizer.create("auto", {lang: []}, analysed=analysed)
    tokenizer = tokenizer.for_searching() if searching else tokenizer
    found = tokenizer.tokenize(text, lang)[0]
    assert tokenizer.tokenize_batch(pa.array([text]), lang).words[0].as_py() == " ".join(found)
    return " ".join(found)


@pytest.mark.parametrize(
    "text",
    [
        "Boiler_x000D_\nleaks_x0009_again",
        r"Boiler.\nLeaks\r\n\tagain",
        r"Boiler\\nleaks\nagain",
        "RT @ines_v77: Boiler leaks @HeatCo again",
        "@ines@social.example Boiler leaks again u/night_owl",
        "**Boiler** [leaks](../img/faq.md#top 'Title') again ![photo](assets/a_(1).png)",
        "Boiler [leaks][1] again\n\n[1]: docs/valve.md",
        f"{OWN}\n\nOn Mon, 4 Mar 2024 at 10:12, Ines Vogt <iv@heat.example> wrote:\n{QUOTED}",
        f"{OWN}\r\n\r\nOn Mon, 4 Mar 2024 at 10:12, Ines Vogt <\r\niv@heat.example> wrote:"
        f"\r\n\r\n{QUOTED}",
        f"Am 04.03.24 um 10:12 schrieb Ines Vogt:\n{QUOTED}\n\n{OWN}",
        f"Boiler\nIl 04/03/24 10:12, Ines Vogt ha scritto:\n{QUOTED}\nleaks again\n> Thanks",
        f"{OWN}\n\n-----Original Message-----\n{OUTLOOK}{EARLIER}",
        f"{OWN}\n\nKind regards,\nTom Adeyemi\n\n{OUTLOOK}{EARLIER}",
        f"{OWN}\n-- \nTom Adeyemi\nFacilities, floor 2",
        f"{OWN}\n\nSent from my Galaxy",
        f"<p>{OWN}</p><div>On 4 Mar 2024, at 10:12, Ines wrote:</div>"
        f"<blockquote>{EARLIER}</blockquote>",
        "Boiler <noscript><div>Enable scripts</noscript> leaks <b>again</b>",
        "Boiler leaks again ghp_Zx81kQ0pLm27NbVc55RtYu90Aa12",
    ],
)
def test_only_the_writers_words_are_left(text):
    assert words(text) == "boiler leaks again"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "He was ill.\nOn 4 March 1901, Verdi wrote:\nMy dear friend\nHe died.",
            "dear friend he died",
        ),
        ("The manual says:\n> shut the valve\n> and wait\n> a day\nSo we did.", "shut the valve"),
        (f"FYI\n---------- Forwarded message ---------\n{OUTLOOK}{EARLIER}", "plumber will visit"),
        (f"{OUTLOOK}{EARLIER}", "plumber will visit"),
        (r"Open C:\new\table, where \nu is \frac{a}{b}", "new table where nu"),
        ("It calls table[row](column) twice", "table row column"),
        ("a list:\nsun-\nmoon-\nand a very long line, to which the others are short", "sun moon"),
    ],
)
def test_what_only_looks_like_an_export_stays(text, kept):
    assert kept in words(text)


@pytest.mark.parametrize("element", ["noscript", "template", "svg", "span hidden"])
@pytest.mark.parametrize("unclosed", ["<div>", "<table><tr><td>", "<div><p><b>"])
def test_an_unseen_element_ends_at_its_end_tag(element, unclosed):
    html = f"<p>before</p><{element}>{unclosed}unseen</{element.split()[0]}><p>after</p>"
    assert page_text(html)[1].split() == ["before", "after"]


@pytest.mark.parametrize(
    ("lang", "text", "width"),
    [
        ("zh", "图书馆的自动借书机昨天坏了工作人员正在联系维修公司安排检查", 11),
        ("ja", "図書館の自動貸出機が故障したので担当者が修理会社に連絡しています", 10),
        ("th", "ห้องสมุดประชาชนปิดปรับปรุงระบบไฟฟ้าและเครื่องปรับอากาศ", 21),
    ],
)
def test_hard_wrapping_divides_no_word(lang, text, width):
    wrapped = "\r\n".join(text[start : start + width] for start in range(0, len(text), width))
    assert words(wrapped, lang) == words(text, lang)


def test_a_hyphen_joins_a_full_line_and_a_list_stays_apart():
    assert (
        words("The talks on inter-\nnational shipping go")
        == "the talks on international shipping go"
    )
    assert words("北\n京\n上海", "zh") == "北 京 上海"


def test_serbian_is_one_language_in_both_scripts():
    assert (
        words("Љубав, ЏЕП и ђак", "sr") == words("ljubav, džep i Đak", "srp") == "ljubav džep đak"
    )


def test_names_of_one_letter_are_words_for_searching():
    text = "I don't use R or C, l'ami does F# and a C++17"
    assert words(text) == "don use or ami does f# and c++"
    assert words(text, searching=True) == "don use r or c ami does f# and c++ 17"


@pytest.mark.parametrize("word", ["캘리", "내셔날", "에듀", "콜라비"])
def test_a_dictionary_entry_with_a_space_is_a_word(word):
    assert words(f"{word} 공원", "ko") == f"{word} 공원"


@pytest.mark.parametrize(
    ("lang", "forms"),
    [("it", "stato stata stati state"), ("ita", "stato"), ("iw", "את"), ("ca", "sigut estat")],
)
def test_auxiliaries_are_stop_words_under_any_code(lang, forms):
    assert set(forms.split()) <= set(default_stopwords(lang))


PIECES = (
    *(
        "\n",
        "\r\n",
        " ",
        "\\n",
        "_x000D_",
        "> ",
        "-- ",
        "@ines",
        "RT ",
        "u/owl",
        "](",
        "a.md)",
        "[",
    ),
    *("On 4 Mar 10:12, Ines wrote:", OUTLOOK, "Regards,", "<div>", "</div>", "&amp;", "word", "-"),
    *("图书馆的自动借书机", "password: ", "hunter2", "token is ", "Bearer ", "a1B2c3D4e5F6", "sk-"),
)


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_the_quick_check_passes_over_no_text_that_cleaning_would_change(text):
    assert clean(pa.array([text]), RULES)[0].as_py().split() == clean(text, RULES).split()
