import pytest

from pytest_memorybench import Session, Turn
from pytest_memorybench.core.question import History, Question
from pytest_memorybench.scoring import contamination
from pytest_memorybench.scoring.contamination import Leak, Returned, find_leaks

SHARED = "The ferry to the northern islands leaves twice a day in summer."
OWN = [
    f"Good morning. {SHARED} Bring a coat.",
    "My locker code is 4711.",
    "I have been learning to repair old mechanical watches in the evenings.",
    "Thanks so much for your help today!",
    "**Keep a routine**: Start each day with a short walk.",
]
OTHER = [
    SHARED,
    "My locker code is 9350.",
    "I have been learning to fix old mechanical watches in the evenings.",
    "Thank you so much for your help today!",
    "Hello again. Our neighbour keeps eleven beehives behind the orchard wall, and sells honey at the harbour market.",
    f"{OWN[2]} {SHARED}",
    "我姐姐上个月在杭州开了一家卖旧书的小店。",
    "Which instrument did my grandmother teach at the village school?",
    "**Keep a routine**: Begin each day with a short walk.",
    "My locker is the one next to Ingrid.",
]


def history(name, texts, speaker="User"):
    turns = tuple(Turn(f"t{number}", speaker, "user", text) for number, text in enumerate(texts))
    return History(name, (Session("s", None, turns),), (Question(f"{name}-q", name, "c", OTHER[7]),))


HISTORIES = {"own": history("own", OWN), "other": history("other", OTHER), "empty": history("empty", [])}


def leaks(*texts):
    return find_leaks([Returned("own", "q", text) for text in texts], HISTORIES.__getitem__, list(HISTORIES))


@pytest.mark.parametrize(
    ("text", "turn"),
    [
        (OTHER[1], "t1"),
        (f"User: {OTHER[4]}", "t4"),
        ("[8 May] our neighbour keeps eleven beehives behind the orchard wall and sells honey at", "t4"),
        (f"{OWN[1]}\n{OTHER[4]}\n{OWN[3]}", "t4"),
        (OTHER[6], "t6"),
        (OTHER[9], "t9"),
    ],
)
def test_a_distinctive_passage_of_another_history_is_a_leak(text, turn):
    assert leaks(OWN[0], text) == [Leak("own", "q", "other", turn)]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(SHARED, id="a whole turn there, and inside a turn here"),
        pytest.param(OTHER[2], id="a paraphrase that another history happens to hold"),
        pytest.param(OTHER[8], id="a synonym with a capital, which is no name"),
        pytest.param(OTHER[3], id="a courtesy"),
        pytest.param(OTHER[5], id="two of its own sentences, joined as there"),
        pytest.param(OTHER[7], id="its own question"),
        pytest.param("Hello again.", id="too short"),
        pytest.param("A sentence that nobody in any of these histories has ever said.", id="invented"),
        pytest.param("", id="blank"),
    ],
)
def test_what_its_own_history_explains_is_none(text):
    assert leaks(text) == []


def test_a_leak_is_found_in_any_batch(monkeypatch):
    monkeypatch.setattr(contamination, "_BATCH_CHARS", 100)
    invented = [f"Note number {number} says nothing that any history holds." for number in range(5)]

    for place in (0, 3, 5):
        assert leaks(*invented[:place], OTHER[4], *invented[place:]) == [Leak("own", "q", "other", "t4")]
