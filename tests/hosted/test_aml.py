"""The provider `aml`."""

from datetime import timezone

import pytest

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
