"""Runs on workers that share no files with the controller."""

import json
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from tests.fake_openai import FakeOpenAI
from tests.support import right_answer, tiny_locomo

NOTES = """
from stores import Store
from systems import ask

class Notes(Store):
    def add(self, session):
        ask(" ".join(turn.text for turn in session.turns))
        super().add(session)
"""
RECORDED = ("--provider=notes:Notes", "--mb-recordings=recordings")


@pytest.fixture
def model(project):
    """The model of the provider `notes:Notes`. Its replies depend on nothing but the request."""
    shutil.copy(Path(__file__).parents[1] / "recordings" / "systems.py", project.root)
    project.write("notes.py", NOTES)
    project.configure("[tool.memorybench]\nsimilarity = false")
    with FakeOpenAI(lambda request: right_answer(request) if "What is in" in request.prompt else "Noted.") as model:
        model.keyed = lambda key: {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": key}
        yield model


def taken(project, *folders):
    """The contents of these folders, which are then deleted."""
    paths = [path for folder in folders for path in (project.root / folder).rglob("*.json*")]
    contents = {path.relative_to(project.root).as_posix(): path.read_bytes() for path in paths}
    for folder in folders:
        shutil.rmtree(project.root / folder)
    return contents


def test_baselines_and_recordings_end_at_the_controller_as_those_of_a_local_run(project, machines, model):
    one, two = (machines(**model.keyed(f"sk-of-machine-{n}")) for n in (1, 2))
    ours, root = model.keyed("sk-of-the-controller"), project.root
    common = ("test_suite.py", "--provider=notes:Notes", f"--mb-answerer={model.spec()}", "--update-snapshots")
    paths = (f"--mb-recordings={root}/recordings", f"--mb-data={root}/tiny.json", "--mb-snapshot-dir", root / "kept")
    (root / "kept").mkdir()

    remote = project.pytest(*common, *paths, "-d", one.ssh(), two.socket(), f"--mb-out={root}/remote", env=ours)

    assert remote.code == 0 and remote.says("A replay gave the same scores"), remote
    assert remote.score("accuracy") == (1, 12) and one.calls("add") and two.calls("add") and not project.calls("add")
    sessions = [request for request in model.requests if request.prompt.startswith("In room")]
    assert len(sessions) == 6
    assert {request.headers["authorization"] for request in sessions} == {f"Bearer sk-of-machine-{n}" for n in (1, 2)}
    assert not any((machine.root / name).exists() for machine in (one, two) for name in ("recordings", "kept"))
    written = taken(project, "kept", "recordings")
    assert project.pytest(*common, *paths, env=ours).code == 0
    assert taken(project, "kept", "recordings") == written and len(written) == 3


def test_a_socket_worker_records_and_a_worker_without_key_or_recordings_replays(project, machines, model):
    paying, keyless = machines(**model.keyed("sk-of-a-machine")), machines(OPENAI_BASE_URL=model.url)
    ours = {"OPENAI_BASE_URL": model.url}

    recorded = project.pytest(*RECORDED, "--update-snapshots", "-d", paying.socket(), env=model.keyed("sk-ours-0123"))
    assert recorded.code == 0 and recorded.says("A replay gave the same scores"), recorded

    replayed = project.pytest(*RECORDED, "--mb-record=none", "-d", keyless.ssh(2), env=ours)
    assert (replayed.code, replayed.verdict, len(model.requests)) == (0, "pass", 6), replayed
    assert len({call["pid"] for call in keyless.calls("add")}) == 2


@pytest.mark.parametrize("comes_back", [True, False], ids=["its process is killed", "its machine is gone"])
def test_a_dead_worker_loses_only_its_history_and_the_printed_resume_finishes(project, machines, model, comes_back):
    project.write("tiny.json", json.dumps(tiny_locomo(4)))
    # This call precedes all hooks of xdist's, and belongs to no history.
    project.write("conftest.py", "import os, systems\nif 'PYTEST_XDIST_WORKER' in os.environ: systems.ask('Hello?')")
    ours = model.keyed("sk-of-the-controller")
    both = [machines(**model.keyed(f"sk-of-machine-{n}")) for n in (0, 1)]
    noted, down = model.reply, []

    def reply(request):
        if "room0 I keep indigo" in request.prompt and not down:
            machine = both[int(request.headers["authorization"][-1])]
            down.append(machine.python)
            machine.python.chmod(0o755 if comes_back else 0o644)
            os.kill(machine.calls("add")[-1]["pid"], signal.SIGKILL)
        return noted(request)

    model.reply = reply
    run = project.pytest(*RECORDED, "--update-snapshots", "-d", *(machine.ssh() for machine in both), env=ours)

    assert (run.code, run.verdict) == (1, "incomplete") and "INTERNALERROR" not in run.output, run
    assert {row["history"] for row in run.rows if row["status"] == "ok"} == {"h1", "h2", "h3"}
    down[0].chmod(0o755)
    model.requests.clear()
    resumed = project.pytest(*shlex.split(run.output.partition("Finish it with: pytest")[2].splitlines()[0]), env=ours)
    assert resumed.code == 0 and resumed.score("recall@10") == (1, 24), resumed
    # The conftest's reply and those of the first two sessions had reached a worker, and are not paid for again.
    assert [request.prompt[:21] for request in model.requests] == ["In room0 I keep indig"]
    assert (project.root / "recordings" / "untied.jsonl").exists()


def test_a_copy_by_rsyncdir_asks_what_the_controller_s_baseline_holds(project, machines):
    machine = machines()
    sampled = project.store("--mb-sample=4", "--update-snapshots")
    copying = ("--rsyncdir", ".", "--rsyncignore=snapshots", "--tx=popen", machine.ssh(chdir=machine.home / "copy"))

    # Our flags imply -d.
    run = project.store("test_suite.py", "--mb-data=tiny.json", "--mb-sample=2", "--mb-seed=1", *copying)

    assert run.code == 0 and run.says("2 workers"), run
    assert {row["id"] for row in run.rows} >= {row["id"] for row in sampled.rows}
    assert machine.calls("add")


def test_a_leak_is_found_in_the_controller_s_data_and_never_goes_unchecked(project, machines):
    secret = "my grandmother Philomena buried seventeen brass telescopes beneath the crooked lighthouse near Tromso"
    samples = tiny_locomo()
    samples[1]["conversation"]["session_1"][1]["text"] = secret
    project.write("tiny.json", json.dumps(samples))
    project.write("leaky.py", f"import stores\nclass Leaky(stores.Store):\n    search = lambda *_: [{secret!r}]")
    machine = machines()
    shutil.copy(project.root / "tiny.json", machine.home / "only-there.json")

    assert project.pytest("--provider=leaky:Leaky", machine.ssh()).verdict == "contaminated"

    lacking = project.pytest("--provider=leaky:Leaky", "--mb-data=../only-there.json", machine.ssh())
    assert lacking.verdict == "incomplete" and lacking.says("needs the data here"), lacking


def test_scenarios_run_on_a_worker_and_a_study_is_refused(project, machines):
    suites = Path(__file__).parents[2] / "suites"
    for name in ("behaviour", "forgetting"):
        shutil.copytree(suites / name, project.root / name)
    worker = machines().ssh()

    local, remote = (project.pytest("behaviour/test_dates.py", *extra) for extra in ((), ("-d", worker)))
    assert remote.code == 0 and remote.result["scores"] == local.result["scores"], remote

    study = project.pytest("forgetting", "-d", worker)
    assert study.refused("The forgetting study runs on one machine"), study
