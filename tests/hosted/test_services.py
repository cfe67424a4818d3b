"""What is particular to each service."""

from datetime import datetime, timedelta, timezone

import pytest

from pytest_memorybench import Memory, Query
from pytest_memorybench.core.errors import ProviderError
from tests.hosted.fakes.server import Answer
from tests.hosted.helpers import MAY, ask, filled, namespace, session

TURNS = ("I adopted a greyhound.", "My kiln cracked.")
MAY_UTC = MAY.replace(tzinfo=timezone.utc)


@pytest.mark.parametrize("name", ["mem0-cloud", "zep-cloud", "supermemory", "core", "memobase"])
def test_a_write_of_a_whole_session_claims_no_turn(serve, name):
    service = serve(name)
    memories = ask(filled(service.open(granularity="session"), *TURNS), "kiln")
    assert sum(map(service.fake.is_write, service.fake.requests)) == 1
    assert "Bo: My kiln cracked." in memories[0].text
    assert {memory.sources for memory in memories} == {()}
    assert service.open(granularity="session").forget is None


@pytest.mark.parametrize(("name", "most"), [("mem0-cloud", 1000), ("supermemory-old", 100)])
def test_a_k_past_the_service_s_limit_is_not_lowered_silently(serve, name, most):
    provider = filled(serve(name).open(), *TURNS)
    assert len(ask(provider, "kiln", most)) == 2
    with pytest.raises(ProviderError, match=f"--mb-k {most}"):
        ask(provider, "kiln", most + 1)


def test_mem0_is_told_when_a_question_is_asked(serve):
    service = serve("mem0-cloud")
    service.open().search(Query("last week?", datetime(1970, 1, 2, 2, tzinfo=timezone(timedelta(hours=2)))), 5)
    assert service.fake.requests[-1].body["reference_date"] == 86_400


def test_mem0_without_inference_has_nothing_to_wait_for(serve):
    service = serve("mem0-cloud")
    assert ask(filled(service.open(infer=False), *TURNS), "kiln")[0] == Memory("Bo: My kiln cracked.", ("D1:2",), MAY)
    assert not [request for request in service.fake.requests if "/event/" in request.path]


def test_zep_counts_a_partial_task_as_failed(serve):
    service = serve("zep-cloud")
    service.fake.failing_word, service.fake.failure = "greyhound", "partial"
    with pytest.raises(ProviderError, match="ended as partial: extraction broke"):
        filled(service.open(), *TURNS)


def test_zep_keeps_the_span_of_a_fact_and_takes_null_for_no_episodes(serve):
    service = serve("zep-cloud")
    service.fake.edge_extras = {"invalid_at": "2024-02-03T04:05:06.123456789Z", "episode_uuids": None}
    assert ask(filled(service.open(), "I row."), "row") == [Memory("Ann: I row. (true until 2024-02-03)", (), MAY_UTC)]


def test_zep_pages_past_fifty_results_and_counts_the_queries_that_it_cuts(serve):
    service = serve("zep-cloud")
    service.fake.polls = 0
    provider = filled(service.open(scope="episodes"), *(f"Note {n}." for n in range(55)))
    assert len({memory.sources for memory in ask(provider, "note " * 81, k=53)}) == 53
    assert provider.counters == {"queries_cut": 1}


def test_zep_repeats_a_write_whose_reply_was_lost_without_doubling_it(serve):
    service = serve("zep-cloud")
    answer, lost = service.fake.answer, []

    def lose_first_reply(request):
        try:
            return answer(request)
        finally:
            if service.fake.is_write(request) and not lost:
                lost.append(request)
                raise Answer(None)

    service.fake.answer = lose_first_reply
    assert len(ask(filled(service.open(), "I row."), "row")) == len(lost) == 1


@pytest.mark.parametrize(("name", "version"), [("supermemory", "API v5"), ("supermemory-old", "API v3/v4")])
@pytest.mark.parametrize("mode", ["memories", "chunks"])
def test_supermemory_finds_the_server_s_api(serve, name, version, mode):
    provider = filled(serve(name).open(mode=mode), *TURNS)
    assert provider.version == f"{version}, self-hosted"
    assert ask(provider, "kiln")[0] == Memory("Bo: My kiln cracked.", ("D1:2",), MAY)


def test_supermemory_takes_a_vanished_document_for_a_failed_one(serve):
    service = serve("supermemory-old")
    provider = service.open()
    provider.add(session(*TURNS))
    del service.fake.records[0]
    with pytest.raises(ProviderError, match="is gone"):
        provider.ready()


