import pytest

from pytest_memorybench.scoring.context import FORMATS, write_context
from tests.methods.scripted import ask, session, sources

RACE = session("s1", "Bob: Any news?", "Ann: Yes! I ran a race yesterday. It was hot.")


def test_raw_batches_never_cross_a_session(make):
    history = [session(name, *(f"Ann: line{n}" for n in range(turns))) for name, turns in (("a", 9), ("b", 3))]
    method = make("facts", *history, arm="raw", llm=None)
    assert [len(node.messages) for node in method.nodes] == [4, 4, 1, 3]
    assert "model_steps" not in method.counters


@pytest.mark.parametrize(
    ("arm", "date", "text", "rewritten", "unresolved"),
    [
        ("verbatim", "2023-05-07", "[event: 7 May 2023] Ann: I ran a race yesterday.", 0, 1),
        ("normalised", "2023-05-07", "[event: 7 May 2023] Ann: I ran a race on 7 May 2023.", 1, 0),
        ("normalised", "2023-05", "[event: May 2023] Ann: I ran a race in May 2023.", 1, 0),
        ("normalised", "NONE", "Ann: I ran a race yesterday.", 0, 1),
    ],
)
def test_the_normaliser_writes_the_event_date_and_counts_what_is_left(
    make, model, arm, date, text, rewritten, unresolved
):
    model.script["quote"] = f"1-2 | race | {date} | NONE | Ann is a runner. | I ran a race yesterday."
    method = make("facts", RACE, arm=arm)
    assert [(memory.text, memory.sources) for memory in ask(method, "runner")] == [(text, ("s1:2",))]
    assert (method.counters["dates_rewritten"], method.counters["dates_unresolved"]) == (rewritten, unresolved)


def test_words_that_nobody_said_give_way_to_the_cited_turn(make, model):
    model.script["quote"] = "2 | race | NONE | NONE | Ann runs. | I won a marathon."
    method = make("facts", RACE, arm="verbatim")
    assert ask(method, "race")[0].text == "Ann: Yes! I ran a race yesterday. It was hot."
    assert method.counters["misquotes"] == 1


@pytest.mark.parametrize("form", FORMATS)
def test_every_context_format_shows_the_event_date(make, model, form):
    model.script["paraphrase"] = "2 | race | 2023-05-07 | NONE | Ann runs. | Ann ran a race."
    assert "7 May 2023" in write_context(form, ask(make("facts", RACE), "race"), {})


@pytest.mark.parametrize(("expand", "expected"), [(True, ["s:1", "s:2"]), (False, ["s:1"])])
def test_expansion_goes_one_edge_and_no_further(make, model, expand, expected):
    model.script["paraphrase"] = (
        "1 | dog | NONE | NONE | pets | Ann has a greyhound.\n"
        "2 | vet | NONE | Dog, unknown | care | Oda treats him.\n"
        "3 | clinic | NONE | vet | place | It stands by the river."
    )
    method = make("facts", session("s", "Ann: a", "Ann: b", "Ann: c"), top_nodes=1, expand=expand)
    assert sources(ask(method, "greyhound")) == expected


def test_a_second_instance_sees_nothing_of_the_first(make, model):
    assert ask(make("facts", RACE), "race")
    assert ask(make("facts"), "race") == []
