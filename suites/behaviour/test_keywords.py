"""Is an exact identifier or a rare name found among many that look like it? Search by meaning alone confuses them."""

import itertools

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="keywords")


def search_among_lookalikes(memory, word, fact, lookalike):
    """Say the fact amid 23 texts whose word has its last four characters in another order, and search for the word."""
    words = [word[:-4] + "".join(ending) for ending in itertools.permutations(word[-4:])]
    others = [lookalike.format(other) for other in words if other != word]
    # In the middle, so that neither the oldest nor the newest wins a tie.
    memory.say(*others[:12])
    memory.say(fact.format(word))
    memory.say(*others[12:])
    return memory.recall(word, k=3)


def test_an_order_number(agent_memory):
    fact = "The copper kettle that I bought for my aunt's birthday arrived with a dent, and it was order {}."
    assert search_among_lookalikes(agent_memory, "70418253", fact, "I placed order {}.").has("70418253")


def test_an_error_code(agent_memory):
    fact = "Whenever the dishwasher starts to drain after a long hot wash, it beeps and shows error {}."
    assert search_among_lookalikes(agent_memory, "E804172", fact, "I saw error {}.").has("E804172")


def test_a_commit_hash(agent_memory):
    fact = "Our customers could not pay by card for a whole weekend, and we traced that to commit {}."
    assert search_among_lookalikes(agent_memory, "9fc2e71b4a", fact, "I pushed commit {}.").has("9fc2e71b4a")


def test_a_booking_reference(agent_memory):
    fact = "We take the night ferry with both children and the dog, in a cabin with a window, under booking {}."
    assert search_among_lookalikes(agent_memory, "QXT7K4M", fact, "I made booking {}.").has("QXT7K4M")


def test_a_serial_number(agent_memory):
    fact = "The police asked about the camera that was stolen from my car at the beach, whose serial is {}."
    assert search_among_lookalikes(agent_memory, "SN55092817", fact, "I registered serial {}.").has("SN55092817")


def test_a_name_with_underscores(agent_memory):
    fact = "The monthly sales report is wrong because the finance team still reads the old table {}."
    assert search_among_lookalikes(agent_memory, "tmp_eu_3916", fact, "I made table {}.").has("tmp_eu_3916")


def test_a_ticket_with_a_hyphen(agent_memory):
    fact = "The heating in the meeting room upstairs has been broken since winter, and its ticket is OPS-{}."
    assert search_among_lookalikes(agent_memory, "26481", fact, "I closed ticket OPS-{}.").has("26481")


def test_a_rare_surname(agent_memory):
    fact = "The plumber who mended our boiler on a Sunday, and would take no money for it, is called {}."
    assert search_among_lookalikes(agent_memory, "Dzhaparov", fact, "I met {}.").has("Dzhaparov")


def test_a_rare_place(agent_memory):
    fact = "My grandmother kept bees and grew plums behind the school in a village called {}."
    assert search_among_lookalikes(agent_memory, "Szklarnik", fact, "I visited {}.").has("Szklarnik")


def test_a_made_up_product(agent_memory):
    fact = "The only paint that did not peel off the garden fence after two wet winters was {}."
    assert search_among_lookalikes(agent_memory, "Quorvexal", fact, "I tried {}.").has("Quorvexal")
