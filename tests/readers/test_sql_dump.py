import gzip

import pytest
from helpers import langlinks, sql_text
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.readers.links.sql_dump import SqlTable, open_statements, unquote
from mlptm_spark.readers.links.sql_tables import SqlLinks, Wikis

titles = st.text(st.sampled_from([*"'\\\"(),; \n\r\0aé中", "'"]), max_size=12) | st.just("a),(b');")
links = st.lists(st.tuples(st.integers(1, 10**9), st.just("fr"), titles), min_size=1, max_size=8)


def parse(content):
    table = SqlTable.from_head(content)
    rows = [row for line in content.split(b"\n") for row in table.rows(line)]
    return [
        (int(page), unquote(lang).decode(), unquote(title).decode()) for page, lang, title in rows
    ]


@given(links, st.sampled_from(["", "\n", "\r\n"]))
def test_rows_come_back_in_both_layouts(rows, between):
    content = langlinks("en", rows, between)
    assert parse(content) == rows
    assert sum(map(open_statements, content.split(b"\n"))) == 0


@given(links, st.sampled_from(["", "\n"]), st.data())
def test_a_cut_inside_a_statement_is_always_noticed(rows, between, data):
    content = langlinks("en", rows, between)
    cut = content[: data.draw(st.integers(content.index(b"VALUES"), content.rindex(b";")))]
    if sum(map(open_statements, cut.split(b"\n"))) == 0:
        with pytest.raises(ValueError, match="no whole row"):
            parse(cut)


def test_the_head_gives_the_table_its_wiki_and_its_columns():
    table = SqlTable.from_head(langlinks("zh_yue", [(1, "en", "A")]))
    assert table == SqlTable("langlinks", ("ll_from", "ll_lang", "ll_title"), "zh_yuewiki", True)


@pytest.mark.parametrize("code", ["yue", "zh-yue"])
def test_a_wiki_is_reached_by_each_of_its_codes(code):
    content = langlinks("en", [(1, "yue", "a"), (2, "zh-yue", "b"), (3, "zh", "c")])
    wikis = Wikis({"en": None, code: None})
    links = SqlLinks(SqlTable.from_head(content), "langlinks", "en", wikis)
    found = [(row.key, row.to_lang) for row in links.parse(content.splitlines()) if row.key]
    assert found == [("a", code), ("b", code)]


SPELLINGS = [
    lambda text: f"_binary {sql_text(text)}",
    lambda text: f"_utf8mb4{sql_text(text)}",
    lambda text: f"0x{text.encode().hex().upper()}",
    lambda text: f"_binary 0x{text.encode().hex()}",
    lambda text: f"X'{text.encode().hex()}'",
]


@given(titles.filter(str.strip), st.sampled_from(SPELLINGS), st.sampled_from(["INSERT", "REPLACE"]))
def test_binary_and_hexadecimal_values_are_the_same_text(title, spell, verb):
    values = f"{spell('fr')},{spell(title)}".encode()
    content = langlinks("en", [(1, "fr", "@")]).replace(b"'fr','@'", values)
    content = content.replace(b"INSERT", verb.encode())
    assert parse(content) == [(1, "fr", title)]
    links = SqlLinks(
        SqlTable.from_head(content), "langlinks", "en", Wikis({"en": None, "fr": None})
    )
    assert [row.to_lang for row in links.parse(content.split(b"\n")) if row.kind == "link"] == [
        "fr"
    ]


def test_a_real_table(real_data):
    content = gzip.decompress((real_data / "dumps/sql/avwiki-latest-langlinks.sql.gz").read_bytes())
    table = SqlTable.from_head(content)
    assert sum(1 for line in content.split(b"\n") for _ in table.rows(line)) == 350_320
