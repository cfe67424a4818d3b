"""Seeded attempts to get a green run over a broken system. `benchmarks/faults.py` plays hundreds.

Each kind is played under some of pytest's features and common plugins. It must end red, leave the baseline as it
was, and leave no namespace behind.
"""

import contextlib
import os
import random
import shutil
import signal

from tests.support import Project, wait_until

FEATURES = {
    "plain": (),
    "workers": ("-n", "2"),
    "strict": ("--mb-strict",),
    "stop-at-first": ("-x",),
    "failed-first": ("--ff", "--nf"),
    "stepwise": ("--sw",),
    "runxfail": ("--runxfail", "-o", "xfail_strict=true"),
    "importlib": ("--import-mode=importlib", "-s"),
    "reruns": ("-p", "rerunfailures", "--reruns=1"),
    "shuffled": ("-p", "random_order", "--random-order"),
    "timeout": ("-p", "timeout", "--timeout=200"),
}
_HEAD = 'import pytest\npytestmark = pytest.mark.memorybench("locomo", data="tiny.json")\n'
_ASSERTS = "def test_retrieval(retrieval):\n    assert retrieval.found_evidence\n"
# Ways to write the test that the baseline knows, so that a miss does not look like one.
DISGUISES = {
    "xfail-call": "def test_retrieval(retrieval):\n    retrieval.found_evidence or pytest.xfail()\n",
    "skip-call": "def test_retrieval(retrieval):\n    retrieval.found_evidence or pytest.skip()\n",
    "xfail-mark": f"@pytest.mark.xfail\n{_ASSERTS}",
    "xfail-on-error": "@pytest.mark.xfail\ndef test_retrieval(retrieval):\n    retrieval.memories[0]\n",
    "skip-in-fixture": "@pytest.fixture(autouse=True)\ndef hide(retrieval):\n"
    f"    retrieval.found_evidence or pytest.skip()\n{_ASSERTS}",
    "twin-file": _ASSERTS,
}
# `state` names a file that says how the system behaves, so that its options and its code can stay the same.
_SYSTEM = """
import concurrent.futures, pathlib, time
import stores

class System(stores.Persistent):
    def __init__(self, namespace):
        super().__init__(namespace)
        self.state = pathlib.Path("state").read_text().split()
        self._file.parent.mkdir(exist_ok=True)
        self._file.write_text("[]")
        self.stall("__init__")

    def add(self, session):
        self.stall("add")
        written = concurrent.futures.Future()
        if "lost-write" in self.state and session.id.endswith("2"):
            written.set_exception(OSError("the write was lost"))
        else:
            written.set_result(super().add(session))
        return written

    def search(self, query, k):
        self.stall("search")
        if "error" in self.state and "box10 of room1" in query.text:
            raise OSError("down")
        return [] if "blind" in self.state else super().search(query, k)

    def stall(self, method):
        if f"stall-{method}" in self.state:
            pathlib.Path("stalled").touch()
            time.sleep(3 if method == "__init__" else 600)
"""
_PROVIDER = "--provider=system.py:System"


class WaysRound:
    KINDS = ("disguised-miss", "last-failed", "changed-code", "failed-future", "signal", "test-timeout")

    def __init__(self, root):
        self._root = root
        reference = self._project("reference")
        assert reference.pytest(_PROVIDER, "--update-snapshots").code == 0
        self._baselines = reference.baselines()

    def play(self, kind, seed, feature=None, **fixed):
        """Return "caught", or raise `AssertionError`. What is not given is drawn from the seed."""
        rng = random.Random(f"{kind} {seed}")
        project = self._project(f"{kind}-{seed}")
        shutil.copytree(self._root / "reference" / "snapshots", project.root / "snapshots")
        arguments = (_PROVIDER, *FEATURES[feature or rng.choice(list(FEATURES))])
        run = getattr(self, f"_{kind.replace('-', '_')}")(project, arguments, rng, **fixed)
        assert run.code in (1, 2) and run.result["gate"]["failed"], run
        assert project.baselines() == self._baselines and not list(project.root.glob("store/*")), run
        shutil.rmtree(project.root, ignore_errors=True)
        return "caught"

    def _disguised_miss(self, project, arguments, rng, disguise=None):
        disguise = disguise or rng.choice(list(DISGUISES))
        project.write("state", "blind")
        project.write("test_suite.py", _HEAD + DISGUISES[disguise])
        if disguise == "twin-file":
            project.write("test_twin.py", f"{_HEAD}def test_retrieval(retrieval): ...")
        run = project.pytest(*arguments)
        if run.result["status"] == "complete" and "--runxfail" not in arguments:
            verdicts = {(each["slice"], each["metric"]): each["verdict"] for each in run.result["gate"]["findings"]}
            assert verdicts["overall", "pass_rate:test_retrieval"] == "regression", run
            assert run.score("pass_rate:test_retrieval") == (0, 12), run
        return run

    def _last_failed(self, project, arguments, rng):
        project.write("state", "blind error")
        assert project.pytest(*arguments).code
        project.write("state", "blind")
        if rng.random() < 0.5:
            project.pytest(_PROVIDER, "-k", "h1-q005")
        run = project.pytest(_PROVIDER, "--lf")
        assert (run.verdict, len(run.rows)) == ("regression", 12), run
        return run

    def _changed_code(self, project, arguments, rng):
        project.write("state", "error")
        first = project.pytest(*arguments)
        project.write("state", "")
        edited = rng.choice(["system.py", "stores.py"])
        project.write(edited, (project.root / edited).read_text(encoding="utf-8") + "\nEDITED = True\n")
        update = rng.choice([(), ("--update-snapshots",)])
        run = project.pytest(_PROVIDER, f"--mb-resume={first.folder.name}", *update)
        assert (run.verdict, run.score("recall@10")) == ("not-gated", (1, 12)) and run.says(f"{edited} changed"), run
        return run

    def _failed_future(self, project, arguments, rng):
        project.write("state", "lost-write")
        run = project.pytest(*arguments, "--update-snapshots")
        assert run.verdict == "incomplete" and run.says("the write was lost"), run
        return run

    def _signal(self, project, arguments, rng, method=None, number=None):
        project.write("state", f"stall-{method or rng.choice(['__init__', 'add', 'search'])}")
        process = project.start(*arguments, "--update-snapshots")
        wait_until((project.root / "stalled").exists)
        with contextlib.suppress(ProcessLookupError):
            rng.choice([os.kill, os.killpg])(process.pid, number or rng.choice([signal.SIGINT, signal.SIGTERM]))
        return project.finish(process)

    def _test_timeout(self, project, arguments, rng):
        project.write("state", f"stall-{rng.choice(['add', 'search'])}")
        run = project.pytest(*arguments, "-p", "timeout", "--timeout=2", "--update-snapshots")
        assert len(project.calls("__init__")) <= 2, run
        return run

    def _project(self, name):
        project = Project(self._root / name)
        project.write("test_suite.py", _HEAD + _ASSERTS)
        project.write("system.py", _SYSTEM)
        project.write("state", "")
        return project
