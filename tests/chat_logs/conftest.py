import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.datasets.custom import read_file


@dataclass
class Imported:
    code: int
    output: str
    path: Path

    @property
    def histories(self):
        """As the suite `custom` reads them. A file without questions has that one problem."""
        assert self.path.exists(), self.output
        reading = read_file(self.path, {})
        assert [problem for problem in reading.problems if "holds no questions" not in problem] == []
        return reading.histories

    @property
    def texts(self):
        """By conversation, each session's turns."""
        return {h.id: [[turn.text for turn in session.turns] for session in h.sessions] for h in self.histories}

    @property
    def sessions(self):
        (only,) = self.texts.values()
        return only


@pytest.fixture
def imported(tmp_path, monkeypatch, capsys):
    """Runs `memorybench import` on a list of records, or on the files that the arguments name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    names = (f"out{number}.json" for number in range(1000))

    def run(*arguments, out=None):
        if isinstance(arguments[0], list):
            Path("logs.jsonl").write_text("".join(json.dumps(record) + "\n" for record in arguments[0]))
            arguments = ("logs.jsonl", *arguments[1:])
        out = out or next(names)
        code = main(["import", *map(str, arguments), "--out", out])
        return Imported(code, "".join(capsys.readouterr()), tmp_path / out)

    return run
