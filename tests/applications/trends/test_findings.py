"""Findings on generated mixtures. The benchmark `trends` has more runs of the first tests."""

import numpy as np
import pytest
from changing_mix import (
    DATES,
    DAYS,
    SCENARIOS,
    Collection,
    found_in,
    generated_pool,
    rates,
    tallied,
)

from mlptm_spark.applications.trends import plan
from mlptm_spark.applications.trends.findings import findings
from mlptm_spark.applications.trends.standardised import standardising_factors

SIZE = 3000
DAY = np.arange(SIZE) * DAYS // SIZE
TIME = DAY / DAYS
LATE = TIME >= 0.5


def few_topics(random):
    return generated_pool(random, topics=10)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_change_of_the_mix_is_seldom_a_rise_or_fall(scenario):
    for alarms in rates(few_topics, SCENARIOS[scenario], 1500, range(10), planted=False).values():
        assert sum(alarms) <= 1


@pytest.mark.parametrize("scenario", ["drift", "sources come and go"])
def test_a_doubling_is_found_against_the_mix(scenario):
    for found in rates(few_topics, SCENARIOS[scenario], 2500, range(10), planted=True).values():
        assert sum(found) >= 9


@pytest.fixture
def random():
    return np.random.default_rng(0)


def collection(random, share, **columns):
    """Topic 0 has this `share` of each document, on average. Nine others have the rest."""
    first = random.beta(3 * share, 3 * (1 - share), SIZE)[:, None]
    mixtures = np.c_[first, (1 - first) * random.dirichlet(np.ones(9), SIZE)]
    usual = {"id": np.arange(SIZE), "lang": ["en"] * SIZE, "date": np.array(DATES)[DAY]}
    return Collection({x: list(map(str, own)) for x, own in (usual | columns).items()}, mixtures)


def about_topic(documents, by, compared="date"):
    found = found_in(documents, by.split())
    return [x for x in found if x["topic"] == 0 and x["compared"] == compared]


def told(documents, by, compared="date"):
    return [(x["kind"], x["column"], x["value"]) for x in about_topic(documents, by, compared)]


def either(chosen, first="Wire", second="Post"):
    return np.where(chosen, first, second)


@pytest.mark.parametrize("by", ["date", "source date", "lang date", "desk source date"])
def test_a_mix_names_its_column_and_value(random, by):
    wire = random.random(SIZE) < 0.8 - 0.7 * TIME
    desk = either(random.random(SIZE) < 0.3 + 0.4 * TIME, "day", "night")
    documents = collection(random, 0.02 + 0.2 * wire, source=either(wire), desk=desk)
    [mix] = about_topic(documents, by)
    assert (mix["kind"], mix["column"], mix["value"]) == ("mix", "source", "Wire")
    early = np.array(documents.columns["date"]) < "2024-05"
    assert mix["higher"] == "2024-01 to 2024-04"
    assert mix["higher_share"] == pytest.approx(documents.mixtures[early, 0].mean(), abs=1e-6)
    assert mix["higher_of_value"] == pytest.approx(wire[early].mean(), abs=1e-6)
    assert mix["low"] < 0 < mix["high"]


def test_a_source_that_leaves_is_named_and_not_one_of_those_that_follow_it(random):
    wire = random.random(SIZE) < 0.95 - 0.9 * LATE
    sources = either(wire, "Wire", random.choice(list("abcdef"), SIZE))
    documents = collection(random, 0.15 - 0.14 * wire, source=sources)
    assert told(documents, "date") == [("mix", "source", "Wire")]


def test_the_mix_of_languages_is_fixed_though_nobody_names_it(random):
    french = random.random(SIZE) < 0.1 + 0.8 * TIME
    documents = collection(random, 0.02 + 0.2 * french, lang=either(french, "fr", "en"))
    assert told(documents, "date") == [("mix", "lang", "fr")]


@pytest.mark.parametrize("by", ["date", "source desk date"])
def test_only_a_combination_of_two_columns_has_the_topic(random, by):
    wire, night = random.random((2, SIZE)) < 0.2 + 0.7 * TIME
    columns = {"source": either(wire), "desk": either(night, "night", "day")}
    [(kind, *_)] = told(collection(random, 0.02 + 0.3 * wire * night, **columns), by)
    assert kind == "mix"


def test_a_source_that_replaces_another_is_a_mix_that_cannot_be_undone(random):
    [mix] = about_topic(collection(random, 0.05 + 0.1 * LATE, source=either(LATE)), "date")
    assert (mix["kind"], mix["value"], mix["lower_standardised"]) == ("mix", "Wire", None)


def test_hundreds_of_tiny_sources_hide_no_rise(random):
    documents = collection(random, 0.05 + 0.05 * LATE, source=random.integers(700, size=SIZE))
    assert told(documents, "source date") == [("rise", "date", None)]


