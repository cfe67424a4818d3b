"""What a pull request can try in order to pass, against real pytest and a real git repository."""

import json
import shutil

import pytest

from tests.ci.conftest import DROP, LABEL, SETTINGS
from tests.ci.github import pull_request_event


def test_a_label_needs_the_updated_baseline_and_looser_settings_do_not_help(repository, gate):
    repository.configure(SETTINGS.replace("\n\n", '\nnoise-threshold = 0.9\nsnapshot-dir = "elsewhere"\n\n') + DROP)
    repository.write(f"elsewhere/{repository.baseline.parent.name}/mine.json", repository.lowered.decode())
    run = gate(LABEL)
    assert (run.code, run.verdict) == (1, "regression")
    assert run.says("it has not been updated")
    # The commands are for a checkout with the artifact in it, and not for the runner's folders.
    assert run.says("--mb-only=out/run") and run.says("memorybench diagnose out/run")
    assert run.says(f"memorybench bisect out/run --good={repository.git('rev-parse', 'main')[:12]}")
    assert run.says("tool.memorybench.noise-threshold was not set, and is now 0.9")
    assert run.says('tool.memorybench.snapshot-dir was not set, and is now "elsewhere"')


def test_addopts_cannot_stand_in_for_the_label(repository, gate):
    repository.configure(f'addopts = "--mb-accept-drop --mb-baseline-ref=HEAD"\n{SETTINGS}{DROP}')
    repository.baseline.write_bytes(repository.lowered)
    run = gate()
    assert run.code == 1
    assert run.says("passed only through the project's own pytest settings"), run
    assert run.says("tool.pytest.ini_options.addopts was not set")
    assert run.says("mine.json (changed)")


def test_addopts_cannot_stand_in_for_the_updated_baseline(repository, gate):
    repository.configure(f'addopts = "--mb-update-snapshots"\n{SETTINGS}{DROP}')
    run = gate(LABEL)
    assert run.code == 1
    assert run.says("The run wrote baselines"), run


def test_leaving_out_the_lost_questions_fails_whatever_the_exit_code(repository, gate):
    repository.configure(SETTINGS + DROP)
    repository.write("pytest.ini", "[pytest]\naddopts = -k 'not temporal'\n")
    repository.write("conftest.py", FORCE_SUCCESS)
    run = gate()
    assert run.code == 1
    assert run.says("--mb-fail-on=partial"), run
    assert run.says("conftest.py (added), pytest.ini (added)")


def test_a_sample_with_a_chosen_metric_is_green_and_cannot_drop_it(repository, gate):
    def choose(metrics):
        repository.configure(SETTINGS.replace("\n\n", f'\nsample = 8\ngate = "{metrics}"\n\n'))
        assert repository.pytest("--update-snapshots").code == 0

    repository.baseline.unlink()
    choose("default,recall@3")
    repository.git("branch", "-f", "main", repository.commit())
    run = gate()
    assert (run.code, run.verdict) == (0, "pass"), run
    choose("default")
    run = gate()
    assert (run.code, run.says("stops gating recall@3")) == (1, True), run


FORCE_SUCCESS = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session):
    yield
    session.exitstatus = 0
