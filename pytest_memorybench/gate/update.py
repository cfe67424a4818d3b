"""The baseline that an update leaves, and how one baseline differs from another."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from pytest_memorybench.core.scored import LACKS_MODEL, DataHashes, Result, Scored, varies_of
from pytest_memorybench.gate.assess import answer_metrics, no_longer_chosen
from pytest_memorybench.gate.comparison import Comparison, rounded
from pytest_memorybench.gate.edits import edits_between, fingerprints
from pytest_memorybench.gate.rule import Rule, assess_changes
from pytest_memorybench.gate.settings import GateSettings, overriding, threshold_for
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.wording import differences, what_moved
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.support.wording import count, listed

_Value = TypeVar("_Value")


def obstacles(result: Result, old: Baseline) -> list[str]:
    """The parts of the fingerprints that keep a selection from being merged into the baseline."""
    edits, ran = edits_between(old, result), {question.id for question in result.questions}
    rest = [question for question in edits.earlier(old).questions if question.id not in ran] if result.partial else []
    edited = (rest and edits.unlike) or set(edits.changed) - ran
    found = differences(*fingerprints(old, result)) if edited else []
    rest_has_answers = any(question.metrics.keys() & old.answer_metrics for question in rest)
    if rest_has_answers and old.answers is not None and result.answers is not None:
        found += differences(old.answers, result.answers)
    return found


def updated(result: Result, old: Baseline | None, settings: GateSettings) -> Baseline:
    """The new baseline: the run's values, and those of `old` that still compare and were not measured again."""
    thresholds = overriding(old.thresholds if old else {}, settings.thresholds)
    if old is None or (edits := edits_between(old, result)).unlike:
        old = Baseline(result.dataset, result.provider, "complete", (), (), result.retrieval)
    else:
        old = _without(edits.earlier(old), no_longer_chosen(result, old))
    ran = {question.id for question in result.questions}
    rest = [question for question in old.questions if question.id not in ran] if result.partial else []
    of_answers = answer_metrics(result, old)
    if result.answers is None:
        of_answers &= old.answer_metrics
    kept = _kept_metrics(result, old, of_answers)
    lines = (question for question in _lines(result, old, kept) if LACKS_MODEL not in question.tags)
    questions = sorted([*rest, *lines], key=lambda question: question.id)
    measured = {metric for question in questions for metric in question.metrics}
    of_answers &= measured
    return Baseline(
        dataset=result.dataset,
        provider=result.provider,
        status="complete",
        questions=tuple(questions),
        gated=_in_order(result, old, measured),
        retrieval=dict(result.retrieval),
        adapter=result.adapter,
        answers=(old.answers if result.answers is None else dict(result.answers)) if of_answers else None,
        answer_metrics=of_answers,
        deterministic=result.deterministic and not result.replay_differs and (old.deterministic or not rest),
        varies=varies_of([result.varies, old.varies] if rest else [result.varies]),
        thresholds=thresholds,
        fail_on=frozenset(settings.fail_on),
        noise=_only(old.noise, measured) if rest else _noise(result, old, measured),
        chosen=result.chosen,
        secondary=(result.secondary | (old.secondary - set(result.gated))) & measured,
        sampled=old.sampled if rest else result.sampled,
        hashes=DataHashes(
            _picked({q.history for q in questions}, old.hashes.histories, result.hashes.histories),
            _picked([q.id for q in questions], old.hashes.questions, result.hashes.questions),
        ),
        retrieved=_picked([q.id for q in rest], old.retrieved) | _picked(ran, result.retrieved),
        replies=_replies(result, old, rest),
    )


def _replies(result: Result, old: Baseline, rest: Sequence[Scored]) -> dict[str, str]:
    """The digest of the model's replies for each history. One whose values come from two runs has none."""
    kept, ran = ({question.history for question in questions} for questions in (rest, result.questions))
    return _picked(kept - ran, old.replies) | _picked(ran - kept, result.replies if result.replays_exactly else {})


def _without(old: Baseline, metrics: Collection[str]) -> Baseline:
    gated = tuple(metric for metric in old.gated if metric not in metrics)
    lines = (replace(question, metrics=rounded(question.metrics, gated)) for question in old.questions)
    return replace(old, gated=gated, questions=tuple(lines)) if metrics else old


