"""A pytest plugin that plays candidates on one worktree's `agent_memory`, one for each test, in a single process.

A line of its input is a `Candidate`. A line of its output is what came back, or null where the provider failed.
"""

import json
import os
from typing import IO

import msgspec
import pytest

from pytest_memorybench.diagnosis.bisecting.candidate import Candidate
from pytest_memorybench.scenarios.memory import AgentMemory

TEST = """import pytest

@pytest.mark.parametrize("number", range({}))
def test_candidate(agent_memory, play_candidate, number):
    play_candidate(agent_memory)
"""


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The one hook that comes before pytest takes over the standard streams."""
    pluginmanager.register(_Server(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)))
    os.dup2(2, 1)


class _Server:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies

    @pytest.fixture
    def play_candidate(self) -> object:
        return self._play

    def pytest_unconfigure(self) -> None:
        self._requests.close()
        self._replies.close()

    def _play(self, memory: AgentMemory) -> None:
        if not (line := self._requests.readline()):
            pytest.exit("No more candidates.")
        candidate, found = msgspec.convert(json.loads(line), Candidate), None
        try:
            memory.distract(candidate.before)
            for say in candidate.says:
                memory.say(*(turn.text for turn in say.turns), on=say.on, speaker=say.speaker, role=say.role)
            memory.distract(candidate.after)
            found = memory.recall(candidate.question, candidate.k, candidate.on).memories
        finally:
            self._replies.write(as_line(found))


def as_line(value: object) -> bytes:
    """The standard library's JSON can carry half a surrogate pair."""
    return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"
