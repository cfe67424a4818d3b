"""The metrics that came after the first release, and those that --mb-gate chooses."""

from dataclasses import replace

import pytest

from pytest_memorybench.gate.baseline import read_baseline
from pytest_memorybench.gate.decide import decide
from tests.gate.results import JUDGED, RECALL, TEST, finding, hashed, losing, outcome, result, said, selection, update

ALL = losing([])
STRICTEST = frozenset({"inconclusive", "no-baseline", "partial"})


def with_new(values=ALL, /, deterministic=False, per_cluster=1, **columns):
    return result(
        values, also=columns, secondary=frozenset(columns), deterministic=deterministic, per_cluster=per_cluster
    )


def only(run, *metrics):
    return replace(run, gated=metrics, chosen=metrics, secondary=frozenset())


def test_new_metrics_take_nothing_from_the_main_scores_half_of_the_budget(gate):
    decision = gate(with_new(mrr=ALL), with_new(losing(range(0, 12, 2)), mrr=losing(range(50, 56))))
    assert (finding(decision).p_value, finding(decision).verdict) == (2 / 2**6, "regression")
    assert finding(decision, metric="mrr").p_value > 2 / 2**6


@pytest.mark.parametrize(("size", "expected"), [(100, "pass"), (1200, "pass"), (1300, "regression")])
@pytest.mark.parametrize("scale", [0.1, 100])
def test_the_context_may_grow_by_a_share_of_its_size(gate, size, expected, scale):
    before, after = (with_new(context_chars=[chars * scale] * 100, deterministic=True) for chars in (1000, size))
    decision = gate(before, after, thresholds={"default": 0})
    assert decision.verdict == expected
    assert len(finding(decision, metric="context_chars").lost) == (100 if expected == "regression" else 0)
    assert gate(before, after, thresholds={"context_chars": 0.5}).verdict == "pass"


def test_a_doubled_context_fails_within_one_session(gate):
    before, after = (with_new(context_chars=[chars] * 100, per_cluster=100) for chars in (1000, 2000))
    assert gate(before, after).verdict == "regression"


def test_damage_is_compared_where_the_evidence_came_back_both_times(gate):
    before = with_new(date_intact=[None] * 5 + ALL[5:])
    decision = gate(before, with_new(date_intact=ALL[5:] + [None] * 5), fail_on=STRICTEST)
    assert (outcome(decision), finding(decision, metric="date_intact").n) == (("pass", False), 90)
    assert "date_intact" not in said(decision)
    assert gate(before, with_new(date_intact=losing(range(20)))).verdict == "regression"


def test_an_older_baseline_passes_with_one_line_on_what_an_update_adds(gate):
    run = hashed(with_new(mrr=ALL, date_intact=ALL))
    decision = gate(result(ALL, retrieval=run.retrieval), run, fail_on=STRICTEST)
    assert outcome(decision) == ("pass", False)
    assert [line for line in decision.messages if "no answers" not in line] == [
        "An update of the baseline would also gate mrr, date_intact, and let the data grow."
    ]


def test_a_narrower_choice_gates_only_that_and_is_partial(gate):
    before, after = with_new(mrr=ALL), only(with_new(losing(range(20)), mrr=ALL), "mrr")
    assert outcome(gate(before, after)) == ("pass", False)
    decision = gate(before, after, fail_on=frozenset({"partial"}))
    assert decision.failed
    assert "leaves out recall@10" in said(decision)


def test_a_chosen_metric_that_the_baseline_lacks_has_no_baseline(gate):
    run = replace(with_new(**{"recall@3": ALL}), chosen=("default", "recall@3"))
    assert gate(result(ALL), run).verdict == "no-baseline"


def test_the_choice_is_stored_also_by_a_selection(settings, path):
    run = result(ALL, also={"mrr": ALL, TEST: ALL})
    update(run, settings)
    decision = update(selection(only(run, "mrr"), 0, 10), settings)
    assert (read_baseline(path).chosen, read_baseline(path).gated) == (("mrr",), ("mrr",))
    assert "gate changed from default to mrr" in said(decision)


@pytest.mark.parametrize("updated", [False, True])
def test_a_pull_request_drops_a_metric_only_with_the_label(settings, commit, updated):
    update(with_new(mrr=ALL), settings)
    commit()
    ci = replace(settings, baseline_ref="main")
    sound, broken = (only(with_new(mrr=mrr), RECALL) for mrr in (ALL, losing(range(20))))
    if updated:
        update(sound, settings)
    assert (decide(sound, ci).verdict, decide(broken, ci).verdict) == ("incomparable", "regression")
    assert "stops gating mrr" in said(decide(sound, ci))
    assert decide(sound, replace(ci, accept_drop=True)).failed is not updated


@pytest.mark.parametrize(("dataset", "named"), [("beam-500k", True), ("locomo", False), ("beamer", False)])
def test_a_corrected_loader_is_named_with_the_command(gate, settings, dataset, named):
    decision = gate(*(result(ALL, dataset=dataset, retrieval={"loader": version}) for version in (1, 2)))
    assert outcome(decision) == ("incomparable", True)
    assert ("BEAM's loader was corrected" in said(decision)) is named
    assert settings.update_command in decision.messages[-1]


def test_a_corrected_metric_is_named(gate):
    decision = gate(*(result(ALL, also={"content_hit@10": hits}) for hits in (ALL, [None] * 100)))
    assert (decision.verdict, "rubric" in said(decision)) == ("incomparable", True)


@pytest.mark.parametrize("versions", [(1, 2), (2, 3)])
def test_a_corrected_judge_leaves_retrieval_gated(gate, versions):
    old, new = (JUDGED | {"judge_rules": version} for version in versions)
    decision = gate(result(ALL, right=ALL, answers=old), result(losing(range(10)), right=ALL, answers=new))
    assert (decision.verdict, finding(decision).verdict) == ("incomparable", "regression")
    assert "The judge was corrected" in said(decision)


def test_contamination_fails_whatever_the_baseline_and_writes_none(settings, commit, path):
    mixed = result(ALL, contamination=("A result for ann holds a passage of bob.",))
    assert outcome(decide(mixed, settings)) == outcome(update(mixed, settings)) == ("contaminated", True)
    assert not path.exists()
    update(result(ALL), settings)
    commit()
    decision = decide(mixed, replace(settings, baseline_ref="main", accept_drop=True))
    assert (outcome(decision), decision.messages[0]) == (("contaminated", True), mixed.contamination[0])


@pytest.mark.parametrize(
    ("run", "expected", "warns"),
    [
        (result(ALL, deterministic=True), "recall@10 (1.000) is about 0.030.", False),
        (result([1] * 20, deterministic=True), "is about 0.150.", True),
        (result([1] * 200, per_cluster=200), "is about 0.100, if 5% of", False),
        (result([1] * 50, per_cluster=50), "is about 0.200, if 5% of", True),
        (result([1] * 50, per_cluster=50, varies=False), "is about 0.060.", False),
        (result([1] * 5), "detects no drop", True),
        (result([1] * 1500, per_cluster=6), "is about 0.020, if 5% of", False),
    ],
)
def test_writing_a_baseline_says_what_it_can_detect(settings, run, expected, warns):
    text = said(update(run, settings))
    assert (expected in text, "Warning" in text) == (True, warns), text