def test_supermemory_reads_the_address_from_its_own_variable(serve, monkeypatch):
    service = serve("supermemory")
    monkeypatch.setenv("SUPERMEMORY_BASE_URL", service.fake.url)
    assert service.adapter.address(None) == service.fake.url


def test_core_refuses_a_server_that_would_mix_histories(serve):
    service = serve("core")
    service.fake.ignores_end_users = True
    with pytest.raises(ProviderError, match="ignores endUserIds"):
        filled(service.open(), *TURNS)


def test_core_credits_a_summary_to_its_turn_and_lists_ended_facts_last(serve):
    service, kept = serve("core"), namespace()
    filled(service.open(kept), "I row.", name="a/b %2F")
    service.fake.compacts = True
    service.fake.invalidated = [{"fact": "Ann swims", "validAt": "2023-05-08T13:56:00.000Z", "invalidAt": "2023-06-01"}]
    assert ask(service.open(kept), "row") == [
        Memory("A summary.", ("a/b %2F:1",)),
        Memory("Ann swims (true until 2023-06-01)", (), MAY_UTC),
    ]


def test_core_deletes_over_all_pages_and_nothing_else_where_the_filter_is_ignored(serve):
    service = serve("core")
    service.fake.polls = 0
    filled(service.open(), "I row.")
    provider = service.open()
    provider.add(session(*(f"Note {n}." for n in range(101))))
    service.fake.interceptors.append(lambda request: request.query.pop("source", None))
    provider.delete()
    assert [record.text for record in service.fake.records] == ["[2023-05-08 13:56] Ann: I row."]


def test_memobase_reports_an_error_inside_a_200(serve):
    service = serve("memobase")
    provider = filled(service.open(), *TURNS)
    service.fake.embeds = False
    with pytest.raises(ProviderError, match="501: Event embedding is not enabled"):
        ask(provider, "kiln")


@pytest.mark.parametrize(
    ("mode", "text"), [("gists", "Bo: My kiln cracked."), ("context", "# Profile\nBo: My kiln cracked.")]
)
def test_memobase_s_other_modes_follow_the_question_and_claim_no_source(serve, mode, text):
    assert ask(filled(serve("memobase").open(mode=mode), *TURNS), "x&y=kiln#")[0] == Memory(text)


@pytest.mark.needs("mcp")
@pytest.mark.parametrize("lacks", [(), ("tool_recent",), ("tool_recent", "tool_history")])
def test_recordari_is_ready_and_cleans_up_though_its_search_finds_nothing(serve, lacks):
    service = serve("recordari")
    service.fake.tool_search = lambda **arguments: {"nodes": None}
    for tool in lacks:
        setattr(service.fake, tool, None)
    filled(service.open(), *TURNS).delete()
    assert service.fake.records == service.fake.archived == []


@pytest.mark.needs("mcp")
def test_recordari_purges_what_an_interrupted_deletion_archived(serve):
    service = serve("recordari")
    provider = filled(service.open(), *TURNS)
    service.fake.tool_forget(service.fake.records[0].id)
    provider.delete()
    assert service.fake.records == service.fake.archived == []


@pytest.mark.needs("mcp")
def test_recordari_neither_scores_nor_deletes_another_domain_s_nodes(serve):
    service = serve("recordari")
    filled(service.open(), *TURNS)
    service.fake.ignores_domain = True
    provider = service.open()
    for attempt in (lambda: ask(provider, "kiln"), provider.delete):
        with pytest.raises(ProviderError, match="another domain"):
            attempt()
    assert len(service.fake.records) == 2


@pytest.mark.needs("mcp")
def test_basic_memory_cloud_raises_for_a_failure_that_comes_as_plain_text(serve):
    service = serve("basic-memory-cloud")
    provider = filled(service.open(), *TURNS)
    service.fake.search_fails = True
    with pytest.raises(ProviderError, match="Search Failed"):
        ask(provider, "kiln")


@pytest.mark.needs("mcp")
def test_basic_memory_cloud_knows_a_hit_without_a_path_by_its_title(serve):
    service = serve("basic-memory-cloud")
    provider = filled(service.open(), *TURNS)
    expected, search = ask(provider, "kiln")[0], service.fake.tool_search_notes

    def without_paths(**arguments):
        return {"results": [{**hit, "file_path": None} for hit in search(**arguments)["results"]]}

    service.fake.tool_search_notes = without_paths
    assert expected.sources and ask(provider, "kiln")[0] == expected
