"""Gating the scenarios whose outcome rests on an answerer or a judge. Each names its models in its tags."""

from dataclasses import replace

from pytest_memorybench.core.scored import ANSWERED_BY, JUDGED_BY, LACKS_MODEL, SCENARIO_RATE, Result, Scored
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.support.wording import count, listed


def with_like_models(baseline: Baseline, result: Result) -> tuple[Baseline, Result, list[str]]:
    """Both sides without the scenarios that lacked a model or had another, and sentences that name those."""
    old = {each.id: each for each in baseline.questions if SCENARIO_RATE in each.metrics}
    lacking = {each.id for each in result.questions if LACKS_MODEL in each.tags}
    changed: dict[str, list[str]] = {}
    for each in result.questions:
        for prefix in (ANSWERED_BY, JUDGED_BY) if each.id in old else ():
            # A scenario that failed early never came to its model.
            if (was := _model(old[each.id], prefix)) and (now := _model(each, prefix)) and was != now:
                changed.setdefault(f"the {prefix.rstrip(':')} was {was} and is now {now}", []).append(each.id)
    sentences = [f"Not compared, since {change}: {listed(ids)}." for change, ids in changed.items()]
    if unchecked := sorted(lacking & old.keys()):
        models = sorted({tag for key in unchecked for tag in old[key].tags if tag.startswith((ANSWERED_BY, JUDGED_BY))})
        had = f" The baseline has {listed(models)}." if models else ""
        sentences.append(
            f"{count(len(unchecked), 'scenario')} of the baseline could not run without --mb-answerer or --mb-judge: "
            f"{listed(unchecked)}.{had}"
        )
    if not (left_out := lacking.union(*changed.values())):
        return baseline, result, []
    return (
        replace(baseline, questions=tuple(each for each in baseline.questions if each.id not in left_out)),
        replace(result, questions=tuple(each for each in result.questions if each.id not in left_out)),
        sentences,
    )


def lost_only_by_models(baseline: Result, result: Result) -> bool:
    """Whether each lost scenario rests on a model, which may vary however steady the provider is."""
    old = {each.id: each.metrics.get(SCENARIO_RATE, 0) for each in baseline.questions}
    lost = [each for each in result.questions if each.metrics.get(SCENARIO_RATE, 1) < old.get(each.id, 0)]
    return bool(lost) and all(_model(each, ANSWERED_BY) or _model(each, JUDGED_BY) for each in lost)


def _model(scenario: Scored, prefix: str) -> str | None:
    return next((tag.removeprefix(prefix) for tag in scenario.tags if tag.startswith(prefix)), None)
