"""The shared client, limits, paging and splitting."""

import contextlib
import gzip
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench import Memory
from pytest_memorybench.core.errors import ProviderError, RunStopped
from pytest_memorybench.providers.remote import errors
from pytest_memorybench.providers.remote.errors import excerpt
from pytest_memorybench.providers.remote.http_client import HttpClient
from pytest_memorybench.providers.remote.polling import wait_until
from pytest_memorybench.providers.remote.replies import paged
from pytest_memorybench.providers.remote.splitting import recalled, split_text, writes
from pytest_memorybench.support.secrets import register_secret
from tests.hosted.fakes.server import Answer, Fake
from tests.hosted.helpers import MAY, session


@pytest.fixture
def fake(closing):
    return closing(Fake())


@pytest.fixture
def client(fake, closing):
    return closing(HttpClient("test", fake.url, {}))


def test_a_read_is_tried_again_with_growing_pauses_and_a_write_is_not(fake, client, slept):
    fake.interrupt(Answer(503), times=3)
    fake.interrupt(Answer(200, {"a": 1}))
    assert (client.request("GET", "/x").value, slept) == ({"a": 1}, [1, 2, 4])
    fake.interrupt(Answer(503), times=9)
    with pytest.raises(ProviderError, match="POST /x got HTTP 503"):
        client.request("POST", "/x", {})
    assert len(fake.requests) == 5


def test_a_rate_limit_that_never_lifts_stops_the_run(fake, client):
    fake.interrupt(Answer(429), times=99)
    with pytest.raises(RunStopped):
        client.request("POST", "/x", {})
    assert len(fake.requests) == 10


@pytest.mark.parametrize(
    ("headers", "body", "wait"),
    [
        ({"retry-after": "30"}, "quota per minute", 30),
        ({"retry-after": formatdate(1_800_000_020, usegmt=True)}, "", 20),
        ({"x-ratelimit-reset": "1800000040"}, "", 40),
        ({"x-ratelimit-reset": "1800000040000"}, "", 40),
        ({"retry-after": "-5"}, "", 0.5),
        ({"retry-after": "nan"}, "", 1),
        ({"retry-after": "soon"}, "", 1),
        ({"retry-after": "86400"}, "", None),
        ({}, "Monthly quota exceeded", None),
    ],
)
def test_the_wait_after_a_429(fake, client, slept, monkeypatch, headers, body, wait):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    fake.interrupt(Answer(429, body.encode(), headers))
    fake.interrupt(Answer(200, {}))
    with pytest.raises(RunStopped) if wait is None else contextlib.nullcontext():
        client.request("POST", "/x", {})
    assert slept == ([] if wait is None else [wait])


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_past_the_limit_is_refused_also_when_it_is_packed(fake, client, monkeypatch, packed):
    monkeypatch.setattr(errors, "LARGEST_REPLY", 1 << 20)
    for size in (1 << 20, (1 << 20) + 1):
        body = b"x" * size
        fake.interrupt(Answer(200, gzip.compress(body), {"Content-Encoding": "gzip"}) if packed else Answer(200, body))
    assert len(client.request("GET", "/x").value) == 1 << 20
    with pytest.raises(ProviderError, match="limit of 1 MiB"):
        client.request("GET", "/x")


def test_a_key_is_hidden_before_a_message_is_shortened():
    register_secret("sk-abcdefghijklmnop")
    assert excerpt("\x1b[2J key sk-abcdefghijklmnop and more", limit=16) == "[2J key *** and ..."


def test_a_list_that_repeats_its_cursor_ends_in_an_error():
    with pytest.raises(ProviderError, match="does not end"):
        list(paged(lambda cursor: ([], "same")))


def test_a_wait_goes_on_for_as_long_as_there_is_progress(slept):
    states = iter([*map(str, range(50)), None])
    wait_until(lambda: next(states), patience=10)
    assert sum(slept) > 100
    assert max(slept) == 5


@given(st.text(alphabet="ab .\n。語🙂\ud800", max_size=200), st.integers(4, 40))
def test_the_parts_of_a_text_fit_and_join_to_it(text, limit):
    parts = split_text(text, limit)
    assert "".join(parts) == text
    assert all(len(part.encode("utf-8", "surrogatepass")) <= limit for part in parts)


@given(st.lists(st.text(alphabet="a 語", max_size=80), max_size=6), st.sampled_from(["turn", "session"]))
def test_writes_fit_with_their_dates_and_speakers_and_keep_the_order(texts, granularity):
    made = list(writes(session(*texts), granularity, 90))
    assert all(len(write.text.encode()) <= 90 for write in made)
    assert "".join(turn.text for write in made for turn in write.turns) == "".join(texts)
    assert len({turn.id for write in made for turn in write.turns}) == len(texts)


@pytest.mark.parametrize(
    ("text", "memory"),
    [
        ("[2023-05-08 13:56] Ann: a\n[2023-05-08 13:56] Bo: b", Memory("Ann: a\nBo: b", (), MAY)),
        ("[2023-05-08 13:56] a\n[2024-01-01 00:00] b", Memory("[2023-05-08 13:56] a\n[2024-01-01 00:00] b")),
        ("Ann: my log:\n[2023-05-08 13:56] boot", Memory("Ann: my log:\n[2023-05-08 13:56] boot")),
        ("[2023-13-45 99:99] a", Memory("[2023-13-45 99:99] a")),
    ],
)
def test_our_own_date_leaves_a_hit_s_text_unless_it_would_be_lost(text, memory):
    assert recalled(text) == memory
