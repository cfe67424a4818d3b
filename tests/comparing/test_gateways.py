"""Workers behind xdist gateways, each with a folder and caches of its own, as on another machine."""

import json
import shutil

from tests.fake_openai import FakeOpenAI
from tests.support import SUITE


def conversation(room):
    turns = [{"id": f"t{n}", "speaker": "Ana", "text": f"In {room} I keep amber inside box{n} now."} for n in range(6)]
    questions = [
        {"question": f"What is in box{n} of {room}?", "answer": "amber", "evidence": f"t{n}"} for n in range(6)
    ]
    return {"id": room, "sessions": [{"turns": turns}], "questions": questions}


def files(folder):
    return {path.name for path in folder.rglob("*") if path.is_file()}


def test_workers_that_share_no_folder_give_the_same_run_within_one_limit(project, tmp_path):
    project.write("tiny.json", json.dumps({"conversations": [conversation(f"room{n}") for n in range(4)]}))
    project.write("test_suite.py", SUITE.replace('"locomo"', '"custom"'))
    project.configure("[tool.memorybench]\nsimilarity = false")
    machines = [tmp_path / f"machine{n}" for n in (1, 2)]
    gateways = ["--dist=load"]
    for machine in machines:
        shutil.copytree(project.root, machine / project.root.name)
        caches = f"env:MEMORYBENCH_CACHE={machine / 'cache'}//env:MEMORYBENCH_DATA={machine / 'data'}"
        gateways.append(f"--tx=popen//chdir={machine / project.root.name}//{caches}")

    with FakeOpenAI(lambda request: "amber") as model:
        common = (f"--mb-answerer={model.spec()}", "--update-snapshots")
        stopped = project.store(*common, *gateways, "--mb-max-calls=10", "--mb-out=remote")
        assert (stopped.code, stopped.verdict, len(model.requests)) == (1, "incomplete", 10), stopped
        assert not project.baselines()

        remote = project.store(*common, *gateways, "--mb-resume=remote")
        assert (remote.code, len(model.requests)) == (0, 24), remote
        assert remote.score("accuracy") == (1, 24) and remote.result["spending"][0]["calls"] == 24
        assert not project.calls("search")
        for machine in machines:
            assert "calls.log" in files(machine) and files(machine / "cache")
            assert not files(machine) & {"manifest.json", "questions.jsonl", "summary.json", *project.baselines()}

        baselines = project.baselines()
        shutil.rmtree(project.root / "snapshots")
        local = project.store(*common)
        # The controller's cache holds none of the workers' replies.
        assert len(model.requests) == 48
    assert local.result["scores"] == remote.result["scores"] and project.baselines() == baselines
