"""Git histories of baselines, built by rule."""

import csv
import io
import os
import subprocess

from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.stored import encode
from pytest_memorybench.gate.update import updated
from tests.gate.results import losing, result

BASELINE = "snapshots/tiny/store.json"


def without(lost, **fields):
    """A result of 100 questions that misses the first `lost`."""
    return result(losing(range(lost)), **fields)


def lines_of(run):
    assert run.code == 0, run
    return list(csv.DictReader(io.StringIO(run.output)))


class History:
    """A repository that is also the working folder."""

    def __init__(self, root, monkeypatch):
        for name in [name for name in os.environ if name.startswith("GIT_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        monkeypatch.chdir(root)
        self.root = root
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, subject="A change"):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "--allow-empty-message", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def accept(self, measured, subject="Update the baseline", path=BASELINE):
        """Commit a result as the baseline, or bytes in its place."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        is_result = not isinstance(measured, bytes)
        file.write_bytes(encode(updated(measured, None, GateSettings(self.root))) if is_result else measured)
        return self.commit(subject)
