"""Whole runs on data whose facts change: what a provider is shown, and what is scored and gated."""

from typing import ClassVar

import pytest

import pytest_memorybench as mb
from pytest_memorybench.cli.main import main
from pytest_memorybench.support.paths import bundled
from tests.datasets import changing
from tests.fake_openai import FakeOpenAI

CHANGES = bundled("fixtures") / "changes.yaml"


class Spy:
    """Notes every call, and returns the newest turn first."""

    calls: ClassVar[list] = []
    deterministic = True

    def __init__(self, namespace):
        self.memories = []

    def add(self, session):
        self.calls.append(session)
        self.memories += [mb.Memory(turn.text, (turn.id,)) for turn in session.turns]

    def search(self, query, k):
        self.calls.append(query)
        return self.memories[::-1][:k]

    def answer(self, query):
        return "<final_answer>(b)" if changing.OPTIONS[1] in query.text else "No options came."


def shown(dataset, data):
    Spy.calls.clear()
    run = mb.run(dataset, Spy, data=data)
    assert "SECRET" not in repr(Spy.calls)
    return run, list(Spy.calls)


def test_factconsolidation_shows_no_key_and_leads_with_the_newer_facts_rank(here):
    run, calls = shown("factconsolidation", changing.factconsolidation(here.root / "a"))
    other_keys = changing.factconsolidation(here.root / "b", answers=("Tarn", "Esker", "Oslo"))
    assert shown("factconsolidation", other_keys)[1] == calls
    assert (run.score("current_first").value, run.score("current_first").n, run.score("stale_first").value) == (1, 1, 0)
    nothing = mb.run("factconsolidation", "none", data=other_keys.parents[1] / "a")
    assert nothing.score("current_first").value == 0


def test_personamem_shows_no_option_and_no_later_turn(here):
    _, calls = shown("personamem", changing.personamem(here.root / "chat"))
    assert [type(call) for call in calls] == [mb.Session, mb.Session, mb.Query, mb.Session, mb.Query]
    assert calls[2].text == "What should I play?"
    assert "LATER" not in repr(calls[:3])


def test_memora_shows_the_same_whatever_its_marks(here):
    _, calls = shown("memora-bench", changing.memora(here.root / "a"))
    assert shown("memora-bench", changing.memora(here.root / "b", marked=False))[1] == calls
    assert len(calls) == 4


def test_the_options_reach_whoever_answers_and_none_shows_the_score_without_memory(here):
    data = changing.personamem(here.root / "chat")
    assert mb.run("personamem", Spy, data=data, answerer="provider").score("accuracy").value == 0.5

    def reply(request):
        assert all(option in request.prompt for option in changing.OPTIONS)
        return "<final_answer>" + (
            "(d)" if "LATER" in request.prompt else "(b)" if "tired" in request.prompt else "(a)"
        )

    with FakeOpenAI(reply=reply) as server:
        runs = [mb.run("personamem", name, data=data, answerer=server.spec()) for name in ("recent", "none")]
    assert [run.score("accuracy").value for run in runs] == [1, 0]


def test_memora_is_scored_by_fama_under_a_model_and_left_unscored_under_the_rules(here):
    def reply(request):
        if "<requirement>" not in request.prompt:
            return "Folk and jazz."
        return f"Score: {int('folk named' in request.prompt or 'opera named' in request.prompt)}"

    data = changing.memora(here.root)
    with FakeOpenAI(reply=reply) as server:
        judged = mb.run("memora-bench", "recent", data=data, answerer=server.spec(), judge=server.spec())
        [row] = mb.run("memora-bench", "recent", data=data, answerer=server.spec()).rows()
    assert judged.score("fama").value == judged.score("accuracy").value == 1 / 2 - 1 / 4
    assert (row.get("accuracy"), row["unscored"]) == (None, 1)


@pytest.mark.parametrize("evidence", ["evidence: move, ", ""])
def test_own_data_scores_what_is_outdated_with_or_without_evidence(here, evidence):
    class Oldest(Spy):
        def search(self, query, k):
            return self.memories[:k]

    data = here.root / "changes.yaml"
    data.write_text(CHANGES.read_text("utf-8").replace("evidence: move, ", evidence), "utf-8")
    assert [mb.run("custom", kind, data=data).score("stale_first", "moves").value for kind in (Spy, Oldest)] == [0, 1]


@pytest.mark.parametrize("dataset", ["factconsolidation", "personamem", "memora-bench", "custom"])
def test_a_bundle_verifies_against_its_data(here, dataset, capsys):
    write = getattr(changing, dataset.removesuffix("-bench"), lambda _: CHANGES)
    data = write(here.root / "set")
    run = mb.run(dataset, Spy, data=data, answerer="provider")
    assert main(["publish", str(run.folder), "--out", "run.zip"]) == 0
    assert main(["verify", "run.zip", "--data", str(data)]) == 0, capsys.readouterr().out


def test_one_forbidden_text_fails_the_gate(here):
    def store(hides):
        class Store(Spy):
            def search(self, query, k):
                return [memory for memory in super().search(query, k) if not (hides and "4417" in memory.text)]

        return Store

    sound = mb.run("custom", store(hides=True), data=CHANGES, update_snapshots=True)
    leaking = mb.run("custom", store(hides=False), data=CHANGES)
    assert (sound.score("never_hit").value, leaking.score("never_hit").value, leaking.verdict) == (0, 1, "regression")
