"""Histories whose every number can be worked out: 20 sessions of one turn of 10 tokens, and a question about each."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from pytest_memorybench import Session, Turn
from pytest_memorybench.config.settings import resolve
from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.datasets.base import Dataset, Entry
from pytest_memorybench.hosting.registry import resolve_providers
from pytest_memorybench.models import runtime
from pytest_memorybench.studies.bench import StudyBench


def boxes(name):
    """The last question's value was once that of the first turn, which is therefore stale for it."""
    sessions, questions = [], []
    for n in range(20):
        turn = Turn(f"t{n}", "Ann", "user", f"I keep thing{n:02} inside box{n:02} always.")
        assert len(f"Ann: {turn.text}") == 40
        sessions.append(Session(f"s{n}", datetime(2024, 1, 1) + timedelta(n), (turn,)))
        asked = f"What is in box{n:02}?"
        questions.append(Question(f"{name}-q{n}", name, "boxes", asked, f"thing{n:02}", evidence=(turn.id,)))
    questions[-1] = replace(questions[-1], stale_evidence=("t0",), traps=("thing00",))
    return History(name, tuple(sessions), tuple(questions))


@pytest.fixture
def study(tmp_path):
    def run(measure, histories=None, table=None, **flags):
        held = {history.id: history for history in histories or (boxes("a"), boxes("b"))}
        index = tuple(Entry(q.id, q.history, q.category) for history in held.values() for q in history.questions)
        sizes = dict.fromkeys(held, 1)
        dataset = Dataset("boxes", "boxes", None, "", 1, ScoringRules(), index, 0, sizes, held.__getitem__, "", True)
        settings = resolve(
            {name.replace("_", "-"): value for name, value in flags.items()}, table or {}, *[tmp_path] * 2
        )
        with StudyBench(settings, runtime.runtime_for(settings), dataset, "test", cache=False) as bench:
            return measure(bench, *resolve_providers(settings, bench.runtime))

    return run
