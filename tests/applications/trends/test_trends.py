import numpy as np
import pandas as pd
import pytest
from helpers import manifest, rows

from mlptm_spark import InputError, TrendsSettings, load, trends


def test_a_planted_rise_and_a_planted_gap_are_found_and_nothing_else(planted_trends, planted_model):
    planted_topic = {x["topic"]: x["words"]["en"] for x in load(planted_model).topics(12)}
    found = {
        (row["kind"], next(w[2] for w in planted_topic[row["topic"]] if w[0] == "e"), row["higher"])
        for row in rows(planted_trends / "trends/findings")
    }
    assert found == {("rise", "0", "2024-05 to 2024-06"), ("gap", "1", "en")}


def test_shares_are_the_means_of_the_documents_mixtures(planted_trends, planted_model):
    news = pd.read_parquet(planted_trends / "news.parquet")
    own = news[(news.lang == "fr") & (news.Date.dt.month == 2)]
    table = pd.read_parquet(planted_trends / "trends/trends").query(
        "lang == 'fr' and date == '2024-02'"
    )
    assert list(table.share) == pytest.approx(
        load(planted_model).infer(own.text, "fr").mean(0), abs=1e-6
    )
    assert set(table.documents) == {len(own)}
    assert np.all((table.low < table.share) & (table.share < table.high))


def counted(model, folder, lines, by):
    (file := folder / "news.csv").write_text(
        "\r\n".join(["ID;Text;When;Tags", *lines]), "utf-8-sig"
    )
    return trends(
        None, TrendsSettings(model=model, input={"en": file}, by=by, output=folder / "out")
    )


def test_lists_gaps_and_unknown_words_are_all_accounted_for(planted_model, tmp_path):
    lines = [
        "1;en0x1;13/02/2024;['a', 'b']",
        "2;en1x1;01/02/2024;a",
        "3;en1x1;;",
        "4;zzz;01/02/2024;a",
    ]
    counts = counted(planted_model, tmp_path, lines, "Tags, when:month")["counts"]
    assert (counts["without_known_words"], counts["without_value"]) == (1, {"tags": 1, "when": 1})
    cells = {(x["tags"], x["when"]): x["documents"] for x in rows(tmp_path / "out/trends")}
    assert cells == {("a", "2024-02"): 2, ("b", "2024-02"): 1, (None, None): 1}


@pytest.mark.parametrize(
    ("date", "by", "message"),
    [
        ("01/02/2024", "when:month", "the when of 1, '01/02/2024', may have the day or the month"),
        ("soon", "when:day", "the when of 1, 'soon', is no date"),
        ("2024", "when:quarter", "no document has anything in a column when:quarter"),
    ],
)
def test_dates_that_cannot_be_counted_are_named(planted_model, tmp_path, date, by, message):
    with pytest.raises(InputError, match=f"news.csv: {message}"):
        counted(planted_model, tmp_path, [f"1;en0x1;{date};a"], by)


def test_untranslated_passages_are_not_counted(untidy, tmp_path):
    paths = {"input": {"fr": untidy / "fr.jsonl"}, "output": tmp_path / "trends"}
    result = trends(None, TrendsSettings(model=untidy / "model", by="lang", **paths))
    dropped = manifest(untidy / "corpus")["counts"]["languages"]["fr"]["dropped"]["passages"]
    assert result["counts"]["read"]["fr"]["foreign_passages"] >= dropped["foreign"] > 0


@pytest.mark.parametrize(
    ("cells", "months"),
    [
        (["45322", "45323.5"], ["2024-01", "2024-02"]),  # Excel's numbers of days
        (["Wed 03/04/2024", "Mon 15/04/2024"], ["2024-04"]),
        (["2024-01-31T23:30:00-05:00", "2024-03-01T00:30:00+09:00"], ["2024-01", "2024-03"]),
    ],
)
def test_a_document_counts_in_the_month_that_its_date_names(planted_model, tmp_path, cells, months):
    lines = [f"{number};en0x1;{cell};a" for number, cell in enumerate(cells)]
    counted(planted_model, tmp_path, lines, "when:month")
    assert sorted({row["when"] for row in rows(tmp_path / "out/trends")}) == months


def test_a_column_called_language_is_the_files_own(planted_model, tmp_path):
    (file := tmp_path / "code.csv").write_text("text,Language\nen0x1,Python\nen1x1,Rust\n")
    paths = {"model": planted_model, "input": {"en": file}, "output": tmp_path / "out"}
    trends(None, TrendsSettings(by="language", **paths))
    assert {row["language"] for row in rows(tmp_path / "out/trends")} == {"Python", "Rust"}
