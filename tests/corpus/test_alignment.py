import bz2
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import dump, groups, langlinks, page, prepare_all, rows, sql_table, write, write_jsonl

from mlptm_spark import InputError


@pytest.fixture
def wikis(tmp_path):
    en = dump(
        "en",
        *(page(n, title) for n, title in enumerate(["Sun", "Moon", "Star", "Stars", "Lonely"], 1)),
        page(6, "Talk:Sun", namespace=1),
        page(7, "Stub", ""),
        page(8, "L'été, (1),(2)"),
        page(1, "Sun", "older words", revision=0),
    )
    fr = dump(
        "fr",
        *(
            page(n, title)
            for n, title in enumerate(["Lune", "Soleil", "Étoile", "Ébauche", "Été"], 1)
        ),
        page(6, "Séléné", redirect="Astre de nuit"),
        page(7, "Astre de nuit", redirect="Lune"),
        page(8, "Astre", redirect="Étoile"),
        page(9, "Boucle", redirect="Boucle"),
    )
    return {
        "en": write(tmp_path / "en.xml.bz2", bz2.compress(en)),
        "fr": write(tmp_path / "fr.xml.gz", gzip.compress(fr)),
    }


def test_links_redirects_and_conflicts(spark, wikis, tmp_path):
    from_en = [
        (1, "fr", "soleil"),
        (1, "de", "Sonne"),
        (2, "fr", "Séléné"),
        (3, "fr", "Astre"),
        (4, "fr", "Étoile"),
        (5, "fr", "Lune#Face cachée"),
        (5, "fr", "Boucle"),
        (6, "fr", "Soleil"),
        (7, "fr", "Ébauche"),
    ]
    write(tmp_path / "links/a.sql", langlinks("en", from_en))
    write(tmp_path / "links/b.sql", langlinks("fr", [(5, "en", "L'été,_(1),(2)")], between="\n"))
    write(tmp_path / "links/c.sql", langlinks("nl", [(5, "fr", "Lune")]))
    counts = prepare_all(spark, wikis, tmp_path / "corpus", links=tmp_path / "links")["counts"]

    assert groups(tmp_path / "corpus") == [
        {"en": "L'été, (1),(2)", "fr": "Été"},
        {"en": "Moon", "fr": "Lune"},
        {"en": "Stars", "fr": "Étoile"},
        {"en": "Sun", "fr": "Soleil"},
    ]
    assert counts["links"] == {
        "rows": 10,
        "used": 5,
        "conflict": 1,
        "to_other_languages": 1,
        "to_a_section": 1,
        "to_no_article": 1,
        "from_no_article": 1,
    }
    assert counts["skipped_files"] == [str(tmp_path / "links/c.sql")]
    english = counts["languages"]["en"]
    assert english["dropped"]["pages"] == {
        "redirects": 0,
        "other_namespaces": 1,
        "duplicates": 1,
        "unreadable": 0,
    }
    assert english["dropped"]["articles"] == {
        "link_conflict": 0,
        "disambiguation": 0,
        "stub": 0,
        "copy": 0,
        "not_sampled": 0,
        "too_short": 1,
        "too_few_languages": 2,
    }
    assert "older" not in [row["word"] for row in rows(tmp_path / "corpus/vocabulary")]


def test_one_wikis_links_join_three_languages_and_a_language_gets_one_place(spark, tmp_path):
    inputs = {
        lang: write(
            tmp_path / f"{lang}.xml", dump(lang, *(page(n, f"{lang}{n}") for n in (1, 2, 3)))
        )
        for lang in ("de", "en", "fr")
    }
    from_fr = [(1, "de", "de1"), (1, "en", "en1"), (2, "de", "de2"), (2, "en", "en2")]
    write(tmp_path / "fr.sql", langlinks("fr", from_fr))
    write(tmp_path / "en.sql", langlinks("en", [(2, "de", "de3")]))
    counts = prepare_all(spark, inputs, tmp_path / "corpus", links=tmp_path / "*.sql")["counts"]
    assert groups(tmp_path / "corpus") == [{lang: f"{lang}{n}" for lang in inputs} for n in (1, 2)]
    assert {row["group_id"] for row in rows(tmp_path / "corpus/documents")} == {"en:1", "en:2"}
    assert counts["languages"]["de"]["kept"]["articles"] == 2


def test_page_ids_are_never_matched_by_accident(spark, wikis, tmp_path):
    with pytest.raises(InputError, match="Add --links enwiki-DATE-langlinks"):
        prepare_all(spark, wikis, tmp_path / "corpus")


