from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark import InputError
from mlptm_spark.applications.trends.date_columns import Example, column_style
from mlptm_spark.applications.trends.dates import (
    DateStyle,
    check_format,
    first_day,
    period_of,
    readings_of,
)


def column(texts, period="day", date_format=None):
    examples = {
        readings_of(x, date_format): Example("f.csv", str(n), x) for n, x in enumerate(texts)
    }
    style = column_style(examples, "when", DateStyle(period, date_format))
    return [period_of(text, style) for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-15", "2024/3/15", "20240315", "2024-03-15T23:30:00-05:00", "2024年3月15日"),
        *("3/15/2024", "15.03.2024 10.30", "Fri, 15 Mar 2024 10:00:00 GMT", "March 15th, 2024 3pm"),
        *("1710500000", "1710500000000", "2024031510", "20240315T103000Z", "45366", "45366,75"),
        *("2024 March 15", "Fri Mar 15 20:19:24 +0000 2024", "15/Mar/2024:10:00:00 +0100"),
        *("15. März 2024", "15 de marzo de 2024", "vendredi 15 mars 2024 à 10h30", "15-Mar-24"),
        *("15 марта 2024 г.", "2024. március 15.", "2024년 3월 15일", "15032024", "Fri 15/03/24"),
    ],
)
def test_a_date_is_read_however_it_is_written(text):
    periods = [column([text], x)[0] for x in ("day", "week", "month", "year")]
    assert periods == ["2024-03-15", "2024-W11", "2024-03", "2024"]


@pytest.mark.parametrize(
    ("texts", "days"),
    [
        (["Wed 03/04/2024", "Mon 15/04/2024"], "2024-04-03 2024-04-15"),
        (["Wed 03/04/2024"], "2024-04-03"),
        (["mar. 02/04/2024", "lun. 15/04/2024"], "2024-04-02 2024-04-15"),
        (["15/03/65", "01/02/03"], "1965-03-15 2003-02-01"),
        (["99/03/15", "04/04/01"], "1999-03-15 2004-04-01"),
        (["03.04.2024"], "2024-04-03"),
        (["5 listopada 2024", "7 stycznia 2024"], "2024-11-05 2024-01-07"),
        (["5. listopada 2024.", "7. siječnja 2024."], "2024-10-05 2024-01-07"),
        (["1 juillet 2024", "2. Dezember 2024", "2024-01-03"], "2024-07-01 2024-12-02 2024-01-03"),
    ],
)
def test_the_column_tells_the_form(texts, days):
    assert column(texts) == days.split()


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["24/03/15", "24/04/01"], "such as %d/%m/%Y or %y/%m/%d"),
        (["03/04/2024"], "such as %d/%m/%Y or %m/%d/%Y"),
        (["15/03/2024", "03/15/2024"], "is written otherwise than '15/03/2024'"),
        (["5 listopada 2024"], "names one month or another"),
    ],
)
def test_a_column_that_does_not_tell_is_refused(texts, cause):
    with pytest.raises(InputError, match=cause):
        column(texts)


@pytest.mark.parametrize(
    "text",
    [
        "2024",
        "March",
        "15 March",
        "Mar-24",
        "2024-13-01",
        "soon",
        "Q1 2024",
        "令和6年3月15日",
        "15/03",
    ],
)
def test_no_part_of_a_date_is_made_up(text):
    with pytest.raises(InputError, match="is no date that names its month"):
        column([text], "month")


def test_a_format_decides_and_has_the_same_centuries():
    assert column(["24/03/15", "24/04/01"], "day", "%y/%m/%d") == ["2024-03-15", "2024-04-01"]
    assert column(["15/03/65"], "year", "%d/%m/%y") == ["1965"]


@pytest.mark.parametrize(
    ("date_format", "period", "cause"),
    [
        ("%d/%d/%Y", "day", "has a code twice"),
        ("%d/%m", "month", "gives no year"),
        ("%Y-%m", "day", "gives no day"),
        ("%Y-%m", "week", "gives no day"),
        ("%Y %Q", "year", "bad directive"),
    ],
)
def test_a_format_must_name_the_period(date_format, period, cause):
    with pytest.raises(InputError, match=cause):
        check_format(DateStyle(period, date_format))


@given(
    st.lists(st.dates(date(1972, 1, 1), date(2026, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%m-%d-%y", "%y.%m.%d", "%a %d/%m/%y", "%Y%m%d%H"]),
)
def test_a_column_is_read_rightly_or_refused(days, form):
    texts = [day.strftime(form) for day in days]
    try:
        read = column(texts, "month")
    except InputError:
        read = column(texts, "month", form)
    years = [day.year for day in days]
    assert read == [f"{day:%Y-%m}" for day in days] or max(years) - min(years) >= 50


@given(
    st.dates(date(1000, 1, 9), date(2199, 12, 20)),
    st.sampled_from(["day", "week", "month", "year"]),
)
def test_a_period_starts_in_itself_and_not_after_its_date(day, period):
    name = period_of(day.isoformat(), DateStyle(period))
    assert first_day(name) <= day
    assert period_of(first_day(name).isoformat(), DateStyle(period)) == name
