"""Under replay the gate is exact, where a fresh process has shown the system to be deterministic."""

import json

import pytest

# The model's reply names every box of a session. Results are ordered by `order`, and lose what `miss` names.
SYSTEM = """
import time
from pytest_memorybench import Memory
from systems import ask

class Notes:
    def __init__(self, namespace, miss=(), reword="", order="stable", skip=""):
        self.skip = skip
        self.turns, self.miss, self.reword, self.order = [], miss, reword, order

    def add(self, session):
        text = " ".join(turn.text for turn in session.turns)
        if self.skip and self.skip in text:
            return
        ask(text + (" Be brief." if self.reword and self.reword in text else ""))
        self.turns += session.turns

    def search(self, query, k):
        box, room = query.text.strip("?").split()[3::2]
        found = [turn for turn in self.turns if box in turn.text.split() and f"{room}/{box}" not in self.miss]
        others = [turn for turn in self.turns if box not in turn.text.split()]
        turns = found + others[:5] if self.order == "stable" else sorted(self.turns, key=lambda turn: hash(turn.text))
        if self.order == "clock":
            # The evidence sinks by a rank with every year that passes.
            place = time.gmtime().tm_year % 5
            turns = others[:place] + found + others[place:]
        return [Memory(turn.text, (turn.id,)) for turn in turns]
"""
THREE = ["room0/box0", "room0/box4", "room0/box8"]


@pytest.fixture(autouse=True)
def _notes(system):
    system.write("notes.py", SYSTEM)


def said(run):
    return " ".join(str(run).split())


def test_a_small_drop_fails_where_the_replies_are_the_baseline_s_and_not_where_they_are_new(run, model):
    written = run("notes.py:Notes", update_snapshots=True)
    assert "A replay gave the same scores" in said(written)
    calls = len(model.requests)

    assert run("notes.py:Notes", record="none").verdict == "pass"
    assert run("notes.py:Notes", {"miss": THREE}, record="none").verdict == "regression"
    assert len(model.requests) == calls == 6
    # One history is a new draw. The fall counts as certain only if it is in the other.
    assert run("notes.py:Notes", {"miss": THREE, "reword": "room1"}).verdict == "regression"
    assert run("notes.py:Notes", {"miss": THREE, "reword": "room0"}).verdict == "inconclusive"
    # The same requests, recorded anew, get other replies.
    assert run("notes.py:Notes", {"miss": THREE}, record="all").verdict == "inconclusive"
    assert run("notes.py:Notes", {"miss": THREE}, record="none").verdict == "inconclusive"


def test_a_part_of_the_baseline_s_replies_is_no_new_draw(run):
    run("notes.py:Notes", update_snapshots=True)

    # Each history skips its first session, and so two questions.
    skipping = run("notes.py:Notes", {"skip": "box0"}, record="none")

    assert (skipping.verdict, skipping.score("recall@10").value) == ("regression", pytest.approx(8 / 12))
    run("notes.py:Notes", record="all")
    assert run("notes.py:Notes", {"skip": "box0"}, record="none").verdict == "inconclusive"


def test_a_ranking_by_the_real_clock_is_never_gated_exactly(run, system):
    assert "scored otherwise" in said(run("notes.py:Notes", {"order": "clock"}, update_snapshots=True))
    assert "replies" not in json.loads(*system.baselines().values())


def test_gains_in_the_other_histories_make_up_for_a_fall(run):
    run("notes.py:Notes", {"miss": [name.replace("room0", "room1") for name in THREE]}, update_snapshots=True)

    traded = run("notes.py:Notes", {"miss": THREE, "reword": "room1"}, gate="recall@10")

    assert not traded.failed, traded


@pytest.mark.parametrize(("order", "exact"), [("stable", True), ("hashed", False), ("clock", False)])
def test_pytest_replays_with_another_hash_seed_and_runs_no_other_test_again(system, order, exact):
    system.write("test_other.py", "def test_other():\n    open('ran', 'a').write('x')")
    arguments = ("--provider=notes.py:Notes", f"--mb-option=order={order}", "--mb-recordings=recordings")

    done = system.pytest(*arguments, "--update-snapshots", "-k", "h0 or other")

    (baseline,) = system.baselines().values()
    assert (done.code, list(json.loads(baseline).get("replies", ()))) == (0, ["h0"] * exact), done
    assert done.says("scored otherwise") != exact and (system.root / "ran").read_text() == "x"


def test_a_class_that_no_other_process_can_import_is_not_held_exact(run):
    from tests.recordings.systems import Extractor

    assert "cannot import this provider" in said(run(lambda namespace: Extractor(namespace), update_snapshots=True))