WHOLE = langlinks("en", [(n, "fr", f"Nowhere {n**9}") for n in range(3000)], between="\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.sql", WHOLE, "No aligned group.*to no article"),
        ("x.sql", WHOLE[: WHOLE.index(b"(9,")], r"x\.sql is cut short.*inside an INSERT"),
        ("x.sql.gz", gzip.compress(WHOLE)[:-2000], r"x\.sql\.gz is cut short"),
        ("x.sql", WHOLE.replace(b"ll_title", b"pp_value"), "takes a wiki's langlinks table"),
        (
            "x.sql",
            WHOLE.replace(b"enwiki", b"itwiki"),
            "links of itwiki, which is none of the inputs",
        ),
        ("x.sql", WHOLE.replace(b"enwiki", b"enwikivoyage"), "the en input is a dump of enwiki,"),
    ],
    ids=["no group", "cut", "cut gzip", "other table", "other wiki", "sister wiki"],
)
def test_bad_links(spark, wikis, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        prepare_all(spark, wikis, tmp_path / "corpus", links=write(tmp_path / name, content))
    assert not list(tmp_path.glob("corpus*"))


def page_props(lang, props):
    return sql_table(f"{lang}wiki", "page_props", "pp_page pp_propname pp_value", props)


def test_items_come_from_page_props_and_wikidata_alike(spark, wikis, tmp_path):
    english = [(1, "wikibase_item", "Q1"), (2, "wikibase_item", "Q2"), (3, "wikibase_item", "Q3")]
    more = [(3, "disambiguation", ""), (5, "wikibase_item", "Q5"), (1, "page_image", "a.png")]
    props = write(tmp_path / "en.sql", page_props("en", english + more))
    with pytest.raises(InputError, match="Add --links frwiki-DATE-page_props"):
        prepare_all(spark, wikis, tmp_path / "corpus", links=props)

    sites = [(1, "frwiki", "Soleil"), (2, "frwiki", "Séléné"), (3, "frwiki", "Étoile")]
    others = [(2, "enwiki", "Moon"), (1, "frwikiquote", "Été"), (9, "frwiki", "Rien")]
    columns = "ips_item_id ips_site_id ips_site_page"
    items = sql_table("wikidatawiki", "wb_items_per_site", columns, sites + others, "\n")
    options = {"links": [props, write(tmp_path / "items.sql", items)], "skip_disambiguation": True}
    counts = prepare_all(spark, wikis, tmp_path / "corpus", **options)["counts"]
    assert groups(tmp_path / "corpus") == [
        {"en": "Moon", "fr": "Lune"},
        {"en": "Sun", "fr": "Soleil"},
    ]
    assert counts["languages"]["en"]["dropped"]["articles"]["disambiguation"] == 1
    assert counts["links"] == {
        "rows": 12,
        "used": 7,
        "other_properties": 2,
        "to_other_languages": 1,
        "to_no_article": 1,
        "without_counterpart": 1,
    }


def test_a_users_table_may_hold_ids_or_titles(spark, tmp_path):
    inputs = {
        "en": write_jsonl(
            tmp_path / "en.jsonl", [{"id": n, "title": f"E{n}", "text": "one"} for n in (1, 2, 3)]
        ),
        "nb": write_jsonl(
            tmp_path / "nb.jsonl",
            [
                {"id": n, "title": title, "text": "to"}
                for n, title in enumerate(["1", "Sol", "Måne"])
            ],
        ),
    }
    table = "\ufeffMy pairs;\r\nEN;no;Note\r\n1;1;\r\n\r\n2;måne;x\r\n3;Sol\r\n"
    links = write(tmp_path / "pairs.csv", table.encode())
    pq.write_table(pa.table({"en_id": [1], "title_nb": ["1"]}), tmp_path / "pairs.parquet")
    lines = write_jsonl(tmp_path / "pairs.jsonl", [{"en_title": "E2", "nowiki_id": 2}])
    more = [links, tmp_path / "pairs.parquet", lines]
    counts = prepare_all(spark, inputs, tmp_path / "corpus", links=more)["counts"]
    assert counts["links"] == {"rows": 10, "used": 10}
    expected = [{"en": "E1", "nb": "1"}, {"en": "E2", "nb": "Måne"}, {"en": "E3", "nb": "Sol"}]
    assert groups(tmp_path / "corpus") == expected


def test_cirrus_needs_no_links_and_a_folder_may_hold_both_wikis(spark, tmp_path):
    def cirrus(wiki, *documents):
        return "".join(
            json.dumps({"index": {"_id": str(n)}})
            + "\n"
            + json.dumps({"wiki": wiki, "namespace": 0, "text": "some words"} | document)
            + "\n"
            for n, document in enumerate(documents, 1)
        ).encode()

    sun, moon = ({"wikibase_item": item} for item in ("Q1", "Q2"))
    stub = {"title": "Moon", "template": ["Template:Moon-stub"]}
    redirects = {"redirect": [{"namespace": 0, "title": "Sol"}]}
    en = cirrus("enwiki", {"title": "Sun"} | sun | redirects, moon | stub, {"namespace": 4}, {})
    fr = cirrus("frwiki", {"title": "Lune"} | moon, {"title": "Soleil"} | sun)
    write(tmp_path / "in/a.json.bz2", bz2.compress(en))
    write(tmp_path / "in/b.json.gz", gzip.compress(fr))
    inputs = dict.fromkeys(("en", "fr"), tmp_path / "in")
    counts = prepare_all(spark, inputs, tmp_path / "corpus", skip_stubs=True)["counts"]
    assert groups(tmp_path / "corpus") == [{"en": "Sun", "fr": "Soleil"}]
    assert counts["languages"]["en"]["read"]["pages"] == 4
    assert counts["languages"]["en"]["dropped"]["articles"]["stub"] == 1
    assert counts["skipped_files"] == []
    assert "page 4" in counts["unreadable_pages"][0]


def test_sections_by_way_of_redirects_and_case_sensitive_titles(spark, tmp_path):
    en = dump("en", *(page(n, f"E{n}") for n in range(1, 6)))
    fr = dump(
        "fr",
        *(page(n, title) for n, title in enumerate(["lune", "mars", "Mars", "pierre"], 1)),
        page(5, "cratère", "#REDIRECTION [[lune#Relief]]", redirect="lune"),
        page(6, "cirque", "#REDIRECTION [[cratère]]", redirect="cratère"),
    ).replace(b"<namespaces>", b"<case>case-sensitive</case><namespaces>")
    titles = ["cratère", "cirque", "Mars", "mars", "Pierre"]
    links = langlinks("en", [(n, "fr", title) for n, title in enumerate(titles, 1)])
    inputs = {"en": write(tmp_path / "en.xml", en), "fr": write(tmp_path / "fr.xml", fr)}
    result = prepare_all(spark, inputs, tmp_path / "corpus", links=write(tmp_path / "l.sql", links))
    assert groups(tmp_path / "corpus") == [{"en": "E3", "fr": "Mars"}, {"en": "E4", "fr": "mars"}]
    counted = {"rows": 5, "used": 2, "to_a_section": 2, "to_no_article": 1}
    assert result["counts"]["links"] == counted


def test_a_link_cell_with_two_ids_is_not_cut_to_one(spark, tmp_path):
    texts = write_jsonl(tmp_path / "texts.jsonl", {"1": "one", "2": "two"})
    links = write_jsonl(tmp_path / "links.jsonl", [{"en_id": ["1", "2"], "fr_id": "1"}])
    with pytest.raises(InputError, match=r"links\.jsonl.*en_id lists several documents"):
        prepare_all(spark, {"en": texts, "fr": texts}, tmp_path / "corpus", links=links)


def test_ids_saved_as_floats_and_two_spellings_of_a_language(spark, tmp_path):
    inputs = [
        f"en={write_jsonl(tmp_path / 'en.jsonl', {'101': 'one', '1.0': 'two', '1': 'three'})}",
        f"zh-CN={write_jsonl(tmp_path / 'a.jsonl', {'7': 'yi'})}",
        f"zh_CN={write_jsonl(tmp_path / 'b.jsonl', {'8.0': 'er'})}",
    ]
    links = write(tmp_path / "links.csv", b"en_id,zh_CN_id\n101.0,7.0\n1.0,8\n")
    stopwords = f"zh_CN={write(tmp_path / 'stop.txt', b'er')}"
    options = {"links": links, "stopwords": ["none", stopwords], "min_tokens": 0}
    prepare_all(spark, inputs, tmp_path / "corpus", **options)
    found = rows(tmp_path / "corpus/documents", "group_id", "lang")
    assert [(row["lang"], row["id"], len(row["tokens"])) for row in found] == [
        ("en", "1.0", 1),
        ("zh-cn", "8.0", 0),
        ("en", "101", 1),
        ("zh-cn", "7", 1),
    ]
