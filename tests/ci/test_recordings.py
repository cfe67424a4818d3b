"""Recordings in CI: the how-to from no recording to a fork's green pull request, the drift job and the cache."""

import shutil

import pytest
import yaml

from tests.ci.conftest import LABEL, SETTINGS, Repository
from tests.ci.github import pull_request_event, run_action
from tests.ci.test_tutorial import blocks
from tests.fake_openai import FakeOpenAI

NO_KEY = {"OPENAI_API_KEY": ""}
ASKING = """
import openai, stores

class Store(stores.Store):
    def add(self, session):
        messages = [{"role": "user", "content": " ".join(turn.text for turn in session.turns)}]
        reply = openai.OpenAI().chat.completions.create(model="small", messages=messages)
        if reply.choices[0].message.content == "keep":
            super().add(session)

    def ready(self):
        pass
"""
RECORDED = SETTINGS.replace("stores.py", "asking.py").replace("\n\n", '\nrecordings = "recordings"\n\n')


@pytest.fixture
def model(monkeypatch):
    with FakeOpenAI(reply=lambda request: request.prompt if request.system else fake.verdict) as fake:
        fake.verdict = "keep"
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        monkeypatch.setenv("OPENAI_API_KEY", "the-teams-own-key")
        yield fake


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_the_how_to(tmp_path, shell, server, model):
    set_up, record, replay = blocks("how-to/recording.md", "sh")
    (provider,) = blocks("how-to/recording.md", "python")
    team = Repository.__new__(Repository)
    team.root = tmp_path / "team"
    team.root.mkdir()
    assert shell(set_up, team.root).returncode == 0
    edit(team.root / "pyproject.toml", 'provider = "bm25"', 'provider = "mine"')
    team.write("memory_provider.py", provider)
    recorded = shell(record, team.root)
    assert recorded.returncode == 0, recorded
    paid = len(model.requests)
    assert paid > 200
    replayed = shell(replay, team.root)
    assert replayed.returncode == 0, replayed

    base = team.git("rev-parse", "main")
    workflow = yaml.safe_load((team.root / ".github/workflows/memorybench.yml").read_text(encoding="utf-8"))
    inputs = workflow["jobs"]["memorybench"]["steps"][-1]["with"]

    def from_a_fork(name):
        event = pull_request_event(base, team.commit(), source="someone/agent")
        action = team.root / ".github/actions/memorybench/action.yml"
        return run_action(team.root, tmp_path / name, server, event, file=action, variables=NO_KEY, **inputs)

    team.git("switch", "-q", "-c", "fork")
    edit(team.root / "memory_provider.py", "text.lower()", "text.casefold()")
    green = from_a_fork("search")
    assert not green.failed, green.log
    assert green.summary.startswith("## Memory gate: passed")

    edit(team.root / "memory_provider.py", "List the facts", "List all the facts")
    red = from_a_fork("prompt")
    assert red.failed
    assert "incomplete" in red.summary
    assert len(model.requests) == paid


@pytest.fixture
def recorded(repository, model):
    """The base's provider asks the model whether to keep each session, and its replies are committed."""
    repository.git("switch", "-q", "main")
    repository.write("asking.py", ASKING)
    repository.configure(RECORDED)
    run = repository.pytest("--update-snapshots")
    assert run.code == 0, run
    repository.commit()
    repository.git("switch", "-q", "-C", "change")
    model.requests.clear()
    return repository


def test_changed_recordings_are_shown_and_from_a_fork_need_the_label(recorded, gate, model):
    edit(recorded.root / "asking.py", '" ".join', '", ".join')
    # The key is at hand, but what CI paid for would be missing for everyone else.
    stale = gate()
    assert (stale.code, stale.verdict, len(model.requests)) == (1, "incomplete", 0)

    assert recorded.pytest().code == 0
    own = gate()
    assert own.code == 0, own
    assert own.says("Recordings: recordings/")
    fork = gate("--fork")
    assert (fork.code, fork.verdict) == (1, "pass")
    assert fork.says("comes from a fork and changes recordings")
    assert gate("--fork", LABEL).code == 0


