"""`memorybench bisect` on real repositories."""

import inspect
import json
import re
import signal

import pytest

import pytest_memorybench as mb
from tests.bisecting.conftest import BUG
from tests.recordings import systems
from tests.recordings.model import OPENAI_KEY, Model
from tests.support import STORE, tiny_locomo, wait_until

FACTORY = """
import pytest
from system import Store

@pytest.fixture(scope="session")
def provider_factory():
    return Store
"""
SCENARIO = """
import pytest

@pytest.mark.memorybench("habits", ability="facts")
def test_a_box(agent_memory):
    agent_memory.say("The key is in box1 now.", on="2025-01-09")
    assert agent_memory.recall("What is in box1").has("key")
"""
ASKING = """
import systems
from system import Store

class Asking(Store):
    deterministic = False

    def add(self, session):
        systems.ask(f"Note {session.turns[0].text}")
        super().add(session)
"""


def state(checkout):
    files = {path: path.read_bytes() for path in checkout.root.rglob("*") if path.is_file()}
    return files, checkout.git("worktree", "list")


def hashes_in_last_line(done):
    return re.findall("[0-9a-f]{7,}", done.output.splitlines()[-1])


@pytest.fixture
def red(checkout, tmp_path):
    """A failing run of the scripted provider, which the second of two commits sets to miss four questions."""
    entry = f'[tool.memorybench.providers.mine]\nuse = "{STORE}"\n'
    checkout.configure(entry)
    mb.run("locomo", "mine", data="tiny.json", update_snapshots=True)
    checkout.git("tag", "good", checkout.commit())
    checkout.configure(entry + 'miss = ["box8", "box10"]')
    checkout.commit()
    return mb.run("locomo", "mine", data="tiny.json", out=tmp_path / "red").folder


def test_a_fixtures_provider_with_data_that_changes_and_work_that_is_not_committed(checkout, bisect, tmp_path):
    checkout.write("conftest.py", FACTORY)
    assert checkout.pytest("--update-snapshots", f"--mb-out={tmp_path}/first").code == 0
    good = checkout.commit()
    # Measured on its own data and baseline, this commit would seem to have lost the questions.
    checkout.write("tiny.json", json.dumps(tiny_locomo()).replace("inside box", "in crate"))
    checkout.configure('[tool.memorybench]\nsample = 1\nfail-on = "partial"\nmax-slowdown = 2\nanswerer = "provider"')
    checkout.git("rm", "-qr", "snapshots")
    checkout.commit()
    checkout.git("revert", "--no-edit", "HEAD")
    culprit = checkout.edit("system.py", *BUG)
    assert checkout.pytest(f"--mb-out={tmp_path}/artifact/run").code == 1
    manifest = tmp_path / "artifact/run/manifest.json"
    recorded = json.loads(manifest.read_bytes()) | {"command": ["touch", str(tmp_path / "ran")]}
    manifest.write_text(json.dumps(recorded), encoding="utf-8")
    checkout.write("system.py", "raise SystemExit('staged')")
    checkout.git("add", "system.py")
    checkout.write("system.py", "raise SystemExit('not even staged')")
    before = state(checkout)

    done = bisect(tmp_path / "artifact", "--good", good, "--shrink", "test_lost.py")

    assert (done.code, hashes_in_last_line(done)) == (0, [culprit]), done
    assert "skip" not in done.output.replace("skipped commits", "")
    written = (checkout.root / "test_lost.py").read_text(encoding="utf-8")
    assert written.count("agent_memory.say(") == 1
    assert "your own data file" in written
    (checkout.root / "test_lost.py").unlink()
    assert state(checkout) == before
    assert not (tmp_path / "ran").exists()


