"""Every eviction policy at every budget, with one provider searching whatever survives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.gate.comparison import Comparison
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.methods.forgetting.policies import Oracle
from pytest_memorybench.methods.forgetting.replay import CAUSE_AWARE, POLICIES, items_of, replay
from pytest_memorybench.methods.forgetting.store import NEVER_STORED, Item, TurnStore
from pytest_memorybench.methods.shared.language import words
from pytest_memorybench.scoring.aggregate import Score, aggregate
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.studies.bench import StudyBench, only, scored
from pytest_memorybench.support.errors import UsageError

# Percent of the tokens of a history's turns.
BUDGETS = (100, 50, 25, 10)
ORACLE = "oracle"
_KEPT = ("recall@10", "content_hit@10", "stale_hit@10", "accuracy")

_STALE = ("stale_surviving", "stale_hit@10", "stale_answer")


@dataclass
class Arm:
    """One policy at one budget, over all histories."""

    policy: str
    budget: int
    # The largest share of its budget that a store held at the end of a session.
    fullest: float = 0.0
    # By cause: the `turns` that went, and how many of them were `evidence` or `stale`.
    losses: dict[str, Counter[str]] = field(default_factory=dict)
    # By slice, then metric.
    scores: dict[str, dict[str, Score]] = field(default_factory=dict)
    # Over every question that has stale evidence, in `overall` or not.
    stale: dict[str, Score] = field(default_factory=dict)
    # The paired gain in the headline metric over `random`, and that of `cause-aware` over this arm.
    gain_over_random: Score | None = None
    cause_aware_gain: Score | None = None

    @property
    def turns_lost(self) -> int:
        return sum(counts["turns"] for counts in self.losses.values())

    @property
    def evidence_surviving(self) -> float:
        return self.scores[OVERALL]["evidence_surviving"].value


@dataclass
class Forgetting:
    about: Mapping[str, Any]
    # The metric that the policies are compared on.
    headline: str
    practice_queries: int
    arms: list[Arm]

    def arm(self, policy: str, budget: int) -> Arm:
        return next(arm for arm in self.arms if (arm.policy, arm.budget) == (policy, budget))


def study_forgetting(bench: StudyBench, spec: ProviderSpec) -> Forgetting:
    arms = [Arm(policy, budget) for budget in BUDGETS for policy in (*POLICIES, ORACLE)]
    questions: dict[tuple[str, int], list[Scored]] = {(arm.policy, arm.budget): [] for arm in arms}
    practised = 0
    if not any(q.evidence and q.in_overall for history in bench.histories() for q in history.questions):
        raise UsageError(f"{bench.dataset.label} marks no turns as evidence, so nothing shows what is lost.")
    for number, history in enumerate(bench.histories(), 1):
        bench.runtime.progress(f"{spec.name}: forgetting, history {number}/{len(bench.dataset.sizes)}")
        items = items_of(history.sessions)
        stores = [_store(arm, history, items, bench.settings.seed) for arm in arms]
        silent = _repeating_a_question(items, bench.dataset.load(history.id).questions)
        replay(items, stores, silent)
        practised += len(items) - len(silent)
        # Stores that hold the same turns, as most do at 100%, are searched once.
        searched: dict[frozenset[str], list[FullRow]] = {}
        for arm, store in zip(arms, stores, strict=True):
            held = frozenset(item.turn.id for item in store.held)
            if held not in searched:
                searched[held] = _search(bench, spec, history, held)
            gone = {item.turn.id: cause for item, cause in store.gone.items()}
            questions[arm.policy, arm.budget] += [scored(row, _metrics(row, gone)) for row in searched[held]]
            _count_losses(arm, store, history.questions)
    headline = "accuracy" if bench.grader else "recall@10"
    for arm in arms:
        _score(arm, questions, headline)
    return Forgetting(bench.about(spec), headline, practised, arms)


def _store(arm: Arm, history: History, items: Sequence[Item], seed: int) -> TurnStore:
    budget = sum(item.tokens for item in items) * arm.budget // 100
    if arm.policy == ORACLE:
        return TurnStore(Oracle(items, history.questions, budget), budget)
    return TurnStore(POLICIES[arm.policy](f"{seed}/{history.id}"), budget)


def _repeating_a_question(items: Sequence[Item], questions: Sequence[Question]) -> set[Item]:
    """Turns that hold a question word for word. As practice queries they would rehearse the test."""

    def spaced(text: str) -> str:
        return f" {' '.join(words(text.casefold()))} "

    asked = {spaced(question.text) for question in questions}
    return {item for item in items if any(map(spaced(item.turn.text).__contains__, asked))}


def _search(bench: StudyBench, spec: ProviderSpec, history: History, held: frozenset[str]) -> list[FullRow]:
    sessions = [replace(each, turns=tuple(turn for turn in each.turns if turn.id in held)) for each in history.sessions]
    rows = bench.ask(spec, bench.dataset.label, history, [each for each in sessions if each.turns])
    for row in rows:
        row.retrieved = None
    return rows


def _metrics(row: FullRow, gone: Mapping[str, str]) -> dict[str, float]:
    """Each evidence turn was never stored, evicted, not retrieved or found, so those four shares add up to 1."""
    assert row.question is not None
    evidence, stale = row.question.evidence, row.question.stale_evidence
    metrics = {name: row.metrics[name] for name in _KEPT if name in row.metrics}
    if evidence:
        causes = [gone[turn] for turn in evidence if turn in gone]
        surviving = metrics["evidence_surviving"] = (len(evidence) - len(causes)) / len(evidence)
        metrics["never_stored"] = causes.count(NEVER_STORED) / len(evidence)
        metrics["evicted"] = (len(causes) - causes.count(NEVER_STORED)) / len(evidence)
        metrics["not_retrieved"] = surviving - metrics["recall@10"]
    if "accuracy" in row.metrics:
        metrics["misanswered"] = float(row.cause in ("misanswered", "abstained"))
    if stale:
        metrics["stale_surviving"] = float(any(turn not in gone for turn in stale))
        if "trap_given" in row.metrics:
            metrics["stale_answer"] = row.metrics["trap_given"]
    return metrics


def _count_losses(arm: Arm, store: TurnStore, questions: Sequence[Question]) -> None:
    evidence = {turn for question in questions if question.in_overall for turn in question.evidence}
    stale = {turn for question in questions for turn in question.stale_evidence}
    arm.fullest = max(arm.fullest, store.peak / max(store.budget, 1))
    for item, cause in store.gone.items():
        counts = arm.losses.setdefault(cause, Counter())
        counts["turns"] += 1
        counts["evidence"] += item.turn.id in evidence
        counts["stale"] += item.turn.id in stale


def _score(arm: Arm, questions: Mapping[tuple[str, int], list[Scored]], headline: str) -> None:
    own = questions[arm.policy, arm.budget]
    arm.scores = aggregate(own)
    marked = [replace(question, in_overall=True) for question in own if "stale_surviving" in question.metrics]
    arm.stale = aggregate(only(marked, _STALE))[OVERALL]
    arm.gain_over_random = paired(own, questions["random", arm.budget], headline)
    arm.cause_aware_gain = paired(questions[CAUSE_AWARE, arm.budget], own, headline)


def paired(ours: Sequence[Scored], theirs: Sequence[Scored], metric: str) -> Score | None:
    """The mean of ours less theirs, over the same questions of `overall`. None where none has the metric."""
    pairs = Comparison(theirs, ours, [metric], exact=True).overall(metric)
    if pairs is None:
        return None
    mean = pairs.mean_change([question.history for question in pairs.questions])
    if mean.margin is None:
        return Score(mean.value, None, None, mean.n)
    return Score(mean.value, max(-1.0, mean.value - mean.margin), min(1.0, mean.value + mean.margin), mean.n)
