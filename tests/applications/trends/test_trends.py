import numpy as np
import pandas as pd
import pytest
from helpers import manifest, rows

from mlptm_spark import InputError, TrendsSettings, load, trends
from mlptm_spark.applications.trends.summary import summary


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


@pytest.fixture(scope="module")
def fading():
    """One site has most of topic 0, and fades. Nothing changes within a site."""
    random = np.random.default_rng(0)
    days = pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(600) * 0.3, "D")
    wire = random.random(600) < np.linspace(0.9, 0.05, 600)
    topics = np.where(random.random(600) < 0.05 + 0.6 * wire, 0, random.integers(1, 4, 600))
    return pd.DataFrame(
        {
            "id": [f"{n}.txt" for n in range(600)],
            "text": [f"en{k}x1 en{k}x2 en{k}x3" for k in topics],
            "date": days.strftime("%Y-%m-%dT%H:%M:%S"),
            "Link": [
                f"https://www.{'wire' if x else 'post'}.example/{n}" for n, x in enumerate(wire)
            ],
            "month": days.month,
            "desk": ["day", "night"] * 300,
            "words": range(600),
        }
    )


def as_input(table, form, folder):
    if form == "pandas":  # whose other columns may hold what Arrow refuses
        return table.assign(odd=["x"] * 599 + [1], objects=[object()] * 600)
    if form == "txt":
        for name, text in zip(table["id"], table["text"], strict=True):
            (folder / name).write_text(text)
        table.drop(columns="text").to_csv(folder / "metadata.csv", index=False)
        return folder
    if form == "delta":
        from deltalake import write_deltalake

        write_deltalake(folder, table.assign(vector=[[0.5]] * 600))
        return folder
    if form == "csv":  # with a row that comes again, and differs in a column that is not named
        pd.concat([table, table[:1].assign(words=-1)]).to_csv(folder / "news.csv", index=False)
    else:
        table.assign(vector=[[0.5]] * 600, raw=b"\xff").to_parquet(folder / "news.parquet")
    return folder / f"news.{form}"


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "txt", "delta"])
def test_with_the_date_alone_the_other_columns_are_searched(planted_model, fading, tmp_path, form):
    (tmp_path / "in").mkdir()
    paths = {"input": {"en": as_input(fading, form, tmp_path / "in")}, "output": tmp_path / "out"}
    result = trends(None, TrendsSettings(model=planted_model, by="date:month", **paths))
    found = rows(tmp_path / "out/findings")
    assert {(x["kind"], x["column"], x["compared"]) for x in found} == {("mix", "link", "date")}
    not_fixed = {"desk": "steady", "month": "restates_date", "words": "many_values"}
    assert result["mix"] == {"fixed": ["link"], "found": ["link"], "not_fixed": not_fixed}
    assert "That goes with link wire.example" in summary(result)
    assert "Not kept fixed: month (only the date in other words)" in summary(result)
    raw, fixed = (
        pd.read_parquet(tmp_path / "out" / table).query(f"topic == {found[0]['topic']}").share
        for table in ("trends", "standardised")
    )
    assert raw.iloc[0] > 2.5 * raw.iloc[-1]
    assert fixed.max() < 1.6 * fixed.min()


def test_a_cell_of_translations_is_no_surer_than_one_language(planted_model, fading, tmp_path):
    french = fading.assign(text=fading["text"].str.replace("en", "fr"))
    widths = []
    for inputs in ({"en": fading}, {"en": fading, "fr": french}):
        output = tmp_path / "-".join(inputs)
        trends(None, TrendsSettings(model=planted_model, input=inputs, by="desk", output=output))
        widths.append([x["high"] - x["low"] for x in rows(output / "trends")])
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


def test_documents_without_known_words_are_refused(planted_model, tmp_path):
    with pytest.raises(InputError, match="none of the 2 documents has a word that the model knows"):
        counted(planted_model, tmp_path, ["1;zzz;2024-01-01;a", "2;zzz;2024-02-01;b"], "when:month")


@pytest.mark.parametrize("by", ["when:month", "tags, when:month"])
@pytest.mark.parametrize(
    "lines",
    [
        ["1;en0x1;2024-01-01;a"],
        ["1;en0x1;;a", "2;en1x1;;b", "3;zzz;2024-01-01;a"],
        ["1;en0x1;['2024-01-01', '2024-02-01'];a", "2;en1x1;2024-03-01;['a', 'b']"],
    ],
    ids=["one document", "no dated one is counted", "lists"],
)
def test_the_smallest_collections_have_no_findings(planted_model, tmp_path, lines, by):
    assert counted(planted_model, tmp_path, lines, by)["findings"] == []


def test_a_model_in_memory_searches_the_other_columns_too(planted_model, fading, tmp_path):
    table = as_input(fading, "pandas", tmp_path)
    trends = load(planted_model).trends(table, "date:month", lang="en")
    found = trends.findings
    assert set(zip(found["kind"], found["column"], strict=True)) == {("mix", "link")}
    lines = (line.data_source.data for line in trends.chart().renderers[1::3])
    spreads = {line["name"][0]: max(line["share"]) - min(line["share"]) for line in lines}
    assert spreads["all, with the mix fixed"] < spreads["all"] / 2
