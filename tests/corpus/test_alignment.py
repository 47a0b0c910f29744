import bz2
import gzip

import pytest
from helpers import dump, groups, langlinks, page, prepare_all, rows, write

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
