"""Each maker's SDK against our fake, so that the fake is more than our own reading of the service."""

import importlib.metadata

import pytest

from tests.hosted.fakes.server import KEY
from tests.hosted.helpers import MAY, ask, namespace

pytestmark = pytest.mark.system

TEXT = "Ann: I keep bees."
ABOUT = {"turn_id": "D1:1"}


def our_adapter_reads_it(service, name):
    assert [(memory.text, memory.sources) for memory in ask(service.open(name), "bees")] == [(TEXT, ("D1:1",))]


@pytest.mark.needs("mem0")
def test_mem0(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("MEM0_TELEMETRY", "False")
    monkeypatch.setenv("MEM0_DIR", str(tmp_path))
    from mem0 import MemoryClient
    from mem0.memory import telemetry

    assert not telemetry.MEM0_TELEMETRY
    service, name = serve("mem0-cloud"), namespace()
    sdk = MemoryClient(api_key=KEY, host=service.fake.url)
    sdk.add([{"role": "user", "content": TEXT}], user_id=name, metadata=ABOUT, timestamp=1683554160, infer=False)
    hit = sdk.search("wasps", filters={"user_id": name}, top_k=5, threshold=0)["results"][0]
    assert (hit["memory"], hit["metadata"]) == (TEXT, ABOUT)
    our_adapter_reads_it(service, name)
    assert [user["name"] for user in sdk.users()["results"]] == [name]
    assert sdk.delete_all(user_id=name)["event_id"]
    sdk.delete_users(user_id=name)
    assert service.fake.users == []


@pytest.mark.needs("zep_cloud")
def test_zep(serve):
    from zep_cloud import Zep

    service, name = serve("zep-cloud"), namespace()
    sdk = Zep(api_key=KEY, base_url=service.fake.url)
    graph = sdk.graph.create(name=name).uuid_
    added = sdk.graph.episode.add(
        graph, data=TEXT, type="message", reference_time="2023-05-08T13:56:00Z", metadata=ABOUT
    )
    assert [sdk.task.get(added.task.uuid_).status for _ in range(3)] == ["pending", "processing", "succeeded"]
    assert sdk.graph.episode.get(graph, added.episode.uuid_).metadata == ABOUT
    (edge,) = sdk.graph.search_edges(graph, query="bees", page_size=5, reranker="rrf")
    assert (edge.fact, edge.episode_uuids, edge.valid_at) == (TEXT, [added.episode.uuid_], "2023-05-08T13:56:00Z")
    assert [episode.content for episode in sdk.graph.search_episodes(graph, query="bees")] == [TEXT]
    our_adapter_reads_it(service, name)
    for other in "abc":
        sdk.graph.create(name=f"mb-{other}")
    assert [found.name for found in sdk.graph.list(search="mb-")] == [name, "mb-a", "mb-b", "mb-c"]
    assert sdk.task.get(sdk.graph.delete(graph).task.uuid_).status == "succeeded"
    assert service.fake.records == []


@pytest.mark.needs("supermemory")
def test_supermemory(serve):
    """Version 5 of the SDK speaks API v5, and version 3 the older routes."""
    from supermemory import Supermemory

    old = importlib.metadata.version("supermemory").startswith("3.")
    service, name = serve("supermemory-old" if old else "supermemory"), namespace()
    (_supermemory_3 if old else _supermemory_5)(Supermemory(api_key=KEY, base_url=service.fake.url), service, name)
    assert service.fake.records == []


def _supermemory_5(sdk, service, name):
    added = sdk.add(name, content=TEXT, id="one", date=MAY.isoformat(), metadata=ABOUT, dreaming="instant")
    states = [sdk.documents.get(name, added.id).system for _ in range(3)]
    assert [(state.status, state.dreaming_status) for state in states[1:]] == [("done", "dreaming"), ("done", "done")]
    (hit,) = sdk.search(
        name, query="wasps", limit=5, threshold=0, search_mode="chunks", include={"documents": True}
    ).results
    assert (hit.chunk, hit.included.document.metadata) == (TEXT, ABOUT)
    our_adapter_reads_it(service, name)
    listed = sdk.namespaces.list(q="mb-", page=1)
    assert ([found.namespace for found in listed.namespaces], listed.pagination.total_pages) == ([name], 1)
    assert sdk.namespaces.delete(name).status == "deleted"


def _supermemory_3(sdk, service, name):
    added = sdk.add(content=TEXT, container_tag=name, custom_id="one", metadata=ABOUT)
    states = [sdk.documents.get(added.id) for _ in range(3)]
    assert [(state.status, state.dreaming_status) for state in states[1:]] == [("done", "dreaming"), ("done", "done")]
    (hit,) = sdk.search.memories(
        q="wasps", container_tag=name, limit=5, threshold=0, include={"documents": True}
    ).results
    assert (hit.memory, hit.documents[0].metadata) == (TEXT, ABOUT)
    our_adapter_reads_it(service, name)
    assert [found.container_tags for found in sdk.documents.list(page=1).memories] == [[name]]
    assert sdk.documents.delete_bulk(container_tags=[name]).deleted_count == 1


@pytest.mark.needs("memobase")
def test_memobase(serve):
    from memobase import ChatBlob, MemoBaseClient
    from memobase.error import ServerError

    service = serve("memobase")
    service.fake.polls = 0
    sdk = MemoBaseClient(api_key=KEY, project_url=service.fake.url)
    assert sdk.ping()
    user = sdk.get_user(sdk.add_user({"a": 1}))
    message = {"role": "user", "content": "I keep bees.", "alias": "Ann", "created_at": "2023-05-08 13:56"}
    user.insert(ChatBlob(messages=[message]), sync=True)
    assert (len(user.buffer("chat", "idle")), user.search_event("bees")) == (1, [])
    user.flush(sync=True)
    assert [event.event_data.event_tip for event in user.search_event("bees")] == [TEXT]
    assert [gist.gist_data.content for gist in user.search_event_gist("bees")] == [TEXT]
    assert TEXT in user.context(chats=[{"role": "user", "content": "bees"}])
    sdk.update_user(user.user_id, {"a": 2})
    assert sdk.get_user(user.user_id).fields["data"] == {"a": 2}
    assert [found["id"] for found in sdk.get_all_users()] == [user.user_id]
    sdk.delete_user(user.user_id)
    with pytest.raises(ServerError, match="not found"):
        sdk.get_user(user.user_id)
