"""Requests become sessions, and sessions conversations, with nothing said twice and nothing lost."""

import random

import pytest

from tests.chat_logs.support import chats, hashed, messages, request


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(("ids", "window"), [(2, 0), *((ids, window) for ids in (0, 1, 2) for window in (2, 4, 100))])
def test_interleaved_requests_give_back_the_conversations(imported, ids, window, dated):
    """Requests name nothing, the user, or the session too, and carry up to `window` earlier messages."""
    truth = [
        [f"I am {n}.", "Noted.", "yes", f"So, {n}?", "yes", f"Well, {n}!", f"Bye, {n}", "Noted."] for n in range(6)
    ]
    records = []
    for at in range(0, 8, 2):
        for n, said in enumerate(truth):
            known = dict([("user_id", f"u{n % 2}"), ("session_id", f"s{n}")][:ids])
            sent = said[max(at - window, 0) : at + 1]
            records.append(request(*sent, reply=said[at + 1], at=at if dated else None, **known))
    if dated:
        random.Random(0).shuffle(records)

    texts = imported(records).texts

    assert sorted(session for sessions in texts.values() for session in sessions) == truth
    assert sorted(texts) == (sorted(map(hashed, ["u0", "u1"])) if ids else ["pooled-1"])


@pytest.mark.parametrize("ids", [{"session_id": "s"}, {}])
@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([("a",), ("a", "b", "c"), ("a", "b", "c", "d", "e")], "a b c d e"),
        ([("a", "b"), ("a", "b", "c"), ("a", "b", "c", "d")], "a b c d"),
        ([("a", "b"), ("a", "b", "c", "d"), ("a", "b", "c", "D"), ("a", "b", "c", "D", "e", "f")], "a b c d D e f"),
        ([("y", "k"), ("y", "k", "y", "k"), ("y", "k", "y", "k", "y", "k")], "y k y k y k"),
        ([("Docs:a", "b" * 50), ("a", "b" * 50, "Docs:c", "d")], f"Docs:a {'b' * 50} Docs:c d"),
    ],
    ids=["no responses", "retry", "regenerated", "really repeated", "wrapped in a prompt"],
)
def test_what_a_request_adds(imported, ids, requests, expected):
    records = [request(*texts, at=n, **ids) for n, texts in enumerate(requests)]

    assert imported(records).sessions == [expected.split()]


@pytest.mark.parametrize("ids", [{"session_id": "s"}, {}])
def test_undated_requests_newest_first(imported, ids):
    records = [request(*"abcdef"[:length], **ids) for length in (6, 4, 2)]

    assert imported(records).sessions == [list("abcdef")]


def test_strangers_who_open_alike_stay_apart(imported):
    said = [["Hi", "Hello!", f"I am {n}", f"Welcome, {n}"] for n in range(3)]

    assert imported([{"messages": messages(*each)} for each in [said[0][:2], *said]]).sessions == said


def test_sessions_go_by_id_and_time(imported):
    day = 24 * 60
    records = [
        request("resumed", reply="r", at=3 * day, user="ana", session_id="1"),
        request("before signing in", reply="r", at=0, session_id="1"),
        request("lone", reply="r", at=day, user="ana"),
        request("lone, soon after", reply="r", at=day + 5, user="ana"),
        request("lone, hours after", reply="r", at=day + 300, user="ana"),
        request("hers", reply="r", at=0, user="bo@example.com", session_id="2"),
        request("his", reply="r", at=1, user=7, session_id="2"),
    ]

    result = imported(records + records[:2])

    asked = {name: [session[::2] for session in sessions] for name, sessions in result.texts.items()}
    assert asked.pop(hashed("ana")) == [
        ["before signing in"],
        ["lone", "lone, soon after"],
        ["lone, hours after"],
        ["resumed"],
    ]
    assert asked.pop(hashed("7")) == [["his"]]
    assert list(asked.values()) == [[["hers"]]]
    assert "example.com" not in result.path.read_text()
    assert "records that were logged twice: 2" in result.output


def test_logs_without_users_or_dates_make_long_histories(imported):
    records = [{"messages": chat["messages"]} for chat in chats(users=1, sessions=120, exchanges=2)]

    result = imported(records)

    assert [sum(map(len, sessions)) for sessions in result.texts.values()] == [200, 280]
    assert {session.time for history in result.histories for session in history.sessions} == {None}
    assert "Without a user: 120 sessions, pooled into 2 conversations." in result.output