def _picked(keys: Iterable[str], *sources: Mapping[str, _Value]) -> dict[str, _Value]:
    """The values of those keys, in their sorted order. A later source wins."""
    return {key: source[key] for key in sorted(keys) for source in sources if key in source}


def _only(noise: Mapping[str, Mapping[str, float]], metrics: Collection[str]) -> dict[str, dict[str, float]]:
    return {name: kept for name, values in noise.items() if (kept := rounded(values, metrics))}


def changes(old: Baseline, new: Baseline) -> list[str]:
    """Sentences on every way in which `new` differs from `old`."""
    edits = edits_between(old, new)
    if edits.unlike:
        found = [f"The fingerprint changed in {listed(edits.unlike)}, so none of the earlier values carry over."]
        if old.answers is not None and new.answers is None:
            found.append("The earlier answers were dropped with them; an update with an answerer records new ones.")
        return found + _changed_settings(old, new)
    found, metrics, before, after = edits.sentences(), list(new.gated), edits.earlier(old), edits.later(new)
    if old.answers is not None and new.answers is not None and (changed := differences(old.answers, new.answers)):
        found.append(f"The answers' fingerprint changed in {listed(changed)}, so the earlier answers were replaced.")
        metrics = [metric for metric in metrics if metric not in new.answer_metrics]
    found += what_moved(assess_changes(Comparison(before.questions, after.questions, metrics), Rule()))
    found += _only_in(after, before, "Added") + _only_in(before, after, "Removed") + _changed_settings(old, new)
    return found or ([] if old == new else ["No score or threshold changed, but other details did."])


def _kept_metrics(result: Result, old: Baseline, of_answers: frozenset[str]) -> set[str]:
    """The metrics whose old values stay on a question that ran, wherever the run has none."""
    tests = {metric for metric in old.gated if metric_named(metric).stage == "test"}
    if result.answers is None:
        return tests | of_answers
    return tests - old.answer_metrics if differences(old.answers or {}, result.answers) else tests


def _lines(result: Result, old: Baseline, kept: Collection[str]) -> list[Scored]:
    before = {question.id: question.metrics for question in old.questions}
    # A test that has come to share its name with another file's is measured under the baseline's name too.
    names = {*result.gated, *(name for name in old.gated if result.partial or metric_named(name).stage == "test")}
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
    tests = {metric for metric in measured if metric_named(metric).stage == "test"}
    others = measured - tests
    return (*(metric for metric in dict.fromkeys((*result.gated, *old.gated)) if metric in others), *sorted(tests))


def _noise(result: Result, old: Baseline, stored: set[str]) -> dict[str, dict[str, float]]:
    """The new baseline's noise. A metric's old noise goes when its values are replaced."""
    renewed = stored & {metric for question in result.questions for metric in question.metrics}
    noise = {
        name: rounded(old.noise.get(name, {}), stored - renewed) | rounded(result.noise.get(name, {}), renewed)
        for name in {*old.noise, *result.noise}
    }
    return _only(noise, stored)


def _only_in(one: Baseline, other: Baseline, verb: str) -> list[str]:
    others = {question.id: question.metrics for question in other.questions}
    questions = [question.id for question in one.questions if question.id not in others]
    found = [f"{verb} {count(len(questions))}: {listed(questions)}."] if questions else []
    by_number: dict[int, list[str]] = {}
    for metric in one.gated:
        number = sum(q.id in others and metric in q.metrics and metric not in others[q.id] for q in one.questions)
        if number and not (metric in other.gated and metric_named(metric).conditional):
            by_number.setdefault(number, []).append(metric)
    return found + [f"{verb} {', '.join(metrics)} for {count(number)}." for number, metrics in by_number.items()]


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
    if old.chosen != new.chosen:
        found.append(f"The setting gate changed from {','.join(old.chosen)} to {','.join(new.chosen)}.")
    if old.deterministic != new.deterministic:
        found.append(f"The provider {'now' if new.deterministic else 'no longer'} counts as deterministic.")
    if old.varies is False and new.varies is not False:
        found.append("The system is no longer known to score the same when repeated, so a loss is not run again.")
    return found