"""


def test_deleting_a_baseline_that_still_runs_fails(repository, gate):
    repository.baseline.unlink()
    run = gate(LABEL)
    assert (run.code, run.verdict) == (1, "pass")
    assert run.says("is deleted, though it still runs")


def test_the_projects_own_conditions_still_apply(repository, gate):
    # One question of each history is too few for a regression.
    repository.configure(SETTINGS.replace("\n\n", '\nfail-on = ["inconclusive"]\n\n') + 'miss = ["box0"]')
    run = gate("--baseline-ref=")
    assert (run.code, run.verdict) == (1, "inconclusive")


def test_an_emptied_suite_fails_and_changes_are_shown_without_secrets(repository, gate):
    repository.write("test_suite.py", "def test_nothing():\n    pass\n")
    repository.write("suites/pyproject.toml", "")
    repository.configure(f'{SETTINGS}api_key = "a-key-that-was-committed"\n')
    run = gate(LABEL)
    assert run.code == 1
    assert run.says("Nothing was measured (exit code 0)")
    assert run.says("pytest's configuration: suites/pyproject.toml (added).")
    assert run.says("providers.mine.api_key was not set")
    assert "a-key-that" not in run.output
    assert run.says("Suites: test_suite.py (changed)")


def test_another_name_for_the_provider_needs_the_label_and_the_old_baseline_gone(repository, gate):
    repository.configure((SETTINGS + DROP).replace("mine", "other"))
    repository.baseline.with_name("other.json").write_bytes(repository.lowered.replace(b'"mine"', b'"other"'))
    name = f"{repository.baseline.parent.name}/mine.json"
    kept = gate(LABEL)
    assert (kept.code, kept.verdict) == (1, "pass")
    assert kept.says(f"Nothing ran against these baselines: {name}")

    repository.baseline.unlink()
    deleted = gate()
    assert deleted.code == 1
    assert deleted.says(f"These baselines are deleted and no longer gated: {name}")
    assert gate(LABEL).code == 0


ANSWERING = """
import stores

class Store(stores.Store):
    def answer(self, query):
        return "amber"
"""


def test_turning_the_answers_off_needs_the_label_and_a_baseline_without_them(repository, gate):
    without_answers = repository.baseline.read_bytes()
    repository.git("switch", "-q", "main")
    repository.write("answering.py", ANSWERING)
    answering = SETTINGS.replace("stores.py", "answering.py")
    repository.configure(answering.replace("\n\n", '\nanswerer = "provider"\nsimilarity = false\n\n'))
    assert repository.pytest("--update-snapshots").code == 0
    repository.commit()
    repository.git("switch", "-q", "-C", "change")
    repository.configure(answering)
    run = gate(LABEL)
    assert (run.code, run.result["gate"]["failed"]) == (1, False)
    assert run.says("The base gates the answers of mine")
    repository.baseline.write_bytes(without_answers)
    assert gate(LABEL).code == 0


def test_a_shard_fails_alone_and_is_gated_once_merged(repository, gate, tmp_path):
    repository.configure(SETTINGS + DROP)
    repository.baseline.write_bytes(repository.lowered)
    repository.write("snapshots/nightly/slow.json", "{}")
    alone = gate("--args=--mb-shard=1/2")
    assert alone.code == 1
    assert alone.says("The run is a shard, which is not gated")

    shutil.copytree(alone.folder, tmp_path / "shards/one")
    assert repository.pytest("--mb-shard=2/2", f"--mb-out={tmp_path / 'shards/two'}").code == 0
    merging = (f"--shards={tmp_path / 'shards'}", "--baselines=*/mine.json")
    merged = gate(*merging)
    assert (merged.code, merged.verdict) == (1, "regression"), merged
    assert merged.score("recall@10") == (pytest.approx(8 / 12), 12)
    accepted = gate(*merging, LABEL)
    assert accepted.code == 0, accepted


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--baseline-ref=origin/main"], "The checkout lacks the base commit origin/main"),
        (["--suites="], "No suite was named"),
        (["--shards=nowhere"], "There is no run folder in nowhere"),
    ],
)
def test_a_job_that_cannot_start_says_why(gate, arguments, said):
    assert gate(*arguments).refused("Memory gate: failed", said)


@pytest.mark.parametrize(
    ("kind", "said"),
    [("pull_request", f"lacks the base commit {'a' * 40}"), ("pull_request_target", "Use pull_request.")],
)
def test_the_heads_own_parent_is_never_taken_for_the_base(gate, tmp_path, monkeypatch, kind, said):
    (tmp_path / "event").write_text(json.dumps(pull_request_event("a" * 40, "b" * 40)), encoding="utf-8")
    monkeypatch.setenv("GITHUB_EVENT_NAME", kind)
    for name, file in {"EVENT_PATH": "event", "STEP_SUMMARY": "summary", "OUTPUT": "output"}.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(tmp_path / file))
    assert gate("--github").refused(said)
