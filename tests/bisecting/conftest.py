import sys

import pytest

from pytest_memorybench.cli.main import main
from tests.ci.conftest import Repository, isolate
from tests.support import Run

SYSTEM = """
from pytest_memorybench import Memory

class Store:
    deterministic = True

    def __init__(self, namespace):
        self.memories = []

    def add(self, session):
        self.memories += [Memory(turn.text, (turn.id,), session.time) for turn in session.turns]

    def search(self, query, k):
        return [memory for memory in self.memories if query.text.split()[3] in memory.text.split()]
"""
# The six questions of a history are about its even turns, and the last two about its third session.
BUG = ("for turn in session.turns]", "for turn in session.turns if session.time.day < 3]")


class Checkout(Repository):
    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))
        return self.commit()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    isolate(monkeypatch)
    checkout = Checkout(tmp_path / "my project")
    checkout.git("init", "-q", "-b", "main")
    checkout.write(".gitignore", ".memorybench/\n__pycache__/\n.pytest_cache/\n")
    checkout.write("system.py", SYSTEM)
    monkeypatch.chdir(checkout.root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return checkout


@pytest.fixture
def bisect(checkout, capsys):
    def run(*arguments):
        capsys.readouterr()
        code = main(["bisect", *map(str, arguments)])
        printed = capsys.readouterr()
        return Run(code, printed.err + printed.out, checkout.root)

    return run
