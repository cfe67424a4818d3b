from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.methods.shared import dates, replies
from pytest_memorybench.methods.shared.index import fused
from pytest_memorybench.models.base import UnusableReply

WEDNESDAY = date(2024, 1, 3)


def spans(periods):
    return [f"{period.first}" + (f" {period.last}" if period.last != period.first else "") for period in periods]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yesterday", "2024-01-02"),
        ("last night", "2024-01-02"),
        ("the day before yesterday", "2024-01-01"),
        ("tomorrow", "2024-01-04"),
        ("last Monday", "2024-01-01"),
        ("last Wednesday", "2023-12-27"),
        ("last Fri", "2023-12-29"),
        ("this Friday", "2024-01-05"),
        ("next Wednesday", "2024-01-10"),
        ("last week", "2023-12-25 2023-12-31"),
        ("this past weekend", "2023-12-30 2023-12-31"),
        ("next month", "2024-02-01 2024-02-29"),
        ("last month", "2023-12-01 2023-12-31"),
        ("last summer", "2023-06-01 2023-08-31"),
        ("this winter", "2023-12-01 2024-02-29"),
        ("last winter", "2022-12-01 2023-02-28"),
        ("next spring", "2024-03-01 2024-05-31"),
        ("a couple of days ago", "2024-01-01"),
        ("two weeks ago", "2023-12-18 2023-12-24"),
        ("10 years ago", "2014-01-01 2014-12-31"),
        ("the last week of June, my last year, a blast weekend, yesterdays", None),
    ],
)
def test_relative_dates(text, expected):
    assert spans(dates.relative_periods(f"So, {text} it was.", WEDNESDAY)) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on 7 May, 2023", ["2023-05-07"]),
        ("on May 7th 2023", ["2023-05-07"]),
        ("the 2nd of January", ["2024-01-02"]),
        ("in February 2023", ["2023-02-01 2023-02-28"]),
        ("in March?", ["2023-03-01 2023-03-31"]),
        ("from 2021 to 2022-06-05", ["2021-01-01 2021-12-31", "2022-06-05"]),
        ("May I ask April about 31 February 2023?", []),
    ],
)
def test_written_dates(text, expected):
    assert spans(dates.written_periods(text, WEDNESDAY)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yesterday I ran.", "On 7 May 2023 I ran."),
        ("I ran a few days ago, and liked it.", "I ran on 7 May 2023, and liked it."),
        ("Sore since last Sunday.", "Sore since 7 May 2023."),
        ("It was yesterday's race.", "It was 7 May 2023's race."),
        ("I ran yesterday, and will next week.", "I ran yesterday, and will next week."),
        ("The last day lasted a week.", "The last day lasted a week."),
    ],
)
def test_normalising_uses_the_event_date_and_is_idempotent(text, expected):
    occurred = dates.day(date(2023, 5, 7))
    assert dates.with_absolute_date(text, occurred) == expected
    assert dates.with_absolute_date(expected, occurred) == expected


@given(st.dates(), st.sampled_from(["last winter", "next year", "999 years ago", "yesterday", "next Sunday", "in May"]))
def test_no_date_is_too_early_or_too_late(today, text):
    periods = dates.relative_periods(text, today) + dates.written_periods(text, today)
    assert all(period.first <= period.last for period in periods)


@given(st.lists(st.lists(st.integers(0, 12), min_size=1).map(lambda group: [*group, 1]), min_size=1))
def test_any_partition_holds_each_item_once(groups):
    reply = "\n".join(f"{', '.join(map(str, group))} | topic" for group in groups)
    assert sorted(item for _, members in replies.partition(reply, "abcdefgh") for item in members) == list("abcdefgh")


def test_decoration_around_a_reply_is_tolerated():
    assert replies.cited_rows("Here you go:\n```\n- 1-2, 9 | a | b | c\n```", 3, "xyz") == [
        (["x", "y"], ["a", "b | c"])
    ]
    assert replies.labelled("**Title:** One\nstory: Two\nlines", "Title", "Story") == ["One", "Two lines"]
    assert replies.rows("None.", 2) == replies.phrases("NONE") == []
    assert replies.positions("2-999999", 3) == [1, 2]


@pytest.mark.parametrize(
    "read",
    [
        lambda: replies.yes_or_no("Nothing suggests so"),
        lambda: replies.prose("1."),
        lambda: replies.phrases("I am sorry but there is nothing that I can list for you here"),
        lambda: replies.rows("1 | a | b\n2 | c", 3),
        lambda: replies.rows("No bars here", 2),
        lambda: replies.cited_rows("9 | a fact", 2, "abc"),
        lambda: replies.one_of("1, 2", "abc"),
        lambda: replies.one_of("Not 1", "abc"),
        lambda: replies.labelled("Title: One", "Title", "Story"),
        lambda: replies.period("2023-02-30"),
        lambda: replies.period("last week"),
        lambda: replies.partition("NONE", "abc"),
    ],
)
def test_a_malformed_reply_is_refused(read):
    with pytest.raises(UnusableReply):
        read()


def test_fusion_sums_weighted_reciprocal_ranks():
    assert list(fused(["ab", "bc"], 0).items()) == [("b", 1.5), ("a", 1.0), ("c", 0.5)]
    assert fused(["ab", "b"], 60, [2, 1]) == pytest.approx({"a": 2 / 61, "b": 2 / 62 + 1 / 61})
