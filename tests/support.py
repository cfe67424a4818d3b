"""A scratch project in which tests run real pytest and `memorybench` processes."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

SUITE = """
import pytest

pytestmark = pytest.mark.memorybench("locomo", data="tiny.json")

def test_retrieval(retrieval):
    assert retrieval.found_evidence, retrieval.explain()

def test_answer(answer):
    assert answer.correct, answer.explain()
"""
STORE = "stores.py:Store"
# Only the plugins that matter, so that each process starts quickly whatever else is installed.
_PLUGINS = "-p memorybench -p xdist -p benchmark -p syrupy"
_NAMES = ("amber", "basil", "cedar", "dune", "ember", "fjord", "garnet", "heron", "indigo", "juniper", "kelp", "lotus")


def tiny_locomo(histories=2):
    """Each history has 3 sessions of 4 turns, and 6 questions. Each question is about one turn, named by its box.

    Questions 0 to 3 are single-hop and 4 and 5 temporal. Question n asks about box<2n>, whose turn is number 2n.
    """
    samples = []
    for history in range(histories):
        conversation = {"speaker_a": "Ana", "speaker_b": "Bo"}
        for session in range(1, 4):
            conversation[f"session_{session}_date_time"] = f"9:00 am on {session} May, 2023"
            conversation[f"session_{session}"] = [
                {"speaker": ("Ana", "Bo")[n % 2], "dia_id": f"D{session}:{n % 4 + 1}", "text": _fact(history, n)}
                for n in range(4 * session - 4, 4 * session)
            ]
        questions = [
            {
                "question": f"What is in box{2 * n} of room{history}?",
                "answer": _NAMES[2 * n],
                "evidence": [f"D{n // 2 + 1}:{2 * n % 4 + 1}"],
                "category": 4 if n < 4 else 2,
            }
            for n in range(6)
        ]
        samples.append({"sample_id": f"h{history}", "conversation": conversation, "qa": questions})
    return samples


def _fact(history, number):
    return f"In room{history} I keep {_NAMES[number]} inside box{number} these days."


def right_answer(request):
    """A reply for `FakeOpenAI` that answers a question of `tiny_locomo`."""
    return _NAMES[asked_box(request)]


def asked_box(request):
    return int(request.prompt.rpartition("What is in box")[2].split()[0])


@dataclass
class Run:
    code: int
    output: str
    folder: Path

    def __repr__(self):
        return f"exit code {self.code}:\n{self.output}"

    def read(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    @property
    def results(self):
        return self.read("summary.json")["results"]

    @property
    def result(self):
        (only,) = self.results
        return only

    @property
    def verdict(self):
        return self.result["gate"]["verdict"]

    @property
    def rows(self):
        return [json.loads(line) for line in (self.folder / "questions.jsonl").read_bytes().splitlines()]

    def score(self, metric, category="overall"):
        """The value and its n."""
        score = self.result["scores"][category][metric]
        return score["value"], score["n"]

    def says(self, text):
        """Whether the output holds the text, however its lines were wrapped."""
        return " ".join(text.split()) in " ".join(self.output.split())

    def refused(self, *texts):
        """Whether it ended as a wrong flag, name or file must."""
        return self.code == 4 and "Traceback" not in self.output and all(map(self.says, texts))


class Project:
    def __init__(self, root):
        self.root = root
        self._runs = 0
        self.write("pyproject.toml", "[tool.pytest.ini_options]\n")
        self.write("test_suite.py", SUITE)
        self.write("tiny.json", json.dumps(tiny_locomo()))
        shutil.copy(Path(__file__).with_name("stores.py"), root)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def configure(self, toml):
        self.write("pyproject.toml", f"[tool.pytest.ini_options]\n{toml}\n")

    def pytest(self, *arguments, env=None):
        return self.finish(self.start(*arguments, env=env))

    def store(self, *arguments, env=None, **options):
        """Run the suite with the scripted provider of `stores.py`."""
        pairs = [f"--mb-option={key}={json.dumps(value)}" for key, value in options.items()]
        return self.pytest(f"--provider={STORE}", *pairs, *arguments, env=env)

    def start(self, *arguments, env=None):
        arguments = [str(argument) for argument in arguments]
        chosen = [value.partition("=")[2] for value in arguments if value.startswith(("--mb-out=", "--mb-resume="))]
        self._runs += 1
        folder = self.root / (chosen[0] if chosen else f"run{self._runs}")
        process = self._spawn(["pytest", *arguments, *([] if chosen else [f"--mb-out={folder.name}"])], env)
        process.folder = folder
        return process

    def command(self, *arguments, env=None):
        """Run `memorybench`. The result's folder is that of `--out=DIR`."""
        return self.python("pytest_memorybench", *arguments, env=env)

    def python(self, module, *arguments, env=None):
        arguments = [str(argument) for argument in arguments]
        process = self._spawn([module, *arguments], env)
        process.folder = self.root / next((a.partition("=")[2] for a in arguments if a.startswith("--out=")), "")
        return self.finish(process)

    def finish(self, process):
        try:
            output, _ = process.communicate(timeout=300)
        except subprocess.TimeoutExpired:
            process.kill()
            raise
        return Run(process.returncode, output.decode("utf-8", "replace"), process.folder)

    def calls(self, method):
        """What `stores.py` logged of one method: dicts with the namespace, the process id and the argument."""
        log = self.root / "calls.log"
        lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
        return [call for call in map(json.loads, lines) if call["method"] == method]

    def forget_calls(self):
        (self.root / "calls.log").unlink()

    def baselines(self):
        return {path.name: path.read_bytes() for path in self.root.glob("snapshots/*/*.json")}

    def junit(self, name="junit.xml"):
        """Each test's name and outcome: passed, skipped, failure or error."""
        cases = ElementTree.parse(self.root / name).iter("testcase")
        return {case.get("name"): case[0].tag if len(case) else "passed" for case in cases}

    def _spawn(self, module_and_arguments, env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "CI"))}
        fixed = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": _PLUGINS, "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.Popen(
            [sys.executable, "-m", *module_and_arguments],
            cwd=self.root,
            env={**inherited, **fixed, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
