"""How the data was edited between two results, so that its untouched questions still compare."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pytest_memorybench.core.scored import Fingerprint, Result, Scored
from pytest_memorybench.gate.rule import CERTAIN_MOVE
from pytest_memorybench.gate.scenario_cases import cases_in, in_cases
from pytest_memorybench.gate.wording import differences
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.support.wording import count, listed

_Result = TypeVar("_Result", bound=Result)


@dataclass
class Edits:
    """What became of the earlier result's questions."""

    # The parts of the retrieval fingerprint that differ and keep every question from comparing.
    unlike: list[str] = field(default_factory=list)
    # From each untouched question's earlier id to its present one. None where the data is the same, or unlike.
    kept: dict[str, str] | None = None
    # The earlier ids of the questions that are gone, and the present ids of those whose text, key or history changed.
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    changed_histories: list[str] = field(default_factory=list)
    # By the id of a scenario that was one question: the cases that it now is.
    cases: dict[str, list[Scored]] = field(default_factory=dict)

    def earlier(self, result: _Result) -> _Result:
        """The earlier result's untouched questions, under their present ids."""
        if self.cases:
            result = replace(result, questions=tuple(in_cases(result.questions, self.cases)))
        if (kept := self.kept) is None:
            return result
        return replace(
            result,
            questions=tuple(replace(q, id=kept[q.id]) for q in result.questions if q.id in kept),
            hashes=replace(result.hashes, questions={now: result.hashes.questions[was] for was, now in kept.items()}),
            retrieved={kept[key]: found for key, found in result.retrieved.items() if key in kept},
        )

    def later(self, result: _Result) -> _Result:
        changed = set(self.changed)
        return replace(result, questions=tuple(q for q in result.questions if q.id not in changed))

    def sentences(self) -> list[str]:
        found = [f"The data lost {count(len(self.removed))}: {listed(self.removed)}."] if self.removed else []
        if self.changed_histories:
            found.append(f"The sessions of these histories changed: {listed(self.changed_histories)}.")
        if self.changed:
            found.append(f"The data changed for {count(len(self.changed))}, left ungated: {listed(self.changed)}.")
        return found


def fingerprints(before: Result, after: Result) -> tuple[Fingerprint, Fingerprint]:
    """The two retrieval fingerprints, with the adapter's version where a correction to it lies between them."""
    old, new = before.adapter, after.adapter
    if before.provider != after.provider or min(old.version, new.version) >= max(old.same_since, new.same_since):
        return before.retrieval, after.retrieval
    return {**before.retrieval, "adapter": old.version}, {**after.retrieval, "adapter": new.version}


def edits_between(before: Result, after: Result) -> Edits:
    """Find which questions were kept, changed or removed. Without hashes, as in format 1, any edit is `unlike`."""
    old, new = before.hashes, after.hashes
    if _outlives_its_scorer(before, after):
        before = replace(before, retrieval={**before.retrieval, "scorer": after.retrieval["scorer"]})
    was, is_now = fingerprints(before, after)
    # The hashes are of what was read, so they also show which questions another loader reads differently.
    explained = dict.fromkeys(("data", "loader") if old != new else ("data",))
    same_but_for_data = {**was, **explained} == {**is_now, **explained}
    hashed = new.questions and all(question.id in old.questions for question in before.questions)
    if was == is_now or not (same_but_for_data and hashed):
        return Edits(differences(was, is_now), cases=cases_in(before, after))
    histories = {name for name, digest in old.histories.items() if new.histories.get(name, digest) != digest}
    present = present_ids(old.questions, new.questions)
    kept: dict[str, str] = {}
    edits = Edits(kept=kept, changed_histories=sorted(histories))
    for question in before.questions:
        now = present.get(question.id)
        if now is None:
            edits.removed.append(question.id)
        elif question.history in histories or new.questions[now] != old.questions[question.id]:
            edits.changed.append(now)
        else:
            kept[question.id] = now
    return edits


def _outlives_its_scorer(before: Result, after: Result) -> bool:
    """Whether scores of scorer 1, which trusted a memory's sources, may stand beside those of scorer 2."""
    if (before.retrieval.get("scorer"), after.retrieval.get("scorer")) != (1, 2):
        return False
    now = {question.id: question.metrics for question in after.questions}
    pairs = [(question.metrics, now[question.id]) for question in before.questions if question.id in now]

    def change(metric: str) -> float:
        return sum(new[metric] - old[metric] for old, new in pairs if metric in old and metric in new)

    of_retrieval = {metric for old, _ in pairs for metric in old if metric_named(metric).of_retrieval}
    if all(abs(old[m] - new.get(m, -1)) < 1e-6 for old, new in pairs for m in of_retrieval & old.keys()):
        return True
    # Evidence that came back word for word was credited rightly, so a large fall from there is real.
    intact = [old["text_intact"] == 1 for old, _ in pairs if "text_intact" in old]
    fell = bool(intact) and min(map(change, ("recall@10", "words_kept"))) <= -max(CERTAIN_MOVE, 0.05 * len(pairs))
    return all(intact) and (fell or not after.corrected)


def present_ids(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """From a question's earlier id to its present one, given both sides' hashes by id.

    An id that is a position changes when a question is inserted above it, so an equal hash counts for more than an id.
    """
    present = {key: key for key, digest in old.items() if new.get(key) == digest}
    free: dict[str, list[str]] = {}
    for key in sorted(new.keys() - present.keys(), reverse=True):
        free.setdefault(new[key], []).append(key)
    for key in sorted(old.keys() - present.keys()):
        if free.get(old[key]):
            present[key] = free[old[key]].pop()
    edited = (old.keys() - present.keys()) & (new.keys() - set(present.values()))
    return present | {key: key for key in edited}
