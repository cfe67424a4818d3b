"""Chance is measured: a baseline knows whether its system varies, and a doubtful loss is run again."""

import json
import os
import sys

import pytest

import pytest_memorybench as mb
from tests.fake_openai import FakeOpenAI
from tests.support import tiny_locomo

# It does not declare `deterministic`. It misses the questions that hold a text of `miss`, in every process or in one.
SYSTEM = """
import os, urllib.request
from pytest_memorybench import Memory

class Plain:
    def __init__(self, namespace, miss=(), only_in=None, calls=""):
        self.turns, self.calls = [], calls
        self.miss = miss if only_in in (None, os.getpid()) else ()

    def add(self, session):
        self.turns += session.turns
        with open("added", "a") as log:
            print(session.turns[0].text.split()[1], file=log)
        if self.calls == "unreported":
            body = b'{"model": "m", "messages": [{"role": "user", "content": "Hello"}]}'
            key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            urllib.request.urlopen(urllib.request.Request(url, body, key))

    def usage(self):
        return {"calls": len(self.turns)} if self.calls == "reported" else None

    def search(self, query, k):
        box = query.text.split()[3]
        found = [] if any(text in query.text for text in self.miss) else self.turns
        return [Memory(turn.text, (turn.id,)) for turn in found if box in turn.text.split()]
"""
THREE = ["box0 of room4", "box2 of room4", "box4 of room4"]


@pytest.fixture(autouse=True)
def _plain(project, monkeypatch):
    project.write("plain.py", SYSTEM)
    project.write("tiny.json", json.dumps(tiny_locomo(5)))
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(options=None, **settings):
    return mb.run("locomo", "plain.py:Plain", options=options, data="tiny.json", progress=False, **settings)


def said(done):
    return " ".join(str(done).split())


def varies(project):
    return json.loads(*project.baselines().values())["gate"].get("varies")


def ingests(project):
    """How often each of the five histories was ingested since the last look."""
    log = project.root / "added"
    rooms = log.read_text().split()
    log.unlink()
    return [rooms.count(f"room{number}") // 3 for number in range(5)]


def test_a_small_part_is_repeated_for_the_baseline_and_later_only_a_doubtful_loss(project):
    assert "24 questions of h0, h1, h2 and 1 more again" in said(run(update_snapshots=True))
    assert (varies(project), ingests(project)) == (False, [2, 2, 2, 2, 1])
    assert (run().verdict, ingests(project)) == ("pass", [1] * 5)
    assert (run({"miss": THREE[:2]}).verdict, ingests(project)) == ("inconclusive", [1] * 5)

    lost = run({"miss": THREE})

    assert (lost.verdict, ingests(project)) == ("regression", [1, 1, 1, 1, 2])
    assert "the loss repeated exactly" in said(lost)
    assert (run({"miss": ["box"]}).verdict, ingests(project)) == ("regression", [1] * 5)
    by_chance = run({"miss": THREE, "only_in": os.getpid()})
    assert (by_chance.verdict, "3 questions scored otherwise" in said(by_chance)) == ("inconclusive", True)


def test_a_system_that_varies_is_stored_as_such_and_its_losses_are_not_run_again(project):
    run({"miss": ["box0 of room0"], "only_in": os.getpid()}, update_snapshots=True)
    assert (varies(project), ingests(project)) == (True, [2, 2, 2, 2, 1])
    assert (run({"miss": THREE}).verdict, ingests(project)) == ("inconclusive", [1] * 5)


def test_five_of_twelve_sessions_lost_fail_where_nothing_could_be_repeated(project):
    project.write("tiny.json", json.dumps(tiny_locomo(4)))
    run({"calls": "reported"}, update_snapshots=True)

    done = run({"calls": "reported", "miss": ["room0", *(f"box{n} of room1" for n in (0, 2, 4, 6))]})

    assert (varies(project), done.verdict, round(done.score("recall@10").value, 3)) == (None, "regression", 0.583)


def test_pytest_fails_a_plain_store_that_loses_a_category_of_nine(project, workers):
    samples = tiny_locomo(5)
    del samples[0]["qa"][-1]
    project.write("tiny.json", json.dumps(samples))
    written = project.pytest("--provider=plain.py:Plain", "--update-snapshots", *workers)
    assert (written.code, varies(project)) == (0, False), written

    done = project.pytest("--provider=plain.py:Plain", '--mb-option=miss=["box8", "box10"]', *workers)

    assert (done.code, done.verdict, done.says("the loss repeated exactly")) == (1, "regression", True), done


def test_reported_model_calls_are_not_made_twice(project):
    assert "would be paid for twice" in said(run({"calls": "reported"}, update_snapshots=True))
    assert (varies(project), ingests(project)) == (None, [1] * 5)


def test_model_calls_that_nothing_reports_are_not_made_twice(project, monkeypatch):
    with FakeOpenAI() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "stand-in")
        done = run({"calls": "unreported"}, update_snapshots=True)
    assert (done.verdict, varies(project), len(model.requests)) == ("updated", None, 15)
    assert "Nothing was repeated" in said(done)


def test_a_module_that_calls_run_as_it_is_imported_starts_no_chain_of_processes(project):
    call = "import pytest_memorybench as mb\nprint(mb.run('locomo', Plain, data='tiny.json', update_snapshots=True))"
    project.write("bench.py", f"{SYSTEM}\n{call}")
    project.write("start.py", "import bench")
    done = project.python("start")
    assert (done.code, done.says("Importing the provider calls run()")) == (0, True), done
