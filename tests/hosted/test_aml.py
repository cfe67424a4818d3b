"""The provider `aml`."""

import json
from datetime import timezone

import pytest

import pytest_memorybench as mb
from pytest_memorybench import Memory
from pytest_memorybench.cli.main import main
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.providers.aml import Aml
from tests.hosted.fakes.aml import AmlFake
from tests.hosted.fakes.server import KEY, Answer
from tests.hosted.helpers import MAY, ask, namespace, session

MAY_UTC = MAY.replace(tzinfo=timezone.utc)


@pytest.fixture
def fake(closing, monkeypatch):
    monkeypatch.setenv("ENTRY_KEY", KEY)
    return closing(AmlFake())


@pytest.fixture
def provider(fake, closing):
    return closing(Aml(namespace(), url=fake.url, key_env="ENTRY_KEY"))


def test_the_two_requests_have_the_protocol_s_shapes(fake, provider):
    provider.add(session("I keep bees.", "My kiln cracked."))
    assert ask(provider, "kiln", k=1) == [Memory("Bo: My kiln cracked.", (), MAY_UTC)]
    added, searched = (request.body for request in fake.requests[1:])
    assert added["messages"] == [
        {"role": "user", "content": "Ann: I keep bees.", "timestamp": 1683554160000},
        {"role": "assistant", "content": "Bo: My kiln cracked.", "timestamp": 1683554160000},
    ]
    assert (added["session_id"], searched) == ("D1", {"query": "kiln", "user_id": added["user_id"], "top_k": 1})


@pytest.mark.parametrize("created", ["2023-05-08T13:56:00Z", 1683554160, 1683554160000.0, "1683554160000"])
def test_each_form_of_a_hit_s_time_is_read(fake, provider, created):
    provider.add(session("I keep bees."))
    fake.records[0].time = created
    assert ask(provider, "bees")[0].time == MAY_UTC


def test_the_server_s_own_date_is_dropped_for_an_undated_history(provider):
    provider.add(session("I keep bees.", time=None))
    assert ask(provider, "bees") == [Memory("Ann: I keep bees.")]


@pytest.mark.parametrize(("reply", "message"), [({"success": False}, "success"), ({"success": True}, "request_id")])
def test_a_write_that_is_not_confirmed_is_an_error(fake, provider, reply, message):
    fake.interrupt(Answer(200, reply))
    with pytest.raises(ProviderError, match=message):
        provider.add(session("I keep bees."))


@pytest.mark.parametrize("reply", [[], {"results": []}, {"data": [{"text": "a"}]}, {"data": [], "error": "down"}])
def test_a_search_reply_of_another_shape_is_an_error(fake, provider, reply):
    fake.interrupt(Answer(200, reply))
    with pytest.raises(ProviderError, match="POST /search"):
        ask(provider, "bees")


def test_it_is_unavailable_without_a_server(dead_url):
    for options, message in [({}, "url=URL"), ({"url": dead_url}, "cannot be reached")]:
        with pytest.raises(Unavailable, match=message):
            Aml(namespace(), **options)


def test_a_sound_server_passes_conformance(fake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["check", "--provider", "aml", "--option", f"url={fake.url}", "--option", "key_env=ENTRY_KEY"]) == 0


@pytest.mark.parametrize(
    ("lengths", "sizes"),
    [
        ([2] * 20, [20]),
        ([2] * 41, [20, 20, 1]),
        ([1000, 1000, 2], [2, 1]),
        ([1000, 1001], [1, 1]),
        ([2, 3000, 2], [1] * 3),
    ],
)
def test_a_session_is_split_at_20_messages_or_2000_words(fake, provider, lengths, sizes):
    texts = [" ".join([f"w{place}"] * (length - 1)) for place, length in enumerate(lengths)]  # the speaker is a word
    provider.add(session(*texts))
    adds = [request.body for request in fake.requests[1:]]
    assert [len(add["messages"]) for add in adds] == sizes
    assert [message["content"].partition(": ")[2] for add in adds for message in add["messages"]] == texts
    assert (len({add["request_id"] for add in adds}), {add["session_id"] for add in adds}) == (len(sizes), {"D1"})


def test_a_baseline_of_whole_sessions_no_longer_compares(fake, project, monkeypatch):
    monkeypatch.chdir(project.root)
    chosen = {"data": "tiny.json", "options": {"url": fake.url, "key_env": "ENTRY_KEY"}, "progress": False}
    mb.run("locomo", "aml", update_snapshots=True, **chosen)
    (path,) = project.root.glob("snapshots/*/aml.json")
    stored = json.loads(path.read_bytes())
    del stored["adapter"]
    path.write_text(json.dumps(stored), encoding="utf-8")
    result = mb.run("locomo", "aml", **chosen)
    assert result.verdict == "incomparable"
    assert "aml now splits a long session" in " ".join(str(result).split())
