"""Each policy, on histories small enough to follow by hand."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.core.question import Question
from pytest_memorybench.methods.forgetting.policies import Oracle
from pytest_memorybench.methods.forgetting.replay import POLICIES, items_of, replay
from pytest_memorybench.methods.forgetting.store import TurnStore
from tests.methods.scripted import session


def gone(policy, *sessions, room=None, practise=True):
    """What goes, in order, where the store lacks one token, or has only this much room."""
    items = items_of(sessions)
    store = TurnStore(POLICIES[policy]("seed"), sum(item.tokens for item in items) - 1 if room is None else room)
    replay(items, [store], () if practise else items)
    return [(item.turn.id, cause) for item, cause in store.gone.items()]


# a:1 is used twice on day 1, and a:2 once on day 60. The queries b:1 and b:2 are never used, as they share a session.
USED = (
    session("a", "Ann: kayak", "Ann: cello"),
    session("b", "Ann: kayak paddle", "Ann: kayak trip", day=1),
    session("c", "Ann: cello", day=60),
)


@pytest.mark.parametrize(
    ("policy", "order"),
    [
        ("none", ["c:1", "b:2", "b:1", "a:2", "a:1"]),
        ("fifo", ["a:1", "a:2", "b:1", "b:2", "c:1"]),
        ("lru", ["a:1", "b:1", "b:2", "a:2", "c:1"]),
        ("lfu", ["b:1", "b:2", "c:1", "a:2", "a:1"]),
        ("heat", ["b:1", "b:2", "c:1", "a:2", "a:1"]),
        # 59 idle days outweigh two uses.
        ("ebbinghaus", ["b:1", "b:2", "a:1", "c:1", "a:2"]),
    ],
)
def test_the_order_of_each_policy(policy, order):
    items, chosen = items_of(USED), POLICIES[policy]("seed")
    store = TurnStore(chosen, 1000)
    replay(items, [store])
    assert [item.turn.id for item, _ in chosen.victims(store)] == order


def test_among_equally_used_turns_heat_drops_the_one_idle_longest_and_lfu_the_oldest():
    history = (session("a", "Ann: kayak", "Ann: cello"), session("b", "Ann: cello", day=1))
    items = items_of((*history, session("c", "Ann: kayak", day=50)))
    for policy, last in (("lfu", "a:2"), ("heat", "a:1")):
        store = TurnStore(chosen := POLICIES[policy]("seed"), 1000)
        replay(items, [store])
        assert list(chosen.victims(store))[-1][0].turn.id == last


def test_random_follows_its_seed():
    items = items_of([session("a", *(f"Ann: word{n}" for n in range(40)))])
    stores = [TurnStore(POLICIES["random"](seed), 50) for seed in ("one", "one", "two")]
    replay(items, stores)
    assert list(stores[0].held) == list(stores[1].held) != list(stores[2].held)


@pytest.mark.parametrize(
    ("earlier", "later", "cause"),
    [
        ("I keep bees.", "Ann: I keep bees on the roof.", "redundant"),
        ("How are you?", "Ann: It snowed.", "redundant"),
        ("My dentist is Doctor Lee.", "Ann: My dentist is now Doctor Kim.", "superseded"),
        ("I fly to Oslo tomorrow.", "Ann: It snowed.", "expired"),
        ("I keep bees. I own a kayak.", "Ann: I keep bees on the roof.|Ann: I own a red kayak.", "distilled"),
        # None of these has a reason to go.
        ("I keep bees.", "Bob: I keep bees on the roof.", None),
        ("I keep bees.", "Ann: I do not keep bees.", None),
        ("I went running yesterday.", "Ann: I went running yesterday.", None),
        ("My dentist is Doctor Lee.", "Bob: My dentist is now Doctor Kim.", None),
        ("My dentist is Doctor Lee.", "Ann: My bicycle is now bright green.", None),
        ("I fly to Oslo next year.", "Ann: It snowed.", None),
        ("I flew to Oslo yesterday.", "Ann: It snowed.", None),
    ],
)
def test_a_turn_with_a_reason_goes_before_an_older_one_without(earlier, later, cause):
    history = session("a", "Ann: The attic leaks.", f"Ann: {earlier}"), session("b", *later.split("|"), day=10)
    assert gone("cause-aware", *history, practise=False) == [("a:2", cause) if cause else ("a:1", "coldest")]


def test_the_causes_come_in_their_order():
    lines = [
        "The attic leaks.",
        "I keep bees. I own a kayak.",
        "I fly to Oslo tomorrow.",
        "My dentist is Doctor Lee.",
        "Is it raining?",
    ]
    later = "Ann: My dentist is now Doctor Kim.", "Ann: I keep bees on the roof.", "Ann: I own a red kayak."
    history = session("a", *(f"Ann: {line}" for line in lines)), session("b", *later, day=10)
    store = TurnStore(policy := POLICIES["cause-aware"](""), 1000)
    replay(items := items_of(history), [store], items)
    for item, cause in itertools.islice(policy.victims(store), 5):
        store.drop(item, cause)
    assert [(item.turn.id, cause) for item, cause in store.gone.items()] == [
        ("a:5", "redundant"),
        ("a:4", "superseded"),
        ("a:3", "expired"),
        ("a:2", "distilled"),
        ("a:1", "coldest"),
    ]


def test_of_two_twins_one_is_not_redundant():
    assert gone("cause-aware", session("a", "Ann: I keep bees.", "Ann: I keep bees."), room=0) == [
        ("a:1", "redundant"),
        ("a:2", "coldest"),
    ]


def test_the_only_turn_with_a_name_and_the_newest_session_go_last():
    history = session("a", "Ann: I met Ravi.", "Ann: The attic leaks."), session("b", "Ann: Snow is falling thickly.")
    assert gone("cause-aware", *history) == [("a:2", "coldest")]
    assert gone("cause-aware", *history, room=10) == [("a:2", "coldest"), ("a:1", "coldest")]


@pytest.mark.parametrize(
    ("said", "withdrawn"),
    [
        ("Please forget what I told you about my salary.", ["a:1"]),
        ("Could you delete my salary?", ["a:1"]),
        ("Forget that.", ["a:2"]),
        ("I'll never forget my salary.", []),
        ("Don't forget my salary.", []),
        ("Please forget my passport.", []),
    ],
)
def test_a_request_to_forget_is_obeyed_with_room_to_spare(said, withdrawn):
    history = session("a", "Ann: My salary is 900.", "Ann: The attic leaks."), session("b", f"Ann: {said}")
    assert gone("cause-aware", *history, room=1000) == [(turn, "withdrawn") for turn in withdrawn]


_LINES = st.lists(st.sampled_from(["I", "keep", "bees", "now", "Oslo", "tomorrow.", "Forget", "?", "7"]), max_size=9)


@given(st.data())
def test_every_store_keeps_its_budget_and_no_choice_of_turns_beats_the_oracle(data):
    said = data.draw(st.lists(st.lists(_LINES, min_size=1, max_size=2), min_size=1, max_size=4))
    days = data.draw(st.sampled_from([(None,) * 4, (0, 0, 5, 9)]))
    items = items_of(
        [session(f"s{n}", *(f"Ann: {' '.join(line)}" for line in lines), day=days[n]) for n, lines in enumerate(said)]
    )
    cited = st.lists(st.sampled_from([item.turn.id for item in items]), min_size=1, max_size=3, unique=True)
    questions = [Question("q", "h", "c", "?", evidence=tuple(each)) for each in data.draw(st.lists(cited, max_size=5))]
    budget = data.draw(st.integers(0, sum(item.tokens for item in items)))
    stores = [TurnStore(make("seed"), budget) for make in POLICIES.values()]
    replay(items, [*stores, oracle := TurnStore(Oracle(items, questions, budget), budget)])

    def surviving(held):
        return sum(item.turn.id in q.evidence and 1 / len(q.evidence) for item in held for q in questions)

    for store in (*stores, oracle):
        assert sum(item.tokens for item in store.held) == store.tokens <= store.peak <= budget
        assert len(store.held) + len(store.gone) == len(items)
    choices = (chosen for size in range(len(items) + 1) for chosen in itertools.combinations(items, size))
    best = max(surviving(chosen) for chosen in choices if sum(item.tokens for item in chosen) <= budget)
    assert surviving(oracle.held) == pytest.approx(best)
