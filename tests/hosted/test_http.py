"""The provider `http`: the protocol against the example server, and APIs that are described in settings."""

import os
import shutil
import subprocess
from datetime import date, timezone

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.providers.generic_http import GenericHttp
from pytest_memorybench.support.errors import UsageError
from tests.hosted.documented import DOCS, documented_options
from tests.hosted.fakes.mem0 import Mem0Fake
from tests.hosted.fakes.server import KEY, Answer, Fake
from tests.hosted.helpers import MAY, ask, filled, namespace, session

MAY_UTC = MAY.replace(tzinfo=timezone.utc)


@pytest.fixture
def example_url():
    if (node := shutil.which("node")) is None:
        (pytest.fail if os.environ.get("MEMORYBENCH_TEST_ALL") else pytest.skip)("needs node")
    with subprocess.Popen([node, DOCS / "server.js", "0"], stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().decode("ascii").strip()
        finally:
            server.kill()


@pytest.fixture
def bare(closing):
    """A server with no routes and no key."""
    fake = closing(Fake())
    fake.authorize = lambda request: None
    return fake


def replies(fake, path, *bodies):
    for body in bodies:
        fake.interrupt(Answer(200, body), lambda request: request.path == path)


def test_the_example_server_needs_only_its_url(example_url, closing):
    name = namespace()
    provider = filled(closing(GenericHttp(name, url=example_url)), "I adopted a greyhound.", "Моя печь треснула.")
    assert ask(provider, "печь?", k=1) == [Memory("Bo: Моя печь треснула.", ("D1:2",), MAY_UTC)]
    assert ask(closing(GenericHttp(namespace(), url=example_url)), "greyhound") == []
    assert closing(GenericHttp(name, url=example_url, memories={})).memories() == ask(provider, "")
    assert (provider.version, GenericHttp.namespaces(url=example_url)) == ("1.0", [name])
    closing(GenericHttp(name, url=example_url)).delete()
    assert GenericHttp.namespaces(url=example_url) == []


@pytest.mark.parametrize(
    ("reply", "memories"),
    [
        (["a", {"text": "b", "sources": "D1"}], [Memory("a"), Memory("b", ("D1",))]),
        ({"results": [{"memory": "a", "sources": [7]}], "facts": ["b"]}, [Memory("a", ("7",))]),
        ({"episodes": [{"content": "a"}], "facts": [{"fact": "b"}, "past k"]}, [Memory("a"), Memory("b")]),
        ({"facts": None}, []),
    ],
)
def test_the_usual_shapes_of_results_are_read(bare, closing, reply, memories):
    replies(bare, "/search", reply)
    assert ask(closing(GenericHttp(namespace(), url=bare.url)), "q", k=2) == memories


@pytest.mark.parametrize(
    "reply",
    [
        {},
        None,
        "text",
        {"results": "a"},
        [{"id": 1}],
        [3],
        {"results": [], "error": "down"},
        [{"text": "a", "time": "x"}],
    ],
)
def test_a_reply_of_another_shape_is_an_error(bare, closing, reply):
    replies(bare, "/search", reply)
    with pytest.raises(ProviderError, match="POST /search"):
        ask(closing(GenericHttp(namespace(), url=bare.url)), "q")


def test_the_protocol_s_ready_is_asked_until_it_is_true(bare, closing):
    replies(bare, "/add", {})
    replies(bare, "/ready", {"ready": False}, {"ready": 1}, {"ready": True})
    provider = filled(closing(GenericHttp(namespace(), url=bare.url)), "a")
    assert [request.path for request in bare.requests] == ["/version", "/add", "/ready", "/ready", "/ready"]
    assert provider.version is None
    with pytest.raises(ProviderError, match="POST /add got HTTP 404"):
        provider.add(session("b"))


def test_the_documented_settings_drive_an_api_with_background_writes(closing, monkeypatch):
    fake, name = closing(Mem0Fake()), namespace()
    monkeypatch.setenv("ACME_API_KEY", KEY)
    options = documented_options("acme") | {"url": fake.url}
    provider = filled(closing(GenericHttp(name, **options)), "I adopted a greyhound.", "My kiln cracked.")
    assert ask(provider, "greyhound", k=1) == [Memory("Ann: I adopted a greyhound.", ("D1:1",), MAY_UTC)]
    assert GenericHttp.namespaces(**options) == [name]
    fake.failing_word = "bees"
    with pytest.raises(ProviderError, match="extraction broke"):
        filled(provider, "I keep bees.", "Fine.")
    provider.delete()
    assert GenericHttp.namespaces(**options) == []


def test_text_is_inserted_as_data_and_never_expanded(bare, closing, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    text, name = '../x?a=1#"{namespace}" {key} {{ \\1', namespace()
    search = {
        "path": "/{namespace}/find/{query}",
        "params": {"q": "{query}", "k": "{k}", "at": "{time}"},
        "body": {"q": ["{query}", "{{{k}}} {query}"], "k": "{k}", "at": "{time}"},
    }
    provider = closing(GenericHttp(name, url=bare.url, search=search, key_env="ACME_API_KEY"))
    bare.interrupt(Answer(200, []))
    ask(provider, text, k=3)
    request = bare.requests[-1]
    assert request.path == f"/{name}/find/..%2Fx%3Fa%3D1%23%22%7Bnamespace%7D%22%20%7Bkey%7D%20%7B%7B%20%5C1"
    assert request.query == {"q": text, "k": "3"}
    assert request.body == {"q": [text, "{3} " + text], "k": 3}
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    with pytest.raises(ProviderError, match="cannot be part of a URL"):
        ask(provider, "..")
    assert provider.delete is None


def test_hits_are_credited_through_the_ids_of_their_writes(bare, closing):
    replies(bare, "/new", {})
    replies(bare, "/put", {"made": [{"id": 1}, {"id": 2}]}, {"made": [{"id": 3}]}, {"other": 4})
    replies(bare, "/search", [{"text": "x", "from": [3, 9]}, {"text": "y", "from": 2}])
    options = {
        "headers": {"X-Tenant": "{namespace}"},
        "create": {"method": "post", "path": "/new"},
        "add": {"path": "/put", "each": "turn", "body": {"t": "{turn_text}"}, "id": "made.*.id"},
        "search": {"ids": "from"},
    }
    name = namespace()
    provider = filled(closing(GenericHttp(name, url=bare.url, **options)), "a", "b")
    assert ask(provider, "q") == [Memory("x", ("D1:2",), MAY), Memory("y", ("D1:1",), MAY)]
    assert [request.path for request in bare.requests] == ["/", "/new", "/put", "/put", "/search"]
    assert {request.headers["X-Tenant"] for request in bare.requests} == {name}
    with pytest.raises(ProviderError, match="no id at"):
        provider.add(session("c"))


def test_forget_is_offered_only_with_its_table_and_goes_by_turn_or_by_write(bare, closing):
    name = namespace()
    assert closing(GenericHttp(name, url=bare.url)).forget is None
    replies(bare, "/forget", {})
    closing(GenericHttp(name, url=bare.url, forget={})).forget("D1:2")
    assert bare.requests[-1].body == {"namespace": name, "turn_id": "D1:2"}

    replies(bare, "/add", {"id": 7}, {"id": 8})
    replies(bare, "/notes/8", {})
    options = {"add": {"each": "turn", "id": "id"}, "forget": {"method": "DELETE", "path": "/notes/{id}"}}
    filled(closing(GenericHttp(name, url=bare.url, **options)), "a", "b").forget("D1:2")
    assert [request.path for request in bare.requests if request.method == "DELETE"] == ["/notes/8"]


def test_a_404_on_delete_is_an_error_only_where_something_was_written(bare, closing):
    provider = closing(GenericHttp(namespace(), url=bare.url, delete={"path": "/wrong/{namespace}"}))
    provider.delete()
    replies(bare, "/add", {})
    provider.add(session("a"))
    with pytest.raises(ProviderError, match="HTTP 404"):
        provider.delete()


def test_max_bytes_splits_a_session(bare, closing):
    replies(bare, "/add", {}, {}, {})
    closing(GenericHttp(namespace(), url=bare.url, add={"max_bytes": 500})).add(session("word " * 200))
    parts = [request.body["turns"][0] for request in bare.requests[1:]]
    assert ([part["id"] for part in parts], "".join(part["text"] for part in parts)) == (["D1:1"] * 3, "word " * 200)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "ftp://host"}, "url must look like"),
        ({"url": "http://host:port"}, "url must look like"),
        ({"add": "/add"}, "must be a table"),
        ({"search": {"result": "hits"}}, "Did you mean 'results'"),
        ({"search": {"results": 3}}, "must be text"),
        ({"search": {"body": {"q": "{qeury}", "n": "{namespace}"}}}, "Did you mean 'query'"),
        ({"search": {"body": {"q": "{query}"}}}, "must use {namespace}"),
        ({"search": {"body": {"n": "{namespace}"}}}, "must use {query}"),
        ({"search": {"body": {"since": date(2020, 1, 1)}}}, "Put it in quotes"),
        ({"search": {"ids": "id"}}, "must say where it is"),
        ({"search": {"ids": "id"}, "add": {"id": "id"}}, 'needs each = "turn"'),
        ({"add": {"body": ["{namespace}", "{turn_text}"]}}, 'needs each = "turn"'),
        ({"add": {"body": ["{namespace}"]}}, "sends nothing that was said"),
        ({"add": {"each": "message"}}, 'must be "session" or "turn"'),
        ({"add": {"max_bytes": 5}}, "500 or more"),
        ({"add": {"method": "SEND"}}, "Unknown method"),
        ({"delete": {"path": "/everything"}}, "must use {namespace}"),
        ({"delete": {"path": "@host/{namespace}"}}, "needs a path"),
        ({"forget": {"path": "/{namespace}"}}, "must use {turn_id} or {id}"),
        ({"forget": {"path": "/{turn_id}"}}, "must use {namespace}"),
        ({"forget": {"path": "/{id}"}, "add": {"id": "id"}}, 'needs each = "turn"'),
        ({"concurrent_searches": 0}, "from 1 to 64"),
        ({"namespaces": {"next": "cursor"}}, "needs both"),
        ({"headers": {"X-Key": "{key}"}}, "Set key_env"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "cannot send"),
    ],
)
def test_wrong_settings_are_named_before_any_request(bare, options, message):
    with pytest.raises(UsageError, match=message):
        GenericHttp(namespace(), **{"url": bare.url, **options})
    assert bare.requests == []


def test_it_is_unavailable_without_a_url_a_key_or_a_server(dead_url):
    for options, message in [
        ({}, "url=URL"),
        ({"url": dead_url, "key_env": "ACME_API_KEY"}, "ACME_API_KEY"),
        ({"url": dead_url}, "cannot be reached"),
    ]:
        with pytest.raises(Unavailable, match=message):
            GenericHttp(namespace(), **options)
