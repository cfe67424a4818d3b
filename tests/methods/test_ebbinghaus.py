import pytest

from pytest_memorybench.methods.ebbinghaus import wording
from tests.methods.scripted import ask, at_cosine, session, sources


def held(method):
    return [trace.text for trace in method.traces]


def tick(method, day):
    """A day with a session that stores nothing."""
    method.add(session(f"d{day}", "Ann: Hello?", day=day))


def test_a_default_fact_has_strength_01914_at_day_ten(make):
    method = make("ebbinghaus", session("s", "Ann: I keep bees."))
    tick(method, 10)
    assert method.strength(next(iter(method.traces)), method.now) == pytest.approx(0.1914, abs=5e-5)


@pytest.mark.parametrize(("category", "day"), [("auto", 24), ("failure", 11), ("assumption", 20), ("strategy", 39)])
def test_each_category_is_pruned_on_its_day(make, category, day):
    method = make("ebbinghaus", session("s", "Ann: I keep bees."), category=category)
    for earlier in range(1, day):
        tick(method, earlier)
    assert held(method) == ["Ann: I keep bees."]
    tick(method, day)
    assert (held(method), method.counters["pruned"]) == ([], 1)


@pytest.mark.parametrize(
    ("days", "options"), [([400], {}), (range(60), {"decay": False}), (range(60), {"prune": False})]
)
def test_nothing_is_pruned_over_a_holiday_or_with_the_switch_off(make, days, options):
    method = make("ebbinghaus", session("s", "Ann: I keep bees."), **options)
    for day in days:
        tick(method, day)
    assert held(method) == ["Ann: I keep bees."]


def test_age_never_reorders_direct_hits(make, embedder):
    embedder.vectors = {"query": at_cosine(1), "old": at_cosine(0.61), "new": at_cosine(0.6, 2)}
    method = make("ebbinghaus", session("a", "Ann: I am old."), session("b", "Ann: I am new.", day=300))
    assert sources(ask(method, "query")) == ["a:1", "b:1"]


@pytest.mark.parametrize(("cosine", "saved"), [(0.41, True), (0.39, False)])
def test_a_strong_neighbour_saves_a_weak_memory(make, embedder, cosine, saved):
    embedder.vectors = {"bees": at_cosine(1), "honey": at_cosine(cosine)}
    method = make("ebbinghaus", session("s", "Ann: I keep bees."))
    for day in range(1, 31):
        method.add(session("h", "Ann: I sell honey.", day=20)) if day == 20 else tick(method, day)
    assert ("Ann: I keep bees." in held(method)) is saved


@pytest.mark.parametrize(
    ("second", "cosine", "texts", "cited", "recalls"),
    [
        ("I hate tea.", 0.92, ["Ann: I hate tea."], ["s:2"], 1),
        ("I don't like tea.", 0.7, ["Ann: I don't like tea."], ["s:2"], 1),
        ("I adore tea.", 0.86, ["Ann: I love tea."], ["s:1"], 1),
        ("Tea. Mostly green.", 0.7, ["Ann: I love tea.\nAnn: Mostly green."], ["s:1", "s:2"], 1),
        ("I hate tea.", 0.64, ["Ann: I love tea.", "Ann: I hate tea."], ["s:1"], 0),
    ],
    ids=["opposite", "negated", "repeated", "extended", "unrelated"],
)
def test_a_new_memory_against_its_nearest(make, embedder, second, cosine, texts, cited, recalls):
    embedder.vectors = {"I love tea": at_cosine(1), second: at_cosine(cosine)}
    method = make("ebbinghaus", session("s", "Ann: I love tea.", f"Ann: {second}"))
    first = next(iter(method.traces))
    assert (held(method), list(first.memory.sources), first.recalls) == (texts, cited, recalls)


def test_near_duplicates_are_folded_on_the_next_day(make, embedder):
    embedder.vectors = {"bees": at_cosine(1), "hives": at_cosine(0.93)}
    method = make("ebbinghaus", session("s", "Ann: I keep bees.", "Ann: I keep hives."), related_cosine=0.99)
    tick(method, 1)
    assert [(trace.text, trace.edges) for trace in method.traces] == [("Ann: I keep bees.", {})]


@pytest.mark.parametrize(
    ("options", "expected"), [({}, ["s:1", "s:2"]), ({"entity_edges": False}, ["s:1"]), ({"graph": False}, ["s:1"])]
)
def test_without_entity_edges_a_shared_name_leads_nowhere(make, embedder, options, expected):
    embedder.vectors = {"film": {0: 1}, "born": {1: 1}, "rains": {2: 1}}
    lines = ["Ann: The film is by Ida Marsh.", "Ann: Ida Marsh Junior was born in Oslo.", "Ann: It rains in May."]
    assert sources(ask(make("ebbinghaus", session("s", *lines), **options), "film")) == expected


def test_weak_hits_count_only_when_there_is_no_strong_one(make, embedder):
    embedder.vectors = {
        "near": {0: 1},
        "far": {0: 0.4, 5: 0.9165},
        "one": at_cosine(0.55),
        "two": at_cosine(0.51, 2),
        "three": at_cosine(0.3, 3),
    }
    method = make("ebbinghaus", session("s", "Ann: one", "Ann: two", "Ann: three"))
    assert sources(ask(method, "near")) == sources(ask(method, "far")) == ["s:1", "s:2"]


@pytest.mark.parametrize(
    ("question", "options", "best"),
    [
        ("query", {}, "a:1"),
        ("query last week", {}, "b:1"),
        ("query yesterday", {}, "a:1"),
        ("query last week", {"time_boost": False}, "a:1"),
        ("query zither", {}, "b:1"),
        ("query zither", {"keywords": False}, "a:1"),
    ],
)
def test_the_time_window_and_keywords_lift_a_hit(make, embedder, question, options, best):
    embedder.vectors = {"query": at_cosine(1), "banjo": at_cosine(0.65), "zither": at_cosine(0.6, 2)}
    method = make("ebbinghaus", session("a", "Ann: banjo"), session("b", "Ann: zither", day=30), **options)
    assert sources(ask(method, question, day=35))[0] == best


@pytest.mark.parametrize(("reinforce", "expected"), [(True, [(1, 9), (1, 8), (0, 8)]), (False, [(0, 8)] * 3)])
def test_a_search_that_may_learn_reinforces_close_hits_and_their_neighbours(make, embedder, reinforce, expected):
    embedder.vectors = {"bees": at_cosine(1), "honey": at_cosine(0.6)}
    history = session("s", "Ann: bees", "Ann: honey", "Ann: taxes")
    method = make("ebbinghaus", history, learn_from_searches=True, reinforce=reinforce)
    ask(method, "bees", day=1)
    assert [(trace.recalls, trace.accessed.day) for trace in method.traces] == expected


def test_only_a_turn_of_nothing_but_questions_is_rejected(make):
    history = session("s", "Ann: Really? Why?", "Ann: I moved. And you?")
    assert held(make("ebbinghaus", history)) == ["Ann: I moved. And you?"]
    assert len(held(make("ebbinghaus", history, reject_questions=False))) == 2


def test_names_and_categories():
    found = wording.names("Yesterday I met Ida Marsh's son, Tom, on Friday. New York was cold.")
    assert found == [("ida", "marsh"), ("tom",), ("new", "york")]
    assert [wording.category(text) for text in ("She keeps bees.", "Use tabs.")] == ["fact", "assumption"]
