"""Cutting a history down, and the test that is written of it."""

import ast
from datetime import datetime, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.core.question import History, Question
from pytest_memorybench.diagnosis.bisecting.candidate import Claim, candidate_of, source_of, telling_claim
from pytest_memorybench.diagnosis.bisecting.shrinker import Lost, Shrinker
from pytest_memorybench.scenarios.recalled import Recalled

TEXTS = {(3, 2): "My kite is teal.", (14, 1): "A kite needs wind, and more than a little of it."}
SESSIONS = tuple(
    Session(
        f"d{day}",
        datetime(2024, 1, 1) + timedelta(day),
        tuple(Turn(f"d{day}:{n}", ("Ana", "Bo")[n % 2], "user", TEXTS.get((day, n), f"Chat {n}.")) for n in range(8)),
    )
    for day in range(20)
)
QUESTION = Question("h-q1", "h", "fact", "kite", "teal", evidence=("d3:2",))


def sound(memories):
    return [memory for memory in memories if "kite" in memory.text]


class Fake:
    """Stands for `agent_memory`, with a function from all that was said to what comes back."""

    def __init__(self, search):
        self.search, self.memories, self.sessions = search, [], 0

    def say(self, *texts, on=None, speaker="User", role="user"):
        self.sessions += 1
        turns = [Turn(f"s{self.sessions}:{n}", speaker, role, text) for n, text in enumerate(texts, 1)]
        self.memories += [Memory(turn.text, (turn.id,), on and datetime.fromisoformat(on)) for turn in turns]
        return turns

    def distract(self, sessions):
        for _ in range(sessions):
            self.say(*["Filler."] * 4)

    def recall(self, text, k, on=None):
        return Recalled(text, self.search(self.memories))

    def play(self, candidate):
        self.distract(candidate.before)
        for say in candidate.says:
            self.say(*(turn.text for turn in say.turns), on=say.on)
        self.distract(candidate.after)
        return self.search(self.memories)


def shrink(good, bad, fell="recall@10", most=2000):
    calls = []

    def play(candidate):
        calls.append(2 * candidate.calls)
        return Fake(good).play(candidate), Fake(bad).play(candidate)

    shrunk = Shrinker(play, 30, most, 1).shrink([Lost(History("h", SESSIONS, (QUESTION,)), QUESTION, [fell])])
    assert sum(calls) <= most
    return shrunk


def reworded(memories):
    return [Memory("Something on toys", memory.sources) for memory in sound(memories)]


@pytest.mark.parametrize(
    ("good", "bad", "fell", "turns", "asserted"),
    [
        (sound, lambda said: [], "recall@10", 1, 'has("teal")'),
        (sound, lambda said: sound(said)[::-1], "mrr", 2, 'rank("teal") == 1'),
        (sound, lambda said: sound(said[-50:]), "recall@10", 1, "distract(sessions=13)"),
        (sound, lambda said: [m for m in sound(said) if m.sources[0].endswith(":1")], "recall@10", 2, 'has("teal")'),
        (sound, lambda said: [Memory(m.text[3:]) for m in sound(said)], "text_intact", 1, "has(evidence)"),
        (sound, lambda said: [Memory(m.text, m.sources) for m in sound(said)], "date_intact", 1, '"2024-01-04"'),
        (sound, lambda said: sound(said) * 2, "context_chars", 1, "<= 24"),
        (reworded, lambda said: [], "recall@10", 1, "evidence.id in memory.sources"),
    ],
    ids=["dropped", "outranked", "evicted", "first of a session", "cut", "undated", "doubled", "paraphrased"],
)
def test_the_written_test_is_short_and_tells_the_commits_apart(good, bad, fell, turns, asserted):
    shrunk = shrink(good, bad, fell)
    source, names = source_of(shrunk.candidate, shrunk.claim, QUESTION.id, ["A header"]), {}
    assert len(shrunk.said) == turns
    assert asserted in source
    exec(source, names)
    names["test_h_q1"](Fake(good))
    with pytest.raises(AssertionError):
        names["test_h_q1"](Fake(bad))


def test_the_bound_on_calls_holds_and_equal_commits_give_no_test():
    assert shrink(sound, sound) is None
    assert shrink(sound, lambda said: sound(said)[::-1], most=40) is None
    assert len(shrink(sound, lambda said: sound(said)[::-1], most=200).said) > 2


@given(st.text(st.characters()))
@example('"""\'\\\n\r\0\ud800\u2028\u202e{x} \\')
@example("coding: rot13")
@example("it's \\")
def test_any_text_stays_text(text):
    turn = Turn("t", text, "user", text)
    candidate = candidate_of([(Session("s", None, (turn,)), turn)], Question(text, "h", "c", text), 10)
    (test,) = ast.parse(source_of(candidate, Claim("text", text), text, [text, text]).encode()).body
    say, recall, check = test.body
    assert say.value.args[0].value == recall.value.args[0].value == check.test.args[0].value == text


def test_a_rewording_provider_is_held_to_what_its_memories_say_and_not_to_their_wording():
    turn = Turn("t", "Ana", "user", "Yesterday I flew my teal kite above the harbour of Bergen.")
    question = Question("q", "h", "fact", "Where was she?", "Norway", evidence=("t",))
    candidate = candidate_of([(Session("s", None, (turn,)), turn)], question, 5)
    fact, reworded = "Ana flew a teal kite above Bergen harbour", "Above Bergen harbour, Ana flew her teal kite"
    invented = "Likes cheese pizza and watches Inception with John"

    def claim(fell, *bad):
        return telling_claim(candidate, question, [fell], [Memory(fact)], list(map(Memory, bad)))

    assert claim("recall@10") == Claim("text", fact)
    assert claim("recall@10", reworded) is None
    assert claim("unsupported", fact, invented) == Claim("never", invented)
    assert claim("unsupported", reworded) is None
