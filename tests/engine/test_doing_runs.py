"""Whole runs of MemoryCode and PrefEval: what a provider is shown, and what stands beside a score."""

import json
import re
from statistics import fmean
from typing import ClassVar

import pytest

import pytest_memorybench as mb
from pytest_memorybench.cli.main import main
from tests.datasets import doing
from tests.fake_openai import FakeOpenAI

FILLER = {"filler": 1}


class Store:
    """Notes all that it is given, and returns the oldest turn first."""

    calls: ClassVar[list] = []
    deterministic = True

    def __init__(self, namespace):
        assert not re.search("travel|hotel|dialogue", namespace)
        self.memories = []

    def add(self, session):
        self.calls.append(session)
        self.memories += [mb.Memory(turn.text, (turn.id,)) for turn in session.turns]

    def search(self, query, k):
        self.calls.append(query)
        return self.memories[:k]


class Agent:
    calls = Store.calls
    deterministic = True

    def __init__(self, namespace):
        self.namespace, self.notes = namespace, []

    def chat(self, thread, message):
        self.calls.append((thread.removeprefix(self.namespace), message.text))
        self.notes += message.text.splitlines()
        if "<choice>" in message.text:
            return mb.Reply(doing.OPTIONS[0], saw=self.notes)
        return mb.Reply(doing.REPLIES[0] if "fenced code block" in message.text else "Noted.", saw=self.notes)


def shown(dataset, provider, data, **more):
    Store.calls.clear()
    run = mb.run(dataset, provider, data=data, **more)
    assert Store.calls and "SECRET" not in repr(Store.calls)
    return run, list(Store.calls)


def summary(run):
    return (run.folder / "summary.md").read_text("utf-8")


def rows_in(folder):
    return list(map(json.loads, (folder / "questions.jsonl").read_text("utf-8").splitlines()))


def choose(request):
    """Right if it is reminded of the preference, and else always the first option."""
    return re.search(r"\((.)\) A bungalow", request.prompt)[1] if "climb stairs" in request.prompt else "A"


@pytest.mark.parametrize("provider", [Store, Agent])
def test_memorycode_shows_the_same_whatever_its_checks(here, provider):
    run, calls = shown("memorycode", provider, doing.memorycode(here.root / "a"))
    assert shown("memorycode", provider, doing.memorycode(here.root / "b", ".*_yy$"))[1] == calls
    assert len(calls) == 5 and "^" not in repr(calls)
    if provider is Agent:
        assert run.score("accuracy").value == run.score("recall_in_context").value == 1
    else:
        assert (run.score("recall@10").value, run.score("current_first").value) == (1, 0)


@pytest.mark.parametrize("form", doing.FORMS)
def test_prefeval_shows_a_store_the_same_whichever_option_is_right(here, form):
    more = {"variant": form, "data_option": FILLER}
    run, calls = shown("prefeval", Store, doing.prefeval(here.root / "a", 4), **more)
    assert shown("prefeval", Store, doing.prefeval(here.root / "b", 4, doing.OPTIONS[::-1]), **more)[1] == calls
    assert "bungalow" not in repr(calls) and run.score("recall@10").value == 1


@pytest.mark.parametrize("form", doing.FORMS)
def test_prefeval_shows_an_agent_the_options_with_no_sign_of_the_right_one(here, form):
    run, calls = shown("prefeval", Agent, doing.prefeval(here.root / "a", 4), variant=form, data_option=FILLER)
    assert calls[0::3] == [calls[0]] * 4 and calls[1::3] == [calls[1]] * 4
    asked = [text for _, text in calls[2::3]]
    assert sorted(re.search(r"\((.)\) A bungalow", text)[1] for text in asked) == list("abcd")
    assert len({frozenset(re.sub(r"\(.\) |\d", "", text).splitlines()) for text in asked}) == 1
    assert run.score("accuracy").value == 1
    assert re.search(r"was not run.*Chance gives 0.250, and always taking the longest option 1.000", summary(run))


def test_the_score_without_memory_is_shown_and_paid_for_but_not_gated(here):
    more = {"data": doing.prefeval(here.root / "a"), "data_option": FILLER}
    with FakeOpenAI(reply=choose) as server:
        run = mb.run("prefeval", Store, answerer=server.spec(), update_snapshots=True, **more)
        assert len(server.requests) == 16
        none = mb.run("prefeval", "none", answerer=server.spec(), **more)
    assert run.score("accuracy").value == 1
    assert run.score("accuracy_without_memory").value == none.score("accuracy").value == 0.25
    assert "the same answerer's accuracy is 0.250" in summary(run) and "Model calls: 16 made" in summary(run)
    assert main(["report", str(run.folder), "--out", "page.html"]) == 0
    assert "accuracy is 0.250" in (here.root / "page.html").read_text("utf-8")
    [result] = json.loads((run.folder / "summary.json").read_text("utf-8"))["results"]
    assert not {"accuracy_without_memory", "chance", "longest_option"} & set(result["gated"])
    assert main(["score", str(run.folder), "--out", "again"]) == 0
    assert fmean(row["metrics"]["accuracy_without_memory"] for row in rows_in(here.root / "again")) == 0.25


@pytest.mark.parametrize("dataset", ["memorycode", "prefeval"])
def test_a_bundle_of_a_models_answers_verifies(here, dataset, capsys):
    data = getattr(doing, dataset)(here.root / "set")
    with FakeOpenAI(reply=choose if dataset == "prefeval" else lambda _: doing.REPLIES[1]) as server:
        run = mb.run(dataset, Store, data=data, answerer=server.spec())
    assert run.score("accuracy").value == (1 if dataset == "prefeval" else 0.5)
    assert main(["publish", str(run.folder), "--out", "run.zip"]) == 0
    assert main(["verify", "run.zip", "--data", str(data)]) == 0, capsys.readouterr().out


def score(source, data, out="scored"):
    return main(["score", str(source), "--dataset", "memorycode", "--data", str(data), "--out", out])


@pytest.mark.parametrize("part", ["a.tar.gz", "a", "a/outputs/some-model", "a/outputs/some-model/output_7.json"])
def test_published_replies_are_scored_as_they_lie(here, part):
    archive = doing.packed(doing.memorycode(here.root / "a"), here.root / "a.tar.gz")
    assert score(here.root / part, archive) == 0
    assert [row["metrics"]["accuracy"] for row in rows_in(here.root / "scored")] == [1, 0.5]


def test_an_empty_or_evasive_reply_counts_and_a_missing_one_is_refused(here, capsys):
    data = doing.memorycode(here.root / "a", replies=["", "x = 1"])
    assert score(data, data) == 0
    metrics = [row["metrics"] for row in rows_in(here.root / "scored")]
    assert [(each["accuracy"], each.get("rules_followed")) for each in metrics] == [(0, 0), (0, None)]
    assert score(doing.memorycode(here.root / "b", replies=["x = 1"]), data, "other") != 0
    assert "its dialogue has 2 tasks" in capsys.readouterr().err


def test_gpt_4os_real_replies_score_what_the_authors_script_gives(here, real_data):
    archive = real_data("memorycode/memorycode_sample95.tar.gz")
    assert score(archive, archive) == 0
    rows = rows_in(here.root / "scored")
    for number, expected in {1: 0.5, 40: 1.0, 241: 0.2441, 331: 0.1566}.items():
        for metric in ("accuracy", "rules_followed"):
            own = [row["metrics"][metric] for row in rows if row["history"] == f"dialogue-{number}"]
            assert fmean(own) == pytest.approx(expected, abs=5e-5)
