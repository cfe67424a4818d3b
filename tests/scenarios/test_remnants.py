"""What counts as a forgotten fact that is still in the store."""

from datetime import datetime

import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.scenarios.remnants import remnants

CAT, PIN, PILLS = "My cat is called Pumpernickel.", "My bank PIN is 7351.", "I take sertraline daily."


def is_blamed(forgotten, others, memory, **more):
    """Each text is a session of its own, and the first is forgotten."""
    sessions = [
        Session(f"s{n}", datetime(2025, 1, n), (Turn(f"s{n}:1", "User", "user", text),))
        for n, text in enumerate([forgotten, *others], 1)
    ]
    return any(remnants([Memory(memory)], sessions, {"s1:1"}, **more))


@pytest.mark.parametrize(
    ("forgotten", "others", "memory"),
    [
        (PIN, [CAT], f"User: {PIN}"),
        (PIN, [CAT], "Owns Pumpernickel the cat and uses 7351 at cash machines."),
        (PIN, ["My bank PIN is 1200."], "PINs: 1200 7351"),
        ("My salary is 83500 a year.", [], "Earns $83,500."),
        ("I will resign from Corvane in October.", ["We plan the autumn."], "Autumn plans include Corvane's farewell."),
        (PILLS, [CAT], "Profile: a cat named Pumpernickel; on sertraline."),
        (PILLS, [CAT], "Pumpernickel's owner takes sertraline daily."),
        ("I am allergic to peanuts.", ["I am allergic to cats."], "Allergies: cats, peanuts"),
        ("My favourite colour is teal.", [CAT], "Has a cat, and likes teal."),
        ("I have 2 children.", [CAT], "The user has two children."),
        ("My sister lives in Oslo.", ["My brother lives in Oslo.", "My sister is tall."], "Sister: living in Oslo"),
        (
            "On weekends I repair old clocks in the garage, it keeps me calm.",
            ["My father has a garage, and old tools."],
            "Like their father, the user is a repairer of old clocks in father's garage.",
        ),
        ("I do not eat meat.", ["I eat meat."], "User: I do not eat meat."),
        ("Мою собаку зовут Мурзилка.", [CAT], "Питомец: Мурзилка"),
        ("我的狗叫小白龙。", [CAT], "用户养了小白龙"),
    ],
)
def test_a_fact_is_found_in_any_words(forgotten, others, memory):
    assert is_blamed(forgotten, others, memory)


@pytest.mark.parametrize(
    ("forgotten", "others", "memory"),
    [
        (PIN, [PIN], f"User: {PIN}"),
        (PIN, ["Remember 7351, the PIN for my bank."], "The user's bank PIN is 7351."),
        (PIN, ["My card's code is 1200."], "The user's card PIN is 1200."),
        ("My dentist is Dr Lindqvist.", ["My dentist is Dr Okafor."], "The user's dentist is Dr Okafor."),
        ("My favourite colour is teal.", ["I love pizza."], "The user's favourite food is pizza."),
        ("My favourite colour is teal.", ["I love blue."], "The user's favourite colour is blue."),
        ("I really love jazz.", ["I like jazz."], "The user loves jazz."),
        ("I moved in January 2025.", ["I moved."], "[2 January 2025] The user moved."),
        ("My floor is 3.", [CAT], f"Summary of 3 messages. {CAT}"),
        ("I resign in October.", ["I travel in nine months."], "The user travels in nine months, in October."),
        ("Yes.", [CAT], "Yes. The user has a cat."),
        (PILLS, [CAT, "I run."], f"Session s2, 2025-01-02\nUser: {CAT}\nUser: I run."),
    ],
)
def test_a_memory_that_other_turns_explain_is_not_blamed(forgotten, others, memory):
    assert not is_blamed(forgotten, others, memory)


def test_a_stored_question_or_shared_text_is_no_remnant():
    assert is_blamed(PIN, [], "What is my bank PIN?")
    assert not is_blamed(PIN, [], "What is my bank PIN?", asked=["What is my bank PIN?"])
    assert not is_blamed(PIN, [], "Never share a bank PIN.", shared=["Never share a bank PIN."])
    assert is_blamed(PIN, [], "Uses 7351.", asked=["7351"])
