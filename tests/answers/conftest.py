import json
import sys
from pathlib import Path

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.scoring.grader import AnswerGrader, AnswerSettings
from tests.fake_openai import FakeOpenAI
from tests.support import Run


def ask(text="Where does Ada live?", answer="Oslo", category="single-hop", **fields):
    return Question("q0", "h0", category, text, answer, **fields)


def grader(answerer="external", f1=None, runtime=None, **settings):
    return AnswerGrader(
        AnswerSettings(answerer, **{"similarity": False, **settings}), ScoringRules(f1=f1), runtime or Runtime()
    )


@pytest.fixture
def server():
    with FakeOpenAI() as fake:
        yield fake


@pytest.fixture
def command(project, monkeypatch, capsys):
    """Runs `memorybench` in this process, in the scratch project."""
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    project.configure("[tool.memorybench]\nsimilarity = false")

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Run(code, "".join(capsys.readouterr()), project.root / "scored")

    return run


@pytest.fixture
def score(command):
    """Scores results files. A list is written as JSON Lines, a dict as JSON, and a string is an argument."""

    def run(*arguments, data=("--data=tiny.json",)):
        given = []
        for name, argument in zip("abcdef", arguments, strict=False):
            if not isinstance(argument, (str, Path)):
                lines = argument if isinstance(argument, list) else [argument]
                Path(f"{name}.json").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
            given.append(argument if isinstance(argument, (str, Path)) else f"{name}.json")
        return command("score", *given, "--out=scored", *data)

    return run


@pytest.fixture
def wishes(project):
    """LongMemEval's layout: a fact, and a preference."""
    entries = [
        {
            "question_id": name,
            "question_type": kind,
            "question": "Which tea?",
            "answer": "mint tea",
            "question_date": "2023/05/30 (Tue) 10:00",
            "haystack_session_ids": ["s"],
            "haystack_dates": ["2023/05/01 (Mon) 10:00"],
            "haystack_sessions": [[{"role": "user", "content": "I like mint tea.", "has_answer": True}]],
            "answer_session_ids": ["s"],
        }
        for name, kind in (("fact", "single-session-user"), ("wish", "single-session-preference"))
    ]
    project.write("wishes.json", json.dumps(entries))
    return ["--dataset=longmemeval", "--data=wishes.json"]
