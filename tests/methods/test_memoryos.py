import math

import pytest

from tests.methods.scripted import START, ask, at_cosine, session, sources

pytestmark = pytest.mark.usefixtures("model")


def pages(name, *topics, day=0):
    return session(name, *(line for topic in topics for line in (f"Ann: {topic}", "Bob: Oh.")), day=day)


def filed(method):
    return [[page.messages[0].turn.text for page in segment.pages] for segment in method.segments]


def test_the_eighth_page_moves_only_the_first(make):
    method = make("memoryos", pages("s1", *"abcdefg"))
    assert filed(method) == []
    method.add(pages("s2", "h"))
    assert filed(method) == [["a"]]
    assert [page.messages[0].turn.text for page in method.short_term] == list("bcdefgh")


@pytest.mark.parametrize(("keywords", "expected"), [("x, z", [["one", "two"]]), ("v, w", [["one"], ["two"]])])
def test_cosine_04_joins_with_a_third_of_the_keywords_and_not_with_none(make, model, embedder, keywords, expected):
    embedder.vectors = {"one": at_cosine(1), "two": at_cosine(0.4)}
    model.script["keywords"] = lambda call: "x, y" if "one" in call.prompt else keywords
    assert filed(make("memoryos", pages("s1", "one", "two"), short_term_pages=0)) == expected


def test_an_unread_segment_is_promoted_at_its_fifth_page_and_no_page_twice(make, model, embedder):
    embedder.vectors = {"tea": at_cosine(1)}
    method = make("memoryos", pages("s1", "tea0", "tea1", "tea2", "tea3"), short_term_pages=0)
    assert model.calls_to("knowledge") == []
    method.add(pages("s2", *(f"tea{n}" for n in range(4, 10))))
    analysed = [call.texts("Messages")[::2] for call in model.calls_to("knowledge")]
    assert analysed == [[f"Ann: tea{n}" for n in range(5)], [f"Ann: tea{n}" for n in range(5, 10)]]
    assert len(filed(method)[0]) == 10
    assert "Profile of Ann: Talkative." in [memory.text for memory in ask(method, "tea")]


def test_knowledge_is_a_queue_and_cites_its_turn(make, model):
    model.script["knowledge"] = lambda call: f"1 | USER | Known {call.texts('Messages')[0]}\n2 | AGENT | Bob listens."
    method = make("memoryos", pages("s1", "a", "b", "c"), short_term_pages=0, promotion_heat=1, max_knowledge=2)
    assert [(fact.text, fact.sources) for fact in method.knowledge["user"]] == [
        ("Known Ann: b", ("s1:3",)),
        ("Known Ann: c", ("s1:5",)),
    ]


@pytest.mark.parametrize(("learn", "survivor"), [(True, "apples"), (False, "boats")])
def test_a_search_can_save_a_segment_from_eviction(make, embedder, learn, survivor):
    embedder.vectors = {"apples": {0: 1}, "boats": {1: 1}, "cellos": {2: 1}}
    options = {"short_term_pages": 0, "max_segments": 2, "top_segments": 1, "learn_from_searches": learn}
    method = make("memoryos", pages("s1", "apples", "boats"), **options)
    ask(method, "apples")
    method.add(pages("s2", "cellos", day=1))
    assert filed(method) == [[survivor], ["cellos"]]
    assert method.counters["evictions"] == 1


def test_heat_fades_by_the_dialogues_clock(make, embedder):
    embedder.vectors = {"apples": {0: 1}, "boats": {1: 1}}
    method = make("memoryos", pages("s1", "apples"), pages("s2", "boats", day=100), short_term_pages=0)
    assert [method.heat(segment) for segment in method.segments] == pytest.approx([1 + math.exp(-0.864), 2])


def test_a_session_opened_by_the_other_speaker_loses_no_turn_or_date(make):
    method = make(
        "memoryos", session("s1", "Ann: a", "Bob: b", "Ann: c"), session("s2", "Bob: d", "Ann: e", "Bob: f", day=9)
    )
    found = {memory.sources: (memory.time - START).days for memory in ask(method, "a")}
    assert found == {("s1:1", "s1:2"): 0, ("s1:3",): 0, ("s2:1",): 9, ("s2:2", "s2:3"): 9}


def test_pages_of_one_chain_share_its_summary(make, model):
    model.script["continues"] = lambda call: "NO" if "boats" in call.section("New exchange") else "Yes."
    model.script["chain"] = lambda call: f"{call.texts('Earlier summary')[0]} {call.texts('New exchange')[0][5:]}"
    method = make("memoryos", pages("s1", "apples", "pears", "boats"))
    assert [page.chain.summary for page in method.short_term] == ["apples pears", "apples pears", "boats"]


def test_only_the_best_segments_pages_are_read(make, embedder):
    embedder.vectors = {"apples": {0: 1}, "boats": {1: 1}}
    method = make("memoryos", pages("s1", "apples", "boats"), short_term_pages=0, top_segments=1)
    assert sources(ask(method, "boats")) == ["s1:3", "s1:4"]
