"""A provider against carrying the whole history, as that history grows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import History
from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.budget import Spend, total_cost
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.scoring.aggregate import Score, aggregate
from pytest_memorybench.scoring.retrieval import CHARS_PER_TOKEN
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.studies.bench import StudyBench, only, scored
from pytest_memorybench.support.errors import UsageError

LENGTHS = (3, 5, 10, 20, 30)
WHOLE = "whole history"
# These reach a model only through our own ledger, so with them no record means no call.
_ACCOUNTED = tuple(BUILT_IN[name] for name in ("bm25", "dense", "recent", "full-context"))


@dataclass(frozen=True)
class Usage:
    """What the provider's own models took. None is unknown, never zero."""

    calls: float | None
    cost: float | None


@dataclass(frozen=True)
class Side:
    """The provider, or the whole history, at one length."""

    scores: Mapping[str, Score]
    # For a history, and for a question.
    ingest: Usage
    search: Usage
    # Dollars for the reader to take in one question's context.
    reading_cost: float | None

    @property
    def context_tokens(self) -> float:
        return self.scores["context_tokens"].value


@dataclass(frozen=True)
class Point:
    sessions: int
    histories: int
    questions: int
    provider: Side
    whole: Side


@dataclass(frozen=True)
class Efficiency:
    about: Mapping[str, Any]
    # The metrics of quality, the headline first.
    quality: tuple[str, ...]
    # The model whose input price `reading_cost` is at.
    reader: str | None
    points: list[Point]


def study_efficiency(bench: StudyBench, spec: ProviderSpec) -> Efficiency:
    whole = ProviderSpec(WHOLE, BUILT_IN["full-context"], spec.root)
    measured: dict[int, dict[str, list[Scored]]] = {}
    for history in bench.histories():
        for length in LENGTHS:
            if part := prefix(history, length):
                for each in (spec, whole):
                    rows = bench.ask(each, _account(length), part)
                    measured.setdefault(length, {}).setdefault(each.name, []).extend(_scored(rows, part))
    if not measured:
        raise UsageError(f"No question of {bench.dataset.label} has its evidence turns in the first 3 to 30 sessions.")
    k = bench.settings.k
    quality = (*(("accuracy",) if bench.grader else ()), f"recall@{k}", f"content_hit@{k}")
    shown = ("context_tokens", *quality, "stale_tokens")
    points = []
    for length, sides in sorted(measured.items()):
        ours, theirs = (_side(bench, each, length, only(sides[each.name], shown)) for each in (spec, whole))
        points.append(Point(length, len({q.history for q in sides[WHOLE]}), len(sides[WHOLE]), ours, theirs))
    return Efficiency(bench.about(spec), quality, _reader(bench), points)


def prefix(history: History, length: int) -> History | None:
    """The first sessions, with the questions whose evidence all lies there. None if it is too short, or has none."""
    sessions = history.sessions[:length]
    said = {turn.id for session in sessions for turn in session.turns}
    questions = tuple(q for q in history.questions if q.in_overall and q.evidence and said.issuperset(q.evidence))
    return History(history.id, sessions, questions) if questions and len(sessions) == length else None


def _account(length: int) -> str:
    return f"{length} sessions of"


def _scored(rows: Sequence[FullRow], part: History) -> list[Scored]:
    tracer = Tracer(part.sessions)
    for row in rows:
        row.metrics["context_tokens"] = row.metrics["context_chars"] / CHARS_PER_TOKEN
        if row.question and row.question.stale_evidence:
            row.metrics["stale_tokens"] = _stale_chars(row, row.question.stale_evidence, tracer) / CHARS_PER_TOKEN
    return [scored(row, row.metrics) for row in rows]


def _stale_chars(row: FullRow, stale: Sequence[str], tracer: Tracer) -> int:
    """A memory counts for the stale turns that it covers, and for no more than its own length."""
    total = 0
    for hit in row.retrieved or ():
        covered = [tracer.turns[turn][0] for turn in tracer.expand(hit.sources) if turn in stale]
        total += min(len(hit.text), sum(len(spoken(turn)) for turn in covered))
    return total


def _side(bench: StudyBench, spec: ProviderSpec, length: int, questions: Sequence[Scored]) -> Side:
    scores = aggregate(questions)[OVERALL]
    own = [spend for spend in bench.spending() if spend.provider == spec.name]
    known = _is_accounted(spec) or any(spend.phase in ("ingest", "search") for spend in own)

    def usage(phase: str, among: int) -> Usage:
        spends = [spend for spend in own if (spend.dataset, spend.phase) == (_account(length), phase)]
        return _shared_out(spends, among) if known else Usage(None, None)

    reader = _reader(bench)
    price = bench.settings.models[reader].input_price if reader else None
    reading = None if price is None else scores["context_tokens"].value * price / 1e6
    return Side(scores, usage("ingest", len({q.history for q in questions})), usage("search", len(questions)), reading)


def _is_accounted(spec: ProviderSpec) -> bool:
    ours = spec.target in _ACCOUNTED or spec.target.startswith("pytest_memorybench.methods.")
    return ours and "python" not in spec.options


def _shared_out(spends: Sequence[Spend], among: int) -> Usage:
    cost = total_cost(spends)
    # A provider's usage() may give tokens and no count of calls.
    calls = sum(spend.calls for spend in spends) / among if all(spend.calls for spend in spends) else None
    return Usage(calls, None if cost is None else cost / among)


def _reader(bench: StudyBench) -> str | None:
    """The answerer, or without one the first model in the settings that has both prices."""
    models = bench.settings.models
    if bench.grader:
        answerer = str(bench.grader.fingerprint["answerer"])
        return answerer if answerer in models else None
    return next((name for name, terms in models.items() if None not in (terms.input_price, terms.output_price)), None)