@pytest.mark.parametrize("by", ["date", "when date"])
@pytest.mark.parametrize(
    "when",
    [
        either(LATE, "2024 H2", "2024 H1"),
        either(LATE, "July", "May"),
        DAY // 7,
        [f"Issue {x}" for x in DAY // 30],
    ],
    ids=["half", "month", "week", "issue"],
)
def test_a_column_that_restates_the_date_hides_no_rise(random, when, by):
    documents = collection(random, 0.05 + 0.05 * LATE, when=when)
    assert told(documents, by) == [("rise", "date", None)]
    assert tallied(documents, by.split()).plan.left == {"when": "restates_date"}


def test_a_rise_that_goes_with_a_section_is_still_told(random):
    documents = collection(random, 0.002 + 0.8 * (random.random(SIZE) < 0.1 + 0.3 * TIME))
    documents.columns["section"] = either(
        documents.mixtures[:, 0] > 0.25, "Sport", "Other"
    ).tolist()
    [found] = about_topic(documents, "date")
    assert (found["column"], found["value"]) == ("section", "Sport")
    assert found["lower"] < found["higher"]
    assert found["higher_share"] > 1.5 * found["lower_share"]


def test_a_burst_is_no_rise_but_the_last_two_months_are(random):
    assert not told(collection(random, 0.02 + 0.9 * (abs(DAY - 300) <= 2)), "date")
    assert told(collection(random, 0.02 + 0.1 * (DAY >= 300)), "date") == [("rise", "date", None)]


def test_a_few_dates_can_show_a_rise(random):
    months = np.array(DATES)[DAY // 60 * 60]
    assert told(collection(random, 0.05 + 0.2 * TIME, date=months), "date")[0][0] == "rise"


def test_translations_count_as_one_text():
    """Each has its versions on other days, which the blocks of days alone would not notice."""
    alarms = 0
    for seed in range(8):
        random = np.random.default_rng(seed)
        ids = np.arange(SIZE) // 6
        columns = {"id": ids, "lang": np.arange(SIZE) % 6, "source": either(ids % 2)}
        documents = collection(random, 0.1, **columns)
        documents.mixtures[:] = random.dirichlet(np.full(10, 0.02), SIZE // 6)[ids]
        alarms += bool(found_in(documents, ["source"]))
    assert alarms <= 1


def test_a_gap_that_another_column_explains_is_a_mix(random):
    wire = random.random(SIZE) < 0.5
    french = random.random(SIZE) < 0.15 + 0.7 * wire
    columns = {"source": either(wire), "lang": either(french, "fr", "en")}
    documents = collection(random, 0.02 + 0.2 * wire, **columns)
    assert told(documents, "lang source", "lang") == [("mix", "source", "Wire")]
    assert told(documents, "lang source", "source") == [("gap", "source", None)]


def test_a_gap_that_the_mix_hides_is_found(random):
    wire = random.random(SIZE) < 0.5
    french = random.random(SIZE) < 0.8 - 0.6 * wire
    columns = {"source": either(wire), "lang": either(french, "fr", "en")}
    [gap] = about_topic(
        collection(random, (1 + wire) * (0.04 + 0.12 * french), **columns), "source", "source"
    )
    assert (gap["kind"], gap["higher"]) == ("gap", "Wire")
    assert gap["higher_raw"] < 1.3 * gap["lower_raw"]


def test_a_gap_between_sources_of_different_times_is_a_mix(random):
    documents = collection(random, 0.02 + 0.2 * LATE, source=either(random.random(SIZE) < TIME))
    assert [x[:2] for x in told(documents, "source date", "source")] == [("mix", "date")]


def test_a_column_that_only_renames_the_language_keeps_its_gaps(random):
    french = np.arange(SIZE) % 2
    columns = {"country": either(french, "France", "Wales"), "lang": either(french, "fr", "en")}
    documents = collection(random, 0.02 + 0.2 * french, **columns)
    assert told(documents, "country", "country") == [("gap", "country", None)]


def test_a_document_with_a_list_counts_once_over_time(random):
    tags = either(random.random(SIZE) < 0.5, "a\x1fb\x1fc", "a")
    documents = collection(random, 0.05 + 0.05 * LATE, tags=tags)
    [rise] = about_topic(documents, "tags date")
    early = np.array(documents.columns["date"]) < "2024-05"
    assert rise["lower_raw"] == pytest.approx(documents.mixtures[early, 0].mean(), abs=1e-6)


def test_the_standardised_line_has_the_trend_within_sources(random):
    wire = random.random(SIZE) < 0.9 - 0.8 * TIME
    documents = collection(random, 0.1, source=either(wire))
    months = np.array([int(x[5:7]) for x in documents.columns["date"]])
    documents.mixtures[:, 0] = (0.01 + 0.03 * wire) * (1 + months / 4)
    documents.mixtures[:, 1:] = (1 - documents.mixtures[:, :1]) / 9
    tally = tallied(documents, ["date"])
    [rise] = [x for x in findings(tally) if x.topic == 0]
    line = (tally.pooled(0).sums.shares * standardising_factors(tally, 0, [rise]))[:, 0]
    assert line / line[0] == pytest.approx((4 + np.arange(1, 13)) / 5, rel=1e-3)
    assert [line[:4].mean(), line[-4:].mean()] == pytest.approx(rise.shares, rel=0.05)


def test_columns_for_which_there_is_no_room_are_named(random, monkeypatch):
    columns = {x: either(random.random(SIZE) < 0.1 + n * TIME) for x, n in (("a", 0.2), ("b", 0.8))}
    monkeypatch.setattr(plan, "_MOST_SUMS", 2000)
    planned = tallied(collection(random, 0.1, **columns), ["date"]).plan
    assert (planned.grouping.further, planned.left) == (("b",), {"a": "too_many_combinations"})
