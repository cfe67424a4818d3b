"""`memories()` of the hosted adapters, `http` and `mcp`. Every list here has several pages."""

from datetime import timedelta

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import Abilities
from pytest_memorybench.providers.generic_http import GenericHttp
from pytest_memorybench.providers.generic_mcp import GenericMcp
from pytest_memorybench.support.errors import UsageError
from tests.hosted.documented import documented_options
from tests.hosted.fakes.mem0 import Mem0Fake
from tests.hosted.fakes.over_mcp import McpFake
from tests.hosted.fakes.server import KEY, Answer, Fake, route
from tests.hosted.helpers import MAY, ask, filled, namespace

OVER_MCP = pytest.mark.needs("mcp")
LISTING = ["mem0-cloud", "zep-cloud", "supermemory", "memobase", pytest.param("basic-memory-cloud", marks=OVER_MCP)]
BOXES = [f"Box {number}." for number in range(11)]


@pytest.mark.parametrize("name", LISTING)
def test_the_list_is_what_searches_find_oldest_first_and_only_this_users(serve, name):
    service, space = serve(name), namespace()
    filled(service.open(), "A neighbour's secret.")
    provider = service.open(space)
    assert provider.memories() == []
    filled(provider, *BOXES)
    filled(provider, "Box of June.", name="D2", time=MAY + timedelta(days=30))
    provider.forget("D1:1")
    listed = provider.memories()
    assert sorted(memory.sources for memory in listed[:-1]) == sorted((f"D1:{n}",) for n in range(2, 12))
    assert listed[-1].text == "Ann: Box of June."
    assert set(listed) == set(ask(provider, "Box", k=20))
    assert service.open(space).memories() == listed


@pytest.mark.parametrize(("name", "prefix"), [("zep-cloud", "Ann: "), ("supermemory", ""), ("memobase", "")])
def test_what_no_search_returns_is_listed_too(serve, name, prefix):
    service = serve(name)
    service.fake.summaries = ["Has a kiln.", "Keeps bees.", "Sails."]
    listed = filled(service.open(), "Hello.").memories()
    assert listed[1:] == [Memory(prefix + text) for text in service.fake.summaries]


@pytest.mark.parametrize(
    ("name", "options", "size"), [("zep-cloud", {"scope": "episodes"}, 2), ("supermemory", {"mode": "memories"}, 0)]
)
def test_turns_are_listed_only_where_searches_return_them(serve, name, options, size):
    assert len(filled(serve(name).open(**options), "Hello.").memories()) == size


@pytest.mark.parametrize("name", ["supermemory-old", "core", pytest.param("recordari", marks=OVER_MCP)])
def test_a_service_without_a_whole_list_has_no_such_ability(serve, name):
    assert not Abilities.of(serve(name).open()).memories


@pytest.mark.parametrize(
    ("name", "path", "answer", "message"),
    [
        ("mem0-cloud", "/v3/memories/", Answer(200, {"results": [{"id": "a"}], "next": "more"}), "'?a'? twice"),
        ("zep-cloud", "/edges/list", Answer(200, {"items": [], "next_cursor": "same"}), "does not end"),
        ("supermemory", "/list/chunks", Answer(200, {"chunks": []}), "pagination.totalPages"),
        ("supermemory", "/list/documents", Answer(404), "404"),
        ("memobase", "/users/event/", Answer(200, {"errno": 0, "data": {"events": []}}), "lacks 1 that"),
    ],
)
def test_a_list_that_may_be_cut_is_an_error(serve, name, path, answer, message):
    service = serve(name)
    provider = filled(service.open(), "Hello.")
    service.fake.interrupt(answer, lambda request: path in request.path, times=2)
    with pytest.raises(ProviderError, match=message):
        provider.memories()


class Shelf(Fake):
    def authorize(self, request):
        pass

    @route("POST", "/memories")
    def memories(self, request):
        start = request.body.get("cursor") or request.body.get("skip") or 4 * (request.body.get("page", 1) - 1)
        return {"results": BOXES[start : start + 4], "next": start + 4 if start + 4 < len(BOXES) else None}


def shelf(closing, **memories):
    return closing(GenericHttp(namespace(), url=closing(Shelf()).url, **memories))


def table(next_=None, **paging):
    return {"path": "/memories", "body": {"user": "{namespace}", **paging}} | ({"next": next_} if next_ else {})


@pytest.mark.parametrize("memories", [{}, table(skip="{offset}"), table(page="{page}"), table("next", page="{page}")])
def test_http_reads_every_page_by_cursor_offset_or_number(closing, memories):
    assert shelf(closing, memories=memories).memories() == [Memory(text) for text in BOXES]


def test_http_lists_only_when_told_how(closing):
    assert not Abilities.of(shelf(closing)).memories


@pytest.mark.parametrize("memories", [table(), table("nxt", cursor="{cursor}")])
def test_http_does_not_take_a_first_page_for_the_whole(closing, memories):
    with pytest.raises(ProviderError, match="'next' that its list goes on"):
        shelf(closing, memories=memories).memories()


@pytest.mark.parametrize(
    ("memories", "message"),
    [(table(at="{cursor}"), "needs both"), (table("next"), "needs both"), ({"path": "/all"}, "must use {namespace}")],
)
def test_a_table_that_would_give_a_wrong_list_is_refused(memories, message):
    with pytest.raises(UsageError, match=message):
        GenericHttp.preflight(url="http://127.0.0.1", memories=memories)


def test_the_documented_table_reads_results_as_search_does(closing, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    options = documented_options("acme") | {"url": closing(Mem0Fake()).url}
    provider = filled(closing(GenericHttp(namespace(), **options)), *BOXES[:5])
    assert len(provider.memories()) == 5
    assert set(provider.memories()) == set(ask(provider, "Box"))


@OVER_MCP
def test_mcp_reads_every_page(closing, monkeypatch):
    class Notes(McpFake):
        prefix = "/mcp"

        def tool_notes(self, space, skip):
            return [{"body": text} for text in BOXES[skip : skip + 4]]

    monkeypatch.setenv("ACME_API_KEY", KEY)
    step = {"tool": "notes", "arguments": {"space": "{namespace}"}}
    tables = {
        name: step | {"arguments": step["arguments"] | more}
        for name, more in {"add": {"t": "{text}"}, "search": {"q": "{query}"}, "memories": {"skip": "{offset}"}}.items()
    }
    tables["search"]["text"] = "body"
    provider = closing(GenericMcp(namespace(), url=closing(Notes()).url, key_env="ACME_API_KEY", **tables))
    assert provider.memories() == [Memory(text) for text in BOXES]
