"""Seeded faults, each put into a real run that updates a baseline. `benchmarks/faults.py` plays hundreds.

Whatever happens, the run must end with the scores of an unbroken one or as incomplete, a resume must then give those
scores exactly, and the baseline must at every moment be the old one or the new one, whole.
"""

import contextlib
import json
import os
import random
import shutil
import signal
import time
from dataclasses import dataclass

from tests.fake_openai import FakeOpenAI, Fault
from tests.support import STORE, Project, asked_box, right_answer, tiny_locomo

KINDS = ("kill-worker", "kill-controller", "full-disk", "dropped-connections", "two-at-once")
_SEARCHES = 24
# A limit on the size of files stands in for a full disk: writes past it fail halfway, in every folder at once.
_FULL_DISK = """
import os, resource

if os.environ.get("FILE_LIMIT"):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(os.environ["FILE_LIMIT"]),) * 2)
"""


@dataclass(frozen=True)
class Unbroken:
    scores: dict
    old_baseline: dict
    new_baseline: dict


class Stage:
    def __init__(self, root):
        self._root = root
        self._unbroken = {answers: self._reference(answers) for answers in (False, True)}

    def play(self, kind, seed):
        """Return "unbroken" or "resumed", or raise `AssertionError`."""
        rng = random.Random(f"{kind} {seed}")
        answers = kind == "dropped-connections" or rng.random() < 0.3
        workers = ["-n", "2"] if kind == "kill-worker" or rng.random() < 0.3 else []
        unbroken = self._unbroken[answers]
        project = self._project(f"{kind}-{seed}")
        shutil.copytree(self._root / f"reference-{answers}" / "old", project.root / "snapshots")
        with FakeOpenAI(_reply, delay=0.005) as model:
            arguments = [*_arguments(model if answers else None), *workers]
            runs = getattr(self, f"_{kind.replace('-', '_')}")(project, arguments, model, rng)
            assert project.baselines() in (unbroken.old_baseline, unbroken.new_baseline), runs
            model.reply = _reply
            outcomes = [_finish(project, arguments, run, unbroken) for run in runs]
        assert project.baselines() == unbroken.new_baseline
        shutil.rmtree(project.root, ignore_errors=True)
        return min(outcomes)

    def _kill_worker(self, project, arguments, model, rng):
        return self._kill(project, arguments, rng, lambda _: rng.choice(project.calls("__init__"))["pid"])

    def _kill_controller(self, project, arguments, model, rng):
        return self._kill(project, arguments, rng, lambda process: process.pid)

    def _kill(self, project, arguments, rng, victim):
        process = project.start(*arguments, env=_cache(project))
        searches, pause = rng.choice([rng.randint(1, _SEARCHES), _SEARCHES]), rng.random() ** 3 / 2
        while process.poll() is None and _searches(project) < searches:
            time.sleep(0.002)
        time.sleep(pause)
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                pid = victim(process)
                if os.getpgid(pid) == process.pid:  # still ours
                    os.kill(pid, signal.SIGKILL)
        return [project.finish(process)]

    def _full_disk(self, project, arguments, model, rng):
        limit = int(1000 * 60 ** rng.random())
        # Bytecode that is cut short would be a fault of Python's, and would outlast the run.
        env = {**_cache(project), "FILE_LIMIT": str(limit), "PYTHONDONTWRITEBYTECODE": "1"}
        run = project.pytest(*arguments, "-p", "no:cacheprovider", env=env)
        (project.root / "calls.log").unlink(missing_ok=True)
        assert "Traceback" not in run.output and "INTERNALERROR" not in run.output, run
        return [run]

    def _dropped_connections(self, project, arguments, model, rng):
        share = rng.choice([0.05, 0.15, 0.3])
        model.reply = lambda r: Fault.dropped(rng.choice(["before", "midway"])) if rng.random() < share else _reply(r)
        return [project.pytest(*arguments, env=_cache(project))]

    def _two_at_once(self, project, arguments, model, rng):
        first = project.start(*arguments, env=_cache(project))
        time.sleep(rng.random() / 10)
        second = project.start(*arguments, env=_cache(project))
        runs = [project.finish(first), project.finish(second)]
        assert [run.code for run in runs] == [0, 0], runs
        return runs

    def _reference(self, answers):
        project = self._project(f"reference-{answers}")
        with FakeOpenAI(_reply) as model:
            arguments = _arguments(model if answers else None)
            project.pytest(*arguments, "--mb-option=miss=[]", env=_cache(project))
            old = project.baselines()
            shutil.copytree(project.root / "snapshots", project.root / "old")
            run = project.pytest(*arguments, env=_cache(project))
        assert run.code == 0 and old != project.baselines(), run
        return Unbroken(run.result["scores"], old, project.baselines())

    def _project(self, name):
        project = Project(self._root / name)
        project.write("tiny.json", json.dumps(tiny_locomo(histories=4)))
        project.write("conftest.py", _FULL_DISK)
        return project


def _finish(project, arguments, run, unbroken):
    if run.code == 0:
        assert run.result["scores"] == unbroken.scores, run
        return "unbroken"
    if (run.folder / "summary.json").exists() and run.result["status"] == "complete":
        assert run.result["scores"] == unbroken.scores, run
    resume = [f"--mb-resume={run.folder.name}"] if (run.folder / "manifest.json").exists() else []
    resumed = project.pytest(*arguments, *resume, env=_cache(project))
    assert resumed.code == 0 and resumed.result["scores"] == unbroken.scores, (run, resumed)
    return "resumed"


def _arguments(model):
    answering = [f"--mb-answerer={model.spec()}", "--mb-similarity=off"] if model else []
    options = ['--mb-option=miss=["box2"]', "--mb-option=delay=0.005"]
    return [f"--provider={STORE}", *options, "--update-snapshots", *answering]


def _reply(request):
    return "a spoon" if asked_box(request) in (2, 8) else right_answer(request)


def _cache(project):
    return {"MEMORYBENCH_CACHE": str(project.root / "cache")}


def _searches(project):
    log = project.root / "calls.log"
    return log.read_bytes().count(b'"search"') if log.exists() else 0
