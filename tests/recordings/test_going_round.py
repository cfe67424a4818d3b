"""Model calls that do not come through the gateway, beside those that do."""

from collections import Counter

import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.engine.reported_usage import ReportedUsage
from pytest_memorybench.models.runtime import Account
from tests.recordings.test_runs import CALLS, stored

SESSIONS = 6
PRICES = "".join(
    f"[tool.memorybench.models.{name}]\ninput-price = 100\noutput-price = 500\n" for name in ("big", "small")
)
# 1,000 tokens in and 100 out; and 11 in and 7 out.
DIRECT_COST, GATEWAY_COST = 0.15, 0.0046


def spent(run):
    spending = stored(run, "summary.json")["spending"]
    return sum(each["calls"] for each in spending), pytest.approx(sum(each["cost"] for each in spending))


@pytest.mark.parametrize("reports", [{}, {"name": "small", "counts_all": True}])
def test_each_call_is_counted_once_and_an_update_does_not_pay_again(run, model, system, reports):
    system.configure(PRICES)
    options = {"url": model.url, **reports}
    recorded = run("systems.py:Second", options, update_snapshots=True)
    assert len(model.requests) == CALLS + SESSIONS
    assert spent(recorded) == (CALLS + SESSIONS, CALLS * GATEWAY_COST + SESSIONS * DIRECT_COST)
    again = run("systems.py:Second", options)
    assert len(model.requests) == CALLS + 2 * SESSIONS and spent(again) == (SESSIONS, SESSIONS * DIRECT_COST)
    said = " ".join(str(again).split())
    assert again.verdict == "pass" and "(partly replayed:" in said and "went round the gateway" in said


def test_reported_calls_that_the_gateway_did_not_see_end_a_replay_after_one_history(run, model):
    run("systems.py:Second", {"url": model.url})
    model.requests.clear()
    replay = run("systems.py:Second", {"url": model.url}, record="none")
    assert (replay.verdict, replay.failed, len(model.requests)) == ("incomplete", True, SESSIONS // 2)
    assert "the gateway did not see" in " ".join(str(replay).split()) and "(replayed:" not in str(replay)


def test_a_replay_that_asks_for_nothing_that_is_recorded_is_incomplete(run, model, monkeypatch):
    run("systems.py:Silent", update_snapshots=True)
    assert run("systems.py:Silent", record="none").verdict == "pass"
    monkeypatch.setenv("DIRECT_URL", model.url)
    replay = run("systems.py:Silent", record="none")
    assert (replay.verdict, replay.failed, len(model.requests)) == ("incomplete", True, CALLS + CALLS // 2)
    assert "none of the replies that are recorded" in " ".join(str(replay).split())


def test_a_replay_that_needs_no_model_passes(run, system):
    run("bm25", update_snapshots=True)
    assert run("bm25", record="none").verdict == "pass"
    system.write(
        "only.py",
        "import stores, systems\nclass Answers(stores.Store):\n    def answer(self, q): return systems.ask(q.text)",
    )
    run("only.py:Answers", answerer="provider", similarity=False, update_snapshots=True)
    assert run("only.py:Answers", record="none").verdict == "pass"


SEEN = {
    frozenset({"chat", "chat-2024"}): Counter(calls=2, input=20, output=4),
    frozenset({"vectors"}): Counter(calls=3, input=30),
}


@pytest.mark.parametrize(
    ("name", "calls", "read", "written", "direct"),
    [
        ("chat", 2, 20, 4, None),
        ("chat-2024", 2, 20, 4, None),
        ("openai/chat", 2, 26, 5, None),
        ("chat", 5, 50, 4, None),
        (None, 2, 20, 4, None),
        ("nickname", 5, 50, 4, None),
        ("chat", 3, 120, 14, (1, 100, 10)),
        ("chat", 6, 150, 14, (1, 100, 10)),
        ("chat-mini", 1, 100, 10, (1, 100, 10)),
        ("priced", 2, 20, 4, (2, 20, 4)),
    ],
)
def test_what_the_gateway_saw_is_taken_from_totals_that_include_it(tmp_path, name, calls, read, written, direct):
    reported = ReportedUsage(Settings(tmp_path, tmp_path, models={"priced": ModelTerms(1, 1)}))
    usage = {"model": name, "calls": calls, "input_tokens": read, "output_tokens": written}
    spend = reported.added(usage, Account("", "", "ingest"), SEEN)
    assert (spend and (spend.calls, spend.input_tokens, spend.output_tokens)) == direct
    assert reported.bypassed == bool(direct) and reported.added(usage, Account("", "", "search"), SEEN) is None