def test_it_replays_recordings_and_leaves_them_alone(checkout, bisect, monkeypatch, tmp_path):
    checkout.write("systems.py", inspect.getsource(systems))
    checkout.write("asking.py", ASKING)
    checkout.configure('[tool.memorybench]\nprovider = "asking.py:Asking"\nrecordings = "recordings"')
    with Model() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
        assert checkout.pytest("--update-snapshots", f"--mb-out={tmp_path}/first").code == 0
        good = checkout.commit()
        culprit = checkout.edit("system.py", *BUG)
        checkout.pytest(f"--mb-out={tmp_path}/red")
        paid, before = len(model.requests), state(checkout)

        done = bisect(tmp_path / "red", "--good", good)

    assert (done.code, hashes_in_last_line(done)) == (0, [culprit]), done
    assert done.says("New trials of the commit and its parent agree")
    assert (len(model.requests), state(checkout)) == (paid, before)


def test_a_lost_scenario(checkout, bisect, tmp_path):
    checkout.configure('[tool.memorybench]\nprovider = "system.py:Store"')
    checkout.write("test_suite.py", SCENARIO)
    checkout.pytest("--update-snapshots", f"--mb-out={tmp_path}/first")
    good = checkout.commit()
    culprit = checkout.edit("system.py", *BUG)
    checkout.pytest(f"--mb-out={tmp_path}/red")

    done = bisect(tmp_path / "red", "--good", good, "--shrink", "test_lost.py")

    assert (done.code, hashes_in_last_line(done)) == (1, [culprit]), done
    assert done.says("no test was written: what was lost are scenarios")


def test_an_end_that_is_not_what_it_is_said_to_be_names_no_commit(checkout, bisect, red):
    done = bisect(red, "--good", "HEAD~1", "--bad", checkout.commit())
    assert done.code == 1
    assert done.says("is not good")
    assert "First bad commit" not in done.output

    broken = bisect(red, "--good", "good", "--setup", "echo no compiler; exit 3")
    assert broken.code == 1
    assert broken.says("cannot run: --setup ended with exit code 3: no compiler")


def test_ctrl_c_removes_the_worktree(checkout, red, tmp_path):
    before, began = state(checkout), tmp_path / "began"
    arguments = ["bisect", str(red), "--good=good", f"--setup=pwd > '{began}'; sleep 100"]
    (tmp_path / "scratch").mkdir()
    process = checkout._spawn(["pytest_memorybench", *arguments], {"TMPDIR": str(tmp_path / "scratch")})
    process.folder = red
    wait_until(lambda: began.exists() or process.poll() is not None)
    assert len(checkout.git("worktree", "list").splitlines()) == 2
    process.send_signal(signal.SIGINT)
    assert checkout.finish(process).code == 2
    assert state(checkout) == before
    assert not list((tmp_path / "scratch").iterdir())


def test_what_is_said_and_refused_before_anything_runs(checkout, bisect, red, tmp_path, monkeypatch):
    estimate = bisect(red, "--good=good", "--estimate")
    assert estimate.code == 0
    # 14 for the ends, and 6 for each of 2 steps and of the 2 commits that are tried again.
    assert estimate.says("38 trials, each on 4 questions of 2 histories (24 turns)")

    assert bisect(red, "--good=nothing").refused("finds no commit 'nothing'")
    assert bisect(red, "--good=HEAD").refused("--good must be older")
    assert bisect(red, "--good=good", "--shrink=system.py").refused("writes over no file")
    assert bisect(tmp_path, "--good=good").refused("Name a run's folder")
    assert bisect(red, "--good=good", "--dataset=beam").refused("lost no question of beam")

    checkout.git("clone", "-q", "--depth=1", checkout.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    assert bisect(red, "--good=HEAD~1").refused("git fetch --unshallow")

    monkeypatch.chdir(checkout.root)
    for name in ("manifest.json", "summary.json", "questions.jsonl"):
        (red / name).write_bytes((red / name).read_bytes().replace(b'"mine"', b'"system.py:Store"'))
    assert bisect(red, "--good=good").refused("name the provider with --provider")
