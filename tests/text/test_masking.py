"""The addresses, numbers and keys are made up."""

import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.text.masking import MASK, masked, public_link


@pytest.mark.parametrize(
    "secret",
    [
        *("ines.vogt+desk@heat.example", "ines [at] heat.example", "иван@почта.рф"),
        *("+49 30 5550 1234", "(202) 555-0142", "555-0142", "06.39.98.12.34", "612 345 678"),
        *("4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "078-05-1120"),
        *("DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "０９０-５５５０-１２３４"),
        *("AKIAIOSFODNN7EXAMPLE", "sk-live-abcdef123456", "xoxb-1234-5678-abcdefgh"),
        *("eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYz9KEY"),
        *("5f4dcc3b5aa765d61d8327deb882cf99", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_a_secret_is_hidden_whole(secret):
    assert masked(f"Use {secret} today") == f"Use {MASK} today"


@pytest.mark.parametrize(
    "label", ["password: ", "Passwort=", "my password is ", "api_key = ", '"token": "', "PIN: "]
)
def test_what_a_label_announces_is_hidden(label):
    assert masked(f"{label}otter42 works") == f"{label}{MASK} works"


@pytest.mark.parametrize(
    "text",
    [
        "From 1914-1918, on 2024-03-15 10:30 or 15.03.2024, some 1,234,567 or 1 200 000 paid 19.99",
        "The secret: patience. Reset your password today. Basic understanding of C++ helps.",
        "See https://news.example/world/2024/03/talks-on-shipping or getElementsByTagName",
    ],
)
def test_ordinary_text_stays(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    ("url", "public"),
    [
        (
            "https://ines:otter@h.example:8443/a?id=7&sig=abc#top",
            "https://h.example:8443/a?id=7#top",
        ),
        ("https://h.example/a;jsessionid=9?k=1#access_token=x", "https://h.example/a"),
        ("https://en.wikipedia.org/wiki?curid=12", "https://en.wikipedia.org/wiki?curid=12"),
        ("https://h.example/reset/5f4dcc3b5aa765d61d8327deb882cf99", None),
        ("https://h.example/users/ines%40heat.example", None),
        ("https://ines:ot/ter@h.example/", None),
        ("https://[broken/", None),
    ],
)
def test_a_link_keeps_only_what_names_the_page(url, public):
    assert public_link(url) == public
    assert masked(f"See {url} now").startswith(f"See {(public or MASK).partition('?')[0]}")
    assert not {"otter", "abc"} & set(re.findall(r"\w+", masked(url)))


@given(st.from_regex(r"[0-9]{4}([ -]?[0-9]{4}){3}", fullmatch=True), st.text("ab :,\n", max_size=5))
def test_no_card_number_is_left(number, around):
    assert not any(map(str.isdigit, masked(f"{around}{number}{around}")))


PIECES = "password|token| is |: |\n| |otter42|eyJhbGciOiJIUzI1|Bearer |abcdefghijklmnopq|a@b.c"


@given(st.lists(st.lists(st.sampled_from(PIECES.split("|")), max_size=9).map("".join), max_size=4))
def test_many_texts_are_masked_as_each_would_be(texts):
    assert masked(pa.array(texts, pa.string())).to_pylist() == list(map(masked, texts))
