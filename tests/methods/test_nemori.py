from datetime import datetime

import pytest

from tests.methods.scripted import ask, at_cosine, session

pytestmark = pytest.mark.usefixtures("model")


def chat(name, count, day=0):
    return session(name, *(f"Ann: message{n}" for n in range(count)), day=day)


def episodes(method):
    return [[message.turn.id for message in episode.messages] for episode in method.episodes]


def test_nineteen_messages_cause_no_call_and_a_flush_stores_them(make, model):
    method = make("nemori", chat("s1", 19), ready=False)
    assert model.calls == []
    method.ready()
    method.ready()
    assert episodes(method) == [[f"s1:{n}" for n in range(1, 20)]]
    assert model.calls_to("partition") == []


def test_no_message_is_lost_or_doubled_by_a_bad_grouping(make, model):
    model.script["partition"] = "2, 5 | tea\n3, 5, 99 | boats"
    method = make("nemori", chat("s", 6), buffer_messages=6)
    assert episodes(method) == [["s:1", "s:2", "s:5", "s:6"], ["s:3", "s:4"]]


def test_without_a_partition_the_buffer_is_cut_at_pauses(make, model):
    model.too_long = {"partition"}
    method = make("nemori", chat("a", 3), chat("b", 1, day=1), buffer_messages=4, max_episode_messages=2)
    assert episodes(method) == [["a:1", "a:2"], ["a:3"], ["b:1"]]


@pytest.fixture
def tea(model, embedder):
    embedder.vectors = {"tea": at_cosine(1)}
    model.script |= {"narrate": "Title: On tea\nTime: 2023-05-07\nStory: NARRATIVE", "distil": "1 | Ann drinks tea."}
    return session("s1", "Ann: RAW one"), session("s2", "Ann: RAW two", day=5)


def test_the_prediction_sees_neither_narrative_nor_raw_text(make, model, tea):
    model.script["predict"] = "GUESS"
    make("nemori", *tea, buffer_messages=1)
    (prediction,) = model.calls_to("predict")
    assert prediction.prompt == 'Title:\n"On tea"\n\nKnown:\n1. "Ann drinks tea."'
    (calibration,) = model.calls_to("calibrate")
    assert (calibration.texts("Guess"), calibration.texts("Messages")) == (["GUESS"], ["Ann: RAW two"])


def test_what_the_guess_got_right_adds_no_statement(make, model, tea):
    model.script["predict"] = lambda call: call.texts("Known")[0]
    model.script["calibrate"] = lambda call: "NONE" if "drinks tea" in call.section("Guess") else "1 | Ann sips tea."
    method = make("nemori", *tea, buffer_messages=1)
    assert [(fact.text, fact.sources) for fact in method.statements] == [("Ann drinks tea.", ("s1:1",))]


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("NEW", [("Ann drinks tea.", ("s1:1",)), ("Ann quit tea.", ("s2:1",))]),
        ("CONFLICT | 1", [("Ann quit tea.", ("s2:1",))]),
        ("MERGE | 1 | Ann drank tea, then quit", [("Ann drank tea, then quit", ("s1:1", "s2:1"))]),
    ],
)
def test_a_statement_is_new_or_replaces_or_merges(make, model, tea, verdict, expected):
    model.script |= {"calibrate": "1 | Ann quit tea.", "consolidate": verdict}
    assert [(fact.text, fact.sources) for fact in make("nemori", *tea, buffer_messages=1).statements] == expected


def test_two_buffers_that_tell_of_one_event_are_merged(make, model):
    model.script |= {"same-event": "1", "merge": "Title: Whole\nTime: 2023-05\nStory: All of it."}
    method = make("nemori", chat("s", 4), chat("later", 2, day=1 / 12), buffer_messages=2)
    assert episodes(method) == [["s:1", "s:2", "s:3", "s:4"], ["later:1", "later:2"]]
    merged = next(iter(method.episodes))
    assert (merged.text, merged.time) == ("Whole\nAll of it.", datetime(2023, 5, 1))


def test_only_the_best_two_episodes_carry_their_messages(make, model):
    model.script |= {"narrate": "Title: Talk\nTime: NONE\nStory: They talked.", "distil": "NONE"}
    method = make("nemori", chat("s", 3), buffer_messages=1)
    assert ["Ann: message" in memory.text for memory in ask(method, "talk")] == [True, True, False]
