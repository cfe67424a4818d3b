from dataclasses import replace

import pytest

from pytest_memorybench.gate.baseline import read_baseline
from pytest_memorybench.gate.decide import decide
from pytest_memorybench.gate.differences import compare
from pytest_memorybench.gate.edits import present_ids
from tests.gate.results import RECALL, finding, hashed, losing, outcome, result, said, selection, update


def run(n=19, lost=(), **hashes):
    return hashed(result(losing(lost, n), deterministic=True), **hashes)


@pytest.fixture
def ci(settings, commit):
    update(run(), settings)
    commit()
    return replace(settings, baseline_ref="main", fail_on=frozenset({"no-baseline", "partial"}))


def test_added_questions_leave_the_old_ones_gated_and_need_no_label(settings, ci):
    assert outcome(decide(run(20), settings)) == ("no-baseline", False)
    update(run(20), settings)
    assert outcome(decide(run(20), ci)) == ("pass", False)
    assert decide(run(20, range(10)), ci).verdict == "regression"
    assert compare(run(), run(20)).unlike == []


@pytest.mark.parametrize("hashes", [True, False])
def test_an_accepted_drop_shows_the_old_scores(settings, commit, hashes):
    update(run() if hashes else result(losing([], 19)), settings)
    commit()
    worse = run(20, range(10))
    update(worse, settings)
    decision = decide(worse, replace(settings, baseline_ref="main", accept_drop=True))
    found = finding(decision)
    assert (decision.failed, found.verdict, found.baseline, found.value) == (False, "accepted", 1, 9 / 19)


def test_the_fall_of_a_history_that_grew_shows_as_accepted(settings, ci):
    broken = run(lost=range(2, 19, 3), histories={"history-2": "one more session"})
    update(broken, settings)
    decision = decide(broken, replace(ci, accept_drop=True))
    found = finding(decision)
    assert (decision.failed, found.verdict, found.baseline, found.value) == (False, "accepted", 1, 13 / 19)


@pytest.mark.parametrize(
    ("edit", "sentence", "left"),
    [
        ({"n": 18}, "lost 1 question: q018", 18),
        ({"questions": {"q018": "another key"}}, "changed for 1 question, left ungated: q018", 18),
        ({"histories": {"history-2": "another turn"}}, "histories changed: history-2", 13),
    ],
)
def test_removing_or_changing_needs_the_label_and_the_rest_stay_gated(settings, ci, edit, sentence, left):
    update(run(**edit), settings)
    decision = decide(run(**edit), ci)
    assert (outcome(decision), finding(decision).n) == (("incomparable", True), left)
    assert sentence in said(decision)
    assert decide(run(lost=range(6), **edit), ci).verdict == "regression"
    assert not decide(run(**edit), replace(ci, accept_drop=True)).failed


def test_a_question_inserted_above_others_only_renames_them(settings):
    update(run(lost=[0]), settings)
    moved = {f"q{i + 3:03}": f"text of q{i:03}" for i in range(19)} | {f"q{i:03}": f"new {i}" for i in range(3)}
    decision = decide(run(22, lost=[3], questions=moved), settings)
    assert (decision.failed, finding(decision).n, finding(decision).lost) == (False, 19, ())


def test_another_loader_sets_aside_only_what_it_reads_differently(gate):
    def loaded(made, version):
        return replace(made, dataset="beam", retrieval={**made.retrieval, "loader": version})

    assert not gate(loaded(run(), 1), loaded(run(20), 2)).failed
    decision = gate(loaded(run(), 1), loaded(run(questions={"q003": "corrected"}), 2))
    assert (decision.verdict, finding(decision).n) == ("incomparable", 18)
    assert "BEAM's loader was corrected" in said(decision)


def test_each_of_two_equal_questions_is_matched_once():
    old, new = {"a": "x", "b": "x", "c": "y", "d": "z"}, {"a": "new", "b": "x", "c": "x", "d": "edited"}
    assert present_ids(old, new) == {"a": "c", "b": "b", "d": "d"}


def test_a_selection_updates_grown_data_unless_it_leaves_out_a_changed_question(settings, path):
    update(run(), settings)
    assert update(selection(run(20, questions={"q000": "edited"}), 19, 20), settings).verdict == "incomparable"
    assert update(selection(run(20), 19, 20), settings).verdict == "updated"
    assert read_baseline(path).hashes == run(20).hashes


def test_a_changed_question_keeps_no_earlier_answer(settings, path):
    update(hashed(result([1, 1], right=[1, 1])), settings)
    update(hashed(result([1, 1]), {"q001": "edited"}), settings)
    assert [q.metrics for q in read_baseline(path).questions] == [{RECALL: 1, "accuracy": 1}, {RECALL: 1}]


def test_a_selection_that_covers_its_baseline_is_not_partial(gate):
    sample = selection(run(), 0, 10)
    assert outcome(gate(sample, sample, fail_on=frozenset({"partial", "no-baseline"}))) == ("pass", False)
    assert gate(sample, selection(run(), 0, 9), fail_on=frozenset({"partial"})).failed
