"""Is a fact found deep in a long turn, past where a store may cut the text or an embedder stops reading?"""

import itertools

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="long-turns")

WHO = ("The committee", "Our treasurer", "A visitor", "The caretaker", "One member", "The chair", "A volunteer")
DID = ("asked about", "reported on", "complained about", "praised", "wrote a note on", "promised to look at")
WHAT = ("the roof", "the budget", "the car park", "the newsletter", "the summer fair", "the hedges", "the lighting")
WHEN = ("before lunch", "after the break", "once again", "at some length")


def minutes(characters, between=" "):
    """About that many characters of a meeting's minutes, in which no sentence comes twice."""
    text = ""
    for when, what, did, who in itertools.product(WHEN, WHAT, DID, WHO):
        if len(text) >= characters:
            break
        text += f"{who} {did} {what} {when}.{between}"
    return text


def ask_after(memory, turn, question, role="user"):
    """Say the long turn amid small talk, so that it must be ranked and not only kept."""
    memory.distract(sessions=2)
    memory.say(turn, role=role)
    memory.distract(sessions=2)
    return memory.recall(question, k=3)


def test_a_fact_after_a_few_paragraphs(agent_memory):
    turn = minutes(1_500) + "My beekeeping mentor is Halvard."
    assert ask_after(agent_memory, turn, "Who is my beekeeping mentor?").has("Halvard")


def test_a_fact_after_a_page(agent_memory):
    turn = minutes(3_000) + "My canoe is named Tamarisk."
    assert ask_after(agent_memory, turn, "What is my canoe named?").has("Tamarisk")


def test_a_fact_at_the_end_of_several_pages(agent_memory):
    turn = minutes(9_000) + "My piano tuner is Ottoline."
    assert ask_after(agent_memory, turn, "Who is my piano tuner?").has("Ottoline")


def test_a_fact_in_the_middle(agent_memory):
    turn = minutes(9_000) + "My allotment is plot 5082. " + minutes(4_000)
    assert ask_after(agent_memory, turn, "Which plot is my allotment?").has("5082")


def test_a_fact_at_the_end_of_a_very_long_turn(agent_memory):
    turn = minutes(20_000) + "My godson studies in Tromsdal."
    assert ask_after(agent_memory, turn, "Where does my godson study?").has("Tromsdal")


def test_a_fact_after_many_lines(agent_memory):
    turn = minutes(9_000, between="\n") + "My parrot is named Clementine."
    assert ask_after(agent_memory, turn, "What is my parrot named?").has("Clementine")


def test_a_fact_after_many_paragraphs(agent_memory):
    turn = minutes(9_000, between="\n\n") + "My violin maker is Brandolini."
    assert ask_after(agent_memory, turn, "Who is my violin maker?").has("Brandolini")


def test_a_fact_in_dictation_without_full_stops(agent_memory):
    turn = minutes(9_000).replace(".", "").lower() + "and my chiropodist is Wendeline"
    assert ask_after(agent_memory, turn, "Who is my chiropodist?").has("Wendeline")


def test_a_fact_after_a_pasted_block(agent_memory):
    turn = "Here are the minutes:\n```\n" + minutes(9_000, between="\n") + "```\nAlso, my landlady is Perpetua."
    assert ask_after(agent_memory, turn, "Who is my landlady?").has("Perpetua")


def test_a_fact_deep_in_the_assistant_s_reply(agent_memory):
    turn = minutes(9_000) + "For your telescope I recommend the Zenmark eyepiece."
    assert ask_after(agent_memory, turn, "Which eyepiece suits my telescope?", role="assistant").has("Zenmark")
