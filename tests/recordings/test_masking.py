"""What is taken out of a request, and put back into a reply."""

import time
import uuid
from datetime import date, datetime

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.recordings.masking import Clock, Masked, Masker

RECORDED, LATER = datetime(2031, 3, 21, 12, 30, 5), datetime(2032, 11, 2, 11, 15, 59)
A, B, C, D = (str(uuid.UUID(int=n * 0x1234567_89ABCDEF_0FEDCBA9_87654321, version=4)) for n in (3, 5, 7, 11))


def replay(first, reply, second, *, ignore=(), dataset="", times=(), later=LATER):
    """Record `reply` to the prompt `first`. Return what `second` gets on a later day, or None if it does not fit."""

    def masked(prompt):
        masker = Masker(Clock(), ignore)
        masker.learn([dataset], times)
        return Masked(masker, {"prompt": prompt() if callable(prompt) else prompt})

    with time_machine.travel(RECORDED, tick=False):
        recorded = masked(first)
        stored = recorded.hide(reply)
        assert recorded.restore(stored) == reply
    with time_machine.travel(later, tick=False):
        now = masked(second)
        return now.restore(stored) if now.key == recorded.key and now.fits(recorded.dates, recorded.clock) else None


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%f+00:00", "%Y-%m-%d %H:%M:%S", "%Y/%m/%d (%a) %H:%M", "%Y%m%d_%H%M%S"),
        *("%B %d, %Y", "%A, %B %d, %Y at %I:%M %p", "%d %b %Y", "%I:%M %p on %d %B, %Y", "%m/%d/%Y", "%d.%m.%Y"),
        *("%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S GMT", "%Y年%m月%d日", "%Y-%m-%d (%A)"),
    ],
)
def test_the_clock_is_masked_and_its_echo_is_brought_up_to_date(form):
    then, now = (f"It is {moment.strftime(form)}." for moment in (RECORDED, LATER))
    assert replay(then, f"Noted. {then}", now) == f"Noted. {now}"


def test_a_date_that_the_model_rewords_keeps_its_wording():
    reply = "On Friday, March 21st, 2031 (21/03/2031), a day after 2031-03-20."
    expected = "On Tuesday, November 2nd, 2032 (02/11/2032), a day after 2031-03-20."
    assert replay("Today: 2031-03-21", reply, "Today: 2032-11-02") == expected


def test_the_unix_time_is_masked_but_not_another_number():
    assert replay(lambda: f"at {time.time()}", "ok", lambda: f"at {time.time()}") == "ok"
    assert replay("call 1683500000", "ok", "call 1683500001") is None


@pytest.mark.parametrize("second", ["Said on 2023-05-09", "Said on 2032-11-02", "Said on 8 May 2023"])
def test_any_other_date_counts(second):
    assert replay("Said on 2023-05-08", "ok", "Said on 2023-05-08") == "ok"
    assert replay("Said on 2023-05-08", "ok", second) is None


def test_an_old_date_does_not_pass_for_the_clock():
    assert replay("Today: 2031-03-21", "ok", "Today: 2031-03-21") is None


@pytest.mark.parametrize("known", [{"dataset": "See you on {}."}, {"times": [RECORDED, LATER]}])
@pytest.mark.parametrize("day", ["2031-03-21", "2032-11-02"], ids=["recorded on it", "replayed on it"])
def test_a_date_of_the_dataset_may_be_today(day, known):
    known = {"dataset": known["dataset"].format(day)} if "dataset" in known else known
    first, second = (f"Today: {today}. See you on {day}." for today in (RECORDED.date(), LATER.date()))
    assert replay(first, f"Meeting on {day}", second, **known) == f"Meeting on {day}"
    assert replay(first, "ok", second.replace(f"on {day}", "on 2020-01-01"), **known) is None


def test_uuids_are_numbered_by_first_appearance():
    assert replay(f"{A} {B} {A}", f"drop {B}, keep {A}", f"{C} {D} {C}") == f"drop {D}, keep {C}"
    assert replay(f"{A} {B} {A}", "ok", f"{C} {D} {D}") is None
    bare = [each.replace("-", "") for each in (A, B)]
    assert replay(f"id={bare[0]}", {"input": {bare[0]: [bare[0]]}}, f"id={bare[1]}") == {"input": {bare[1]: [bare[1]]}}


def test_a_uuid_of_the_dataset_or_of_the_model_stays():
    assert replay(f"order {A}", "ok", f"order {B}", dataset=f"{A.upper()} and {B}") is None
    assert replay(f"order {A}", f"new: {C}", f"order {B}") == f"new: {C}"


@pytest.mark.parametrize("joint", ["-", "_"])
def test_the_namespace_is_masked(joint):
    first, second = (joint.join(("mb", run, "0a1b2c3d")) for run in ("6b2e6f00aaaaaa", "7c3f7a11bbbbbb"))
    assert replay(f"user_{first}:", f"{first} likes tea", f"user_{second}:") == f"{second} likes tea"


def test_declared_text_is_masked_even_where_two_values_were_equal_by_chance():
    ignore = [r"\d+ ms", r"(?<=trace )\w+"]
    assert (
        replay("5 ms, 5 ms, trace abcdef", "abcdef: 5 ms", "7 ms, 9 ms, trace uvwxyz", ignore=ignore) == "uvwxyz: 7 ms"
    )
    assert replay("5 ms", "ok", "7 ms") is None


def test_only_the_order_of_a_schema_counts():
    assert replay({"a": 1, "b": 2}, "ok", {"b": 2, "a": 1}) == "ok"
    assert replay({"properties": {"a": 1, "b": 2}}, "ok", {"properties": {"b": 2, "a": 1}}) is None


_PIECES = [
    "<<mb:",
    "uuid0>>",
    ">>",
    "%Y",
    A,
    C,
    "2031-03-21",
    "March 21, 2031",
    "Friday, ",
    " 12:30",
    "5 ms",
    " ",
    "20",
]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3)).map("".join))
def test_on_the_day_of_its_recording_any_reply_comes_back_unchanged(reply):
    prompt = f"{A} took 5 ms on {date(2031, 3, 21)}"
    assert replay(prompt, reply, prompt, ignore=[r"\d+ ms"], later=RECORDED) == reply
