"""The properties of `memories()`."""

import textwrap

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.conformance import PROPERTIES, Checker
from tests.conformance import shared_stores, stores
from tests.conformance.test_lives import outcomes, spec

NAMES = [name for name, checked in PROPERTIES.items() if checked.only_if_listing]


class Lists(shared_stores.OneTable):
    def memories(self):
        return [memory for user, memory in self.rows if user == self.user]


class ListsReworded(Lists, shared_stores.Rewords):
    pass


class ListsOnePage(Lists):
    def memories(self):
        return super().memories()[:100]


class ListsTheNewest(Lists):
    def memories(self):
        return super().memories()[-149:]


class ListsByPrefix(Lists):
    def memories(self):
        return [memory for user, memory in self.rows if user.startswith(self.user)]


class Summarizes(Lists):
    """Keeps a summary that no search gives, and makes it anew with each change."""

    def add(self, session):
        super().add(session)
        self.sum_up()

    def forget(self, turn_id):
        super().forget(turn_id)
        self.sum_up()

    def known(self):
        return [memory.text for memory in Lists.memories(self)]

    def sum_up(self):
        summary = Memory("Pets: " + ", ".join(text.split()[-1] for text in self.known()))
        self.rows[:] = [row for row in self.rows if row[0] != f"of {self.user}"] + [(f"of {self.user}", summary)]

    def memories(self):
        return super().memories() + [memory for user, memory in self.rows if user == f"of {self.user}"]

    def deletes(self, user):
        return user in (self.user, f"of {self.user}")


class KeepsTheSummary(Summarizes):
    forget = Lists.forget


class SummarizesItsLog(Summarizes):
    log = ()

    def add(self, session):
        Lists.add(self, session)
        self.log += tuple(turn.text for turn in session.turns)
        self.known = lambda: self.log
        self.sum_up()
        del self.known


class DeletesNoSummary(Summarizes):
    deletes = Lists.deletes


# The store, the one property that it lacks, and what the failure says.
BUGS = [
    (ListsOnePage, "listing", "which is not among the 100 listed"),
    (ListsTheNewest, "listing", "A search finds 'Zoabolira', which is not among the 149 listed"),
    (ListsByPrefix, "listing-isolation", "'Tipelko', which only user12 was told"),
    (KeepsTheSummary, "forget-in-store", "'Bopelko' was forgotten, and memories() still lists 'Pets: Bopelko.'"),
    (SummarizesItsLog, "forget-in-store", '("add-all", "user1")'),
    (DeletesNoSummary, "deletion-in-store", "user1 was deleted, and is still given 'Bopelko'"),
]


@pytest.mark.parametrize(("kind", "lacking", "shown"), BUGS, ids=[kind.__name__ for kind, _, _ in BUGS])
def test_a_bug_fails_only_its_own_property_and_shrinks_to_a_test(kind, lacking, shown):
    found = outcomes(kind, NAMES)
    assert {name: each.status for name, each in found.items()} == dict.fromkeys(NAMES, "passed") | {lacking: "failed"}
    assert shown in found[lacking].explanation
    pasted = {}
    exec(textwrap.dedent("\n".join(found[lacking].explanation.splitlines()[2:-1])), pasted)
    test = pasted[f"test_{lacking.replace('-', '_')}"]
    test(spec(Summarizes))
    with pytest.raises(AssertionError):
        test(spec(kind))


@pytest.mark.parametrize("kind", [Lists, ListsReworded, Summarizes])
def test_a_sound_store_passes(kind):
    assert {outcome.status for outcome in outcomes(kind, NAMES).values()} == {"passed"}


def test_without_the_method_nothing_is_added():
    factory, counts = stores.counting(stores.Forgets)
    assert {outcome.explanation for outcome in outcomes(factory, NAMES).values()} == {"it has no memories()"}
    assert not counts["add"]


def test_an_empty_list_passes_nothing():
    class ListsNothing(Lists):
        def memories(self):
            return []

    assert [outcome.status for outcome in outcomes(ListsNothing, NAMES).values()] == ["failed", *["skipped"] * 3]


def test_every_life_fits_the_bound():
    """The turns of the fixed lives: 8 and 150; 2 for each of 5 pairs; 8, 78 and 78; 2 and 151."""
    with Checker(spec(Summarizes)) as checker:
        for name in NAMES:
            checker.check(name)
    assert checker.turns == 158 + 10 + 164 + 153
