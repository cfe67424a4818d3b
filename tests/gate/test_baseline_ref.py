import shutil
from dataclasses import replace

import pytest

from pytest_memorybench.gate.decide import check_baseline, decide
from pytest_memorybench.support.errors import UsageError
from tests.gate.results import RECALL, TEST, losing, result, said, selection, update

GOOD, WORSE = result(losing([])), result(losing(range(10)))


@pytest.fixture
def ci(settings, commit):
    update(GOOD, settings)
    commit()
    return replace(settings, baseline_ref="main")


def test_lowering_the_baseline_does_not_pass_and_is_shown(settings, ci):
    assert decide(GOOD, ci).verdict == "pass"
    update(WORSE, settings)
    verdict = decide(WORSE, ci)
    assert (verdict.verdict, verdict.failed) == ("regression", True)
    assert "In overall: recall@10 1.000 to 0.900" in said(verdict)
    assert "The working tree changes this baseline." in decide(GOOD, ci).messages


def test_loosening_the_gate_does_not_pass_and_is_shown(settings, ci):
    verdict = decide(WORSE, replace(ci, thresholds={RECALL: 0.5}))
    assert verdict.failed
    assert "recall@10 from 0.004 to 0.5" in said(verdict)
    update(replace(GOOD, noise={"overall": {RECALL: 0.7}}), settings, thresholds={"default": 0.5})
    verdict = decide(WORSE, ci)
    assert verdict.failed
    assert "default from 0.004 to 0.5" in said(verdict)
    assert "overall recall@10 from 0 to 0.7" in said(verdict)


def test_the_stricter_setting_applies_whichever_side_has_it(settings, commit):
    update(GOOD, settings, thresholds={"default": 0.5}, fail_on=frozenset({"partial"}))
    commit()
    ci = replace(settings, baseline_ref="main")
    assert not decide(WORSE, ci).failed
    assert decide(WORSE, replace(ci, thresholds={"default": 0.01})).failed
    assert decide(selection(GOOD, 0, 10), ci).failed


def test_deleting_the_baseline_or_updating_in_ci_does_not_pass(ci):
    shutil.rmtree(ci.snapshot_dir)
    assert "deletes this baseline" in said(decide(WORSE, ci))
    assert decide(WORSE, replace(ci, accept_drop=True)).failed
    assert decide(result([], status="skipped"), ci).failed
    assert update(WORSE, ci).verdict == "regression"
    assert update(GOOD, ci).verdict == "updated"


@pytest.mark.parametrize("changed", [WORSE, replace(GOOD, retrieval={"k": 5})])
def test_a_drop_is_accepted_only_with_the_updated_baseline(settings, ci, changed):
    labelled = replace(ci, accept_drop=True)
    assert decide(changed, labelled).failed
    update(changed, settings)
    assert decide(changed, ci).failed
    verdict = decide(changed, labelled)
    assert (verdict.verdict, verdict.failed) == ("pass", False)
    assert verdict.messages[0].startswith("Accepted")
    assert decide(replace(changed, questions=result(losing(range(30))).questions), labelled).failed


def test_the_label_accepts_no_baseline_that_hides_the_drop(settings, ci, path):
    labelled = replace(ci, accept_drop=True)
    update(GOOD, settings, thresholds={"default": 0.5})
    assert decide(WORSE, labelled).failed
    path.unlink()
    update(selection(WORSE, 10, 100), settings)
    assert decide(WORSE, labelled).failed
    update(result([None] * 100, also={TEST: losing([])}), settings)
    assert decide(result(losing(range(10)), also={TEST: losing([])}), labelled).failed


def test_adding_a_baseline_or_answers_needs_no_label(settings, commit):
    commit()
    ci = replace(settings, baseline_ref="main", fail_on=frozenset({"no-baseline"}))
    assert decide(GOOD, ci).failed
    update(GOOD, settings)
    assert "main has none" in said(decide(GOOD, ci))
    assert (decide(GOOD, ci).failed, decide(WORSE, ci).failed) == (False, True)
    commit()
    answered = result(losing([]), right=losing([]))
    assert decide(answered, ci).failed
    update(answered, settings)
    assert decide(answered, ci).verdict == "pass"
    assert decide(result(losing([]), right=losing(range(10))), replace(ci, fail_on=frozenset())).failed


@pytest.mark.parametrize("ref", ["mian", "--output=written", "", "main\0", "^main", "main..main", "main:snapshots"])
def test_a_bad_ref_stops_the_run(ci, ref, tmp_path):
    with pytest.raises(UsageError, match="--mb-baseline-ref"):
        check_baseline("tiny", "store", replace(ci, baseline_ref=ref))
    assert {entry.name for entry in tmp_path.iterdir()} == {".git", "snapshots"}


def test_a_corrupt_baseline_on_the_ref_is_named(ci, commit, path):
    path.write_bytes(b"{")
    commit()
    path.unlink()
    with pytest.raises(UsageError, match=r"main:snapshots/tiny/store\.json is corrupt"):
        check_baseline("tiny", "store", ci)


def test_a_missing_git_is_named(ci, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="needs a working git"):
        check_baseline("tiny", "store", ci)


def test_giving_up_determinism_loosens_nothing(settings, commit):
    update(replace(GOOD, deterministic=True), settings)
    commit()
    verdict = decide(result(losing(range(3))), replace(settings, baseline_ref="main"))
    assert verdict.verdict == "regression"
    assert "no longer deterministic" in said(verdict)
