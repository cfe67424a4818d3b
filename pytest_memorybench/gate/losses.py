"""The questions that a run lost against its baseline, as `summary.json` and `diagnosis.json` store them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import msgspec

from pytest_memorybench.core.scored import OVERALL, Result, Retrieved
from pytest_memorybench.gate.comparison import rounded
from pytest_memorybench.gate.edits import edits_between
from pytest_memorybench.gate.rule import CERTAIN_MOVE
from pytest_memorybench.gate.sizes import loses_no_question
from pytest_memorybench.gate.verdict import Finding, Verdict
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.storage.folder import DIAGNOSIS, RunFolder
from pytest_memorybench.support.errors import UsageError

DIAGNOSIS_FORMAT = 1
# These move whenever results change places. The first two also slip when a turn that is no evidence goes missing, so
# there slipping counts only if it is most of the overall fall.
_OF_OTHER_TURNS = ("session_ndcg", "content_mrr")
_OF_ORDER = (*_OF_OTHER_TURNS, "mrr", "ndcg")
# These are about all that came back, and not about a question's evidence.
OF_CLAIMS = ("unsupported", "sources_right")
Stage = Literal[
    "not-stored",
    "damaged",
    "outranked",
    "cut-off",
    "unsupported",
    "misanswered",
    "scenario",
    "unknown",
    "left-out",
    "never-saved",
    "never-looked-up",
    "not-found",
    "shown-not-used",
]


class LostQuestion(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A question that did worse than in the baseline."""

    id: str
    # The metrics in which it did worse, each with its value before and after. None where the folder does not say.
    fell: Annotated[dict[str, tuple[float | None, float | None]], msgspec.Meta(min_length=1)]
    # What its search returned for the baseline, and in this run. A baseline of format 1 does not say.
    before: Retrieved | None = None
    after: Retrieved | None = None
    # What the run's rows show, without a provider. None where that takes probing.
    stage: Stage | None = None
    # Kept only for the few that a summary shows.
    text: str | None = None


class Diagnosed(msgspec.Struct, kw_only=True):
    """The stage at which one question was lost."""

    id: str
    stage: Stage
    dataset: str = ""
    provider: str = ""
    # What shows that it was this stage, or why none could be told.
    reason: str = ""


class Diagnosis(msgspec.Struct, kw_only=True):
    """The content of `diagnosis.json`."""

    format: int = DIAGNOSIS_FORMAT
    questions: list[Diagnosed]
    patterns: list[str]
    # The same by dataset, then provider, where the run has several results.
    patterns_of: dict[str, dict[str, list[str]]] | msgspec.UnsetType = msgspec.UNSET


def lost_in(findings: Sequence[Finding], result: Result | None = None, *baselines: Result | None) -> list[LostQuestion]:
    """The questions that the findings list as lost, the gravest first. An earlier baseline overrules a later one."""
    fallen: dict[str, dict[str, None]] = {}
    for finding in filter(_loses_questions, findings):
        for key in finding.lost:
            fallen.setdefault(key, {})[finding.metric] = None
    lost = {key: LostQuestion(id=key, fell=dict.fromkeys(metrics, (None, None))) for key, metrics in fallen.items()}
    if result and lost:
        for baseline in filter(None, reversed(baselines)):
            _add_past(lost, edits_between(baseline, result).earlier(baseline), result)
        for key in _reshuffled(lost, list(filter(_loses_questions, findings))):
            del lost[key]
    decisive = {key for finding in findings if finding.verdict == Verdict.REGRESSION for key in finding.lost}
    return sorted(lost.values(), key=lambda each: (each.id not in decisive, -_size_of_fall(each), each.id))


def read_diagnosis(folder: RunFolder) -> Diagnosis | None:
    """Read a run's diagnosis, or return None if `memorybench diagnose` has not been run on it."""
    if not folder.holds(DIAGNOSIS):
        return None
    try:
        return msgspec.convert(folder.read_json(DIAGNOSIS, DIAGNOSIS_FORMAT), Diagnosis)
    except msgspec.ValidationError as error:
        raise UsageError(f"{folder.path / DIAGNOSIS} cannot be read ({error}). Delete it, or diagnose again.") from None


def _loses_questions(finding: Finding) -> bool:
    """Amounts and shares of results move with any change, so they count if they fail."""
    if loses_no_question(finding.metric):
        return False
    moves_freely = metric_named(finding.metric).is_amount or finding.metric in OF_CLAIMS
    return not (moves_freely and finding.verdict in (Verdict.PASS, Verdict.IMPROVED))


def _add_past(lost: dict[str, LostQuestion], baseline: Result, result: Result) -> None:
    present = {question.id: question.metrics for question in result.questions}
    for question in baseline.questions:
        if entry := lost.get(question.id):
            after = rounded(present[entry.id], entry.fell)
            entry.fell |= {name: (was, after.get(name)) for name, was in rounded(question.metrics, entry.fell).items()}
            entry.before = baseline.retrieved.get(entry.id)


def _reshuffled(lost: Mapping[str, LostQuestion], findings: Sequence[Finding]) -> set[str]:
    """The questions that only slipped a few places, unless that, net of others' gains, is a regression itself.

    Any change to a store shifts the scores of unrelated results, and these can outnumber what the change really lost.
    """
    slipped = {
        key
        for key, question in lost.items()
        if all(name.partition("@")[0] in _OF_ORDER and now for name, (_, now) in question.fell.items())
    }
    regressions = [finding for finding in findings if finding.verdict == Verdict.REGRESSION]
    overall = any(finding.slice == OVERALL for finding in regressions)
    counted: set[str] = set()
    for finding in (each for each in regressions if slipped.intersection(each.lost)):
        whole = -finding.delta * finding.n
        falls = (lost[key].fell[finding.metric] for key in finding.lost if key not in slipped)
        own = whole - sum((was or 0) - (now or 0) for was, now in falls)
        indirect = finding.metric.partition("@")[0] in _OF_OTHER_TURNS
        if own >= CERTAIN_MOVE and not (indirect and (own < whole / 2 or (overall and finding.slice != OVERALL))):
            counted.update(finding.lost)
    slipped -= counted
    return slipped if any(set(finding.lost) - slipped for finding in regressions) else set()


def _size_of_fall(question: LostQuestion) -> float:
    scores = (values for metric, values in question.fell.items() if not metric_named(metric).is_amount)
    return sum(1.0 if before is None or after is None else abs(before - after) for before, after in scores)