def test_a_fork_cannot_choose_other_replies_through_its_settings(recorded, gate):
    recorded.configure(RECORDED.replace("\n\n", '\nrecord_ignore = ["added to the prompt"]\n\n'))
    masked = gate("--fork")
    assert masked.code == 1
    assert masked.says("Recordings: tool.memorybench.record-ignore")

    recorded.git("switch", "-q", "main")
    recorded.configure('addopts = "--mb-recordings=recordings"' + SETTINGS.replace("stores.py", "asking.py"))
    hidden = gate("--fork")
    assert hidden.code == 1
    assert hidden.says("used recordings that this job was not told of")


def test_the_drift_job_records_anew_beside_the_committed_recordings(recorded, gate, model, tmp_path):
    model.verdict = "drop"
    assert gate("--baseline-ref=").code == 0
    drifted = gate("--baseline-ref=", "--record=all")
    assert (drifted.code, drifted.verdict) == (1, "regression")
    assert recorded.git("status", "--porcelain") == ""
    assert any("drop" in path.read_text(encoding="utf-8") for path in tmp_path.glob("out/recordings/*/*/*.jsonl"))


def test_the_base_fills_the_cache_and_a_fork_only_replays_it(recorded, server, model, tmp_path):
    recorded.git("switch", "-q", "main")
    recorded.git("rm", "-qr", "recordings")
    base = recorded.commit()
    inputs = {"suites": "test_suite.py", "cache-recordings": "true"}
    push = run_action(recorded.root, tmp_path / "push", server, {}, **inputs)
    assert not push.failed, push.log
    paid = len(model.requests)
    assert paid

    # A fork that has been deleted has no repository.
    event = pull_request_event(base, recorded.commit(), source=None)
    evicted = run_action(recorded.root, tmp_path / "evicted", server, event, record="new", **inputs)
    assert evicted.failed
    restored = evicted.used["Restore recordings"]["path"].replace("/evicted/", "/fork/")
    shutil.copytree(push.used["Save recordings"]["path"], restored)
    fork = run_action(recorded.root, tmp_path / "fork", server, event, variables=NO_KEY, **inputs)
    assert not fork.failed, fork.log
    assert len(model.requests) == paid


@pytest.mark.parametrize(("mode", "said"), [("some", "must be new, none or all"), ("all", "needs recordings")])
def test_a_mode_that_cannot_apply_is_refused(gate, mode, said):
    assert gate(f"--record={mode}").refused(said)


@pytest.mark.parametrize("what", ["recordings", "model replies"])
def test_a_pull_request_keeps_its_own_cache_only_until_its_base_moves(server, tmp_path, what):
    caches = {"main": [], "own": [], "fork": []}

    def job(name, branch, event):
        """The job whose entry it restores. GitHub tries all keys in the branch's cache, then all in the base's."""
        restore, save = (
            run_action(tmp_path, tmp_path / name, server, event, only=step, **{"cache-recordings": "true"}).used.get(
                step
            )
            for step in (f"Restore {what}", f"Save {what}")
        )
        keys = [restore["key"], *restore["restore-keys"].split()]
        entries = ((key, *entry) for scope in (branch, "main") for key in keys for entry in reversed(caches[scope]))
        restored = next((saver for key, saved, saver in entries if saved.startswith(key)), None)
        if save:
            caches[branch].append((save["key"], name))
        return restored

    assert job("push1", "main", {}) is None
    assert job("opened", "own", pull_request_event("aaa", "h1")) == "push1"
    assert job("labelled", "own", pull_request_event("aaa", "h1")) == "opened"
    from_a_fork = pull_request_event("bbb", "h3", source="someone/agent")
    assert job("early", "fork", from_a_fork) == "push1"
    assert job("push2", "main", {}) == "push1"
    assert job("rebased", "own", pull_request_event("bbb", "h2")) == "push2"
    assert job("again", "fork", from_a_fork) == ("push2" if what == "recordings" else "early")
