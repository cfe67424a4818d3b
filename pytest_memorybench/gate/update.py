"""The baseline that an update leaves, and how one baseline differs from another."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pytest_memorybench.core.scored import PASS_RATE, Result, Scored
from pytest_memorybench.core.wording import count, listed
from pytest_memorybench.gate.assess import answer_metrics
from pytest_memorybench.gate.paired import Rule, judge, pair_up, rounded
from pytest_memorybench.gate.settings import GateSettings, overriding, threshold_for
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.wording import differences, what_moved


def obstacles(result: Result, old: Baseline) -> list[str]:
    """The parts of the fingerprints that forbid merging this selection: the rest would keep values of another kind."""
    ran = {question.id for question in result.questions}
    rest = [question for question in old.questions if question.id not in ran] if result.partial else []
    found = differences(old.retrieval, result.retrieval) if rest else []
    rest_has_answers = any(question.metrics.keys() & old.answer_metrics for question in rest)
    if rest_has_answers and old.answers is not None and result.answers is not None:
        found += differences(old.answers, result.answers)
    return found


def updated(result: Result, old: Baseline | None, settings: GateSettings) -> Baseline:
    """The run's values, beside those of `old` that still compare and that the run did not set out to measure."""
    thresholds = overriding(old.thresholds if old else {}, settings.thresholds)
    if old is None or differences(old.retrieval, result.retrieval):
        old = Baseline(result.dataset, result.provider, (), (), result.retrieval)
    ran = {question.id for question in result.questions}
    rest = [question for question in old.questions if question.id not in ran] if result.partial else []
    of_answers = answer_metrics(result, old)
    if result.answers is None:
        of_answers &= old.answer_metrics
    kept = _kept_metrics(result, old, of_answers)
    questions = sorted([*rest, *_lines(result, old, kept)], key=lambda question: question.id)
    measured = {metric for question in questions for metric in question.metrics}
    of_answers &= measured
    return Baseline(
        dataset=result.dataset,
        provider=result.provider,
        questions=tuple(questions),
        gated=_in_order(result, old, measured),
        retrieval=dict(result.retrieval),
        answers=(old.answers if result.answers is None else dict(result.answers)) if of_answers else None,
        answer_metrics=of_answers,
        deterministic=result.deterministic and (old.deterministic or not rest),
        thresholds=thresholds,
        fail_on=frozenset(settings.fail_on),
        noise=old.noise if rest else _noise(result, old, measured),
    )


def changes(old: Baseline, new: Baseline) -> list[str]:
    """Sentences on every way in which `new` differs from `old`."""
    if changed := differences(old.retrieval, new.retrieval):
        found = [f"The fingerprint changed in {listed(changed)}, so none of the earlier values carry over."]
        if old.answers is not None and new.answers is None:
            found.append("The earlier answers were dropped with them; an update with an answerer records new ones.")
        return found + _changed_settings(old, new)
    found, metrics = [], list(new.gated)
    if old.answers is not None and new.answers is not None and (changed := differences(old.answers, new.answers)):
        found.append(f"The answers' fingerprint changed in {listed(changed)}, so the earlier answers were replaced.")
        metrics = [metric for metric in metrics if metric not in new.answer_metrics]
    found += what_moved(judge(pair_up(old.questions, new.questions, metrics), Rule(lambda name, metric: 0.0)))
    found += _only_in(new, old, "Added") + _only_in(old, new, "Removed") + _changed_settings(old, new)
    return found or ([] if old == new else ["No score or threshold changed, but other details did."])


def _kept_metrics(result: Result, old: Baseline, of_answers: frozenset[str]) -> set[str]:
    """The metrics whose old values stay on a question that ran, wherever the run has none."""
    tests = {metric for metric in old.gated if metric.startswith(PASS_RATE)}
    if result.answers is None:
        return tests | of_answers
    return tests - old.answer_metrics if differences(old.answers or {}, result.answers) else tests


def _lines(result: Result, old: Baseline, kept: Collection[str]) -> list[Scored]:
    before = {question.id: question.metrics for question in old.questions}
    names = {*result.gated, *(old.gated if result.partial else ())}
    if result.answers is None:
        names -= result.answer_metrics
    return [
        replace(
            q, metrics=rounded(before.get(q.id, {}), kept) | rounded(q.metrics, names), tags=tuple(sorted(set(q.tags)))
        )
        for q in result.questions
    ]


def _in_order(result: Result, old: Baseline, measured: set[str]) -> tuple[str, ...]:
    """The dataset's metrics, headline first, then the tests by name, in whatever order they ran."""
    tests = {metric for metric in measured if metric.startswith(PASS_RATE)}
    others = measured - tests
    return (*(metric for metric in dict.fromkeys((*result.gated, *old.gated)) if metric in others), *sorted(tests))


def _noise(result: Result, old: Baseline, stored: set[str]) -> dict[str, dict[str, float]]:
    """Noise belongs to the values that it was measured with, and goes when they are replaced."""
    renewed = stored & {metric for question in result.questions for metric in question.metrics}
    noise = {
        name: rounded(old.noise.get(name, {}), stored - renewed) | rounded(result.noise.get(name, {}), renewed)
        for name in {*old.noise, *result.noise}
    }
    return {name: values for name, values in noise.items() if values}


def _only_in(one: Baseline, other: Baseline, verb: str) -> list[str]:
    others = {question.id: question.metrics for question in other.questions}
    questions = [question.id for question in one.questions if question.id not in others]
    found = [f"{verb} {count(len(questions))}: {listed(questions)}."] if questions else []
    for metric in one.gated:
        if number := sum(q.id in others and metric in q.metrics and metric not in others[q.id] for q in one.questions):
            found.append(f"{verb} {metric} for {count(number)}.")
    return found


def changed_thresholds(old: Mapping[str, float], new: Mapping[str, float]) -> list[str]:
    pairs = ((name, threshold_for(name, old), threshold_for(name, new)) for name in sorted({*old, *new}))
    return [f"{name} from {before:g} to {after:g}" for name, before, after in pairs if before != after]


def _changed_settings(old: Baseline, new: Baseline) -> list[str]:
    found = []
    if changed := changed_thresholds(old.thresholds, new.thresholds):
        found.append(f"The noise threshold changed: {', '.join(changed)}.")
    noise = [
        f"{name} {metric} from {before:g} to {after:g}"
        for name in sorted({*old.noise, *new.noise})
        for metric in sorted({*old.noise.get(name, {}), *new.noise.get(name, {})})
        if (before := old.noise.get(name, {}).get(metric, 0.0)) != (after := new.noise.get(name, {}).get(metric, 0.0))
    ]
    if noise:
        found.append(f"The noise measured by --mb-repeats changed: {listed(noise)}.")
    if old.fail_on != new.fail_on:
        was, now = (",".join(sorted(baseline.fail_on)) or "nothing" for baseline in (old, new))
        found.append(f"The setting fail-on changed from {was} to {now}.")
    if old.deterministic != new.deterministic:
        found.append(f"The provider {'now' if new.deterministic else 'no longer'} counts as deterministic.")
    return found
