import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_memorybench.cli.ci import gating
from pytest_memorybench.cli.ci.__main__ import main
from tests.ci.github import FakeGitHub
from tests.support import Project, Run

SETTINGS = """
[tool.memorybench]
provider = "mine"

[tool.memorybench.providers.mine]
use = "stores.py:Store"
"""
# Both histories lose their two temporal questions.
DROP = 'miss = ["box8", "box10"]\n'
LABEL = "--labels=bug,accept-memory-drop"


class Repository(Project):
    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, encoding="utf-8", check=True)
        return done.stdout.strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")


def isolate(monkeypatch):
    """From the user's git settings, from the CI that runs these tests, and from pytest's other plugins."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_", "PYTEST_XDIST")) or name.lower().endswith("_proxy") or name == "CI":
            monkeypatch.delenv(name)
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "Ana")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "ana@example.com")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p memorybench")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    isolate(monkeypatch)


@pytest.fixture(scope="session")
def _original(tmp_path_factory):
    """A repository with a baseline on main, and beside it the baseline that records `DROP`."""
    home = tmp_path_factory.mktemp("original")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch)
        monkeypatch.setenv("MEMORYBENCH_DATA", str(home / "data"))
        monkeypatch.setenv("MEMORYBENCH_CACHE", str(home / "cache"))
        repository = Repository(home / "repository")
        repository.write(".gitignore", "run*/\ncalls.log\n.*/\n__pycache__/\n")
        repository.configure(f'{SETTINGS}\n[tool.memorybench.providers.worse]\nuse = "mine"\n{DROP}')
        assert repository.pytest("--provider=mine,worse", "--update-snapshots").code == 0
        (worse,) = repository.root.glob("snapshots/*/worse.json")
        (home / "lowered.json").write_bytes(worse.read_bytes().replace(b'"worse"', b'"mine"'))
        worse.unlink()
        repository.configure(SETTINGS)
        repository.git("init", "-q", "-b", "main")
        repository.commit()
    return home


@pytest.fixture
def repository(_original, tmp_path, monkeypatch):
    """On a branch off main, and the current folder. `lowered` is what its `baseline` would be after `DROP`."""
    copy = Repository(tmp_path / "my project")
    shutil.copytree(_original / "repository", copy.root, dirs_exist_ok=True)
    (copy.baseline,) = copy.root.glob("snapshots/*/mine.json")
    copy.lowered = (_original / "lowered.json").read_bytes()
    copy.git("switch", "-q", "-c", "change")
    monkeypatch.chdir(copy.root)
    return copy


@pytest.fixture
def server():
    with FakeGitHub() as fake:
        yield fake
        fake.shutdown()


@pytest.fixture
def program():
    """A function from a program's name to its path. As for a package, lacking one is a failure in CI alone."""

    def find(name):
        if path := shutil.which(name):
            return path
        return (pytest.fail if os.environ.get("MEMORYBENCH_TEST_ALL") else pytest.skip)(f"needs the program {name}")

    return find


@pytest.fixture
def shell(program):
    def run(script, folder, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, **variables}
        return subprocess.run(
            [program("bash"), "-ec", script], cwd=folder, env=env, capture_output=True, encoding="utf-8"
        )

    return run


@pytest.fixture
def gate(repository, tmp_path, monkeypatch):
    """Commit the change, and gate it against main. The result's output is the job's summary."""
    monkeypatch.setattr(gating, "_draw_report", lambda job: ())

    def run(*arguments):
        repository.commit()
        out = tmp_path / "out"
        shutil.rmtree(out, ignore_errors=True)
        code = main(["gate", f"--out={out}", "--suites=test_suite.py", "--baseline-ref=main", *arguments])
        return Run(code, (out / "summary.md").read_text(encoding="utf-8").replace("\\", ""), out / "run")

    return run
