from datetime import datetime

import pytest

from pytest_memorybench.methods.temporal_graph.graph import GraphFact, settle_contradiction
from tests.methods.scripted import ask, at_cosine, session, sources


@pytest.fixture(autouse=True)
def _facts_as_said(model):
    """A turn "ResultRecord verb Object [since DATE]" gives exactly that fact."""

    def said(call):
        return call.texts("Current message")[0].partition(": ")[2].split()

    def relations(call):
        subject, verb, target, *_ = said(call)
        one, other = call.number_of("Entities", subject), call.number_of("Entities", target)
        return f"{one} | {verb} | {other} | {subject} {verb} {target}"

    model.script |= {
        "entities": lambda call: f"{said(call)[0]}, {said(call)[2]}",
        "describe": lambda call: f"Known as {call.texts('Entity')[0]}",
        "relations": relations,
        "dates": lambda call: f"From: {said(call)[4] if said(call)[3:] else 'NONE'}\nUntil: NONE",
    }


def history(*lines):
    return [session(f"s{n}", f"Ann: {line}", day=n) for n, line in enumerate(lines, 1)]


def contradict_other_cities(call):
    new = call.texts("New fact")[0]
    same, other = (
        [str(n) for n, text in enumerate(call.texts("Known facts"), 1) if (text == new) is equal]
        for equal in (True, False)
    )
    return f"Same: {', '.join(same) or 'NONE'}\nContradicted: {', '.join(other)}, 99"


PARIS, ROME = "Ann inhabits Paris since 2020", "Ann inhabits Rome since 2023-03-15"


@pytest.mark.parametrize("lines", [(PARIS, ROME), (ROME, PARIS)], ids=["in order", "reversed"])
def test_a_move_closes_the_earlier_fact_and_both_stay(make, model, lines):
    model.script["compare"] = contradict_other_cities
    method = make("temporal-graph", *history(*lines))
    assert sorted(memory.text for memory in ask(method, "inhabits") if memory.sources) == [
        "Ann inhabits Paris (from 2020-01-01 until 2023-03-15)",
        "Ann inhabits Rome (from 2023-03-15)",
    ]


def test_moving_back_is_a_new_fact(make, model):
    model.script["compare"] = contradict_other_cities
    method = make("temporal-graph", *history(PARIS, ROME, "Ann inhabits Paris since 2023-05"))
    assert [fact.memory.text for fact in method.graph.facts] == [
        "Ann inhabits Paris (from 2020-01-01 until 2023-03-15)",
        "Ann inhabits Rome (from 2023-03-15 until 2023-05-01)",
        "Ann inhabits Paris (from 2023-05-01)",
    ]


@pytest.mark.parametrize(
    ("start", "end"), [(None, None), (2022, None), (2019, 2021)], ids=["undated", "equal", "disjoint"]
)
def test_some_contradictions_change_nothing(start, end):
    old = GraphFact((), "", "", [], *(year and datetime(year, 1, 1) for year in (start, end)))
    new = GraphFact((), "", "", [], datetime(2022, 1, 1))
    settle_contradiction(new, old)
    assert (old.invalid_at, new.invalid_at) == (end and datetime(end, 1, 1), None)


def test_two_names_for_one_person_become_one_node(make, model, embedder):
    embedder.vectors = {"Mel": at_cosine(1)}
    model.script["same-entity"] = lambda call: (
        f"{call.number_of('Known entities', 'Mel')} | Melanie" if "Melanie" in call.section("New entity") else "NONE"
    )
    graph = make("temporal-graph", *history("Mel paints sunsets", "Melanie plays violin")).graph
    assert [entity.name for entity in graph.entities] == ["Ann", "Melanie", "sunsets", "violin"]
    assert [fact.ends[0].name for fact in graph.facts] == ["Melanie", "Melanie"]


def test_saying_it_again_adds_a_source_and_no_fact(make, model):
    method = make("temporal-graph", *history("Ann owns Rex", "Ann owns Rex"))
    assert [(fact.memory.text, fact.memory.sources) for fact in method.graph.facts] == [
        ("Ann owns Rex", ("s1:1", "s2:1"))
    ]
    assert model.calls_to("compare") == []


def test_a_fact_with_an_unknown_end_or_one_end_is_dropped(make, model):
    model.script["relations"] = "1 | owns | 7 | Ann owns a ghost\n1 | is | 1 | Ann is Ann\n1 | owns | 2 | Ann owns Rex"
    assert [fact.sentence for fact in make("temporal-graph", *history("Ann owns Rex")).graph.facts] == ["Ann owns Rex"]


@pytest.mark.parametrize(("depth", "expected"), [(0, ["s1:1"]), (1, ["s1:1", "s2:1"]), (3, ["s1:1", "s2:1", "s3:1"])])
def test_a_fact_that_shares_no_word_appears_only_with_graph_search(make, depth, expected):
    lines = history("Bea owns Rex", "Rex visits Oda", "Oda leads Clinic", "Cy likes tea")
    assert sources(ask(make("temporal-graph", *lines, graph_depth=depth), "Bea")) == expected


def test_the_model_sees_the_four_messages_before(make, model):
    make("temporal-graph", *history(*(f"Ann owns thing{n}" for n in range(6))))
    assert model.calls_to("entities")[-1].texts("Earlier messages") == [f"Ann: Ann owns thing{n}" for n in range(1, 5)]


def test_linked_entities_form_communities_and_a_newcomer_joins_its_neighbours(make):
    method = make("temporal-graph", *history("Bea owns Rex", "Rex visits Oda", "Cy likes tea"))
    method.add(session("s4", "Ann: Di brews tea"))
    method.add(session("s5", "Ann: Ed trains Rex"))
    members = [[entity.name for entity in community.members] for community in method.graph.communities]
    assert members == [["Bea", "Rex", "Oda", "Ed"], ["Cy", "tea", "Di"]]


@pytest.mark.parametrize(
    ("rerank", "expected"), [("rrf", ["Rex", "Max"]), ("mentions", ["Tom", "Rex"]), ("mmr", ["Rex", "Tom"])]
)
def test_rerankers(make, embedder, rerank, expected):
    embedder.vectors = {"pets": at_cosine(1), "Rex": at_cosine(0.9), "Max": at_cosine(0.89), "Tom": at_cosine(0.8, 2)}
    lines = history("Ann owns Rex", "Ann owns Max", "Ann owns Tom", "Ann owns Tom")
    found = ask(make("temporal-graph", *lines, rerank=rerank, graph_depth=0), "pets", k=2)
    assert [memory.text.split()[-1] for memory in found] == expected
