"""What the question browser shows, with each text and each memory replaced by its number."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from pytest_memorybench.core.scored import Scored
from pytest_memorybench.reports.html.columns import Board, Column
from pytest_memorybench.reports.html.plots import Reach, reach_of
from pytest_memorybench.scoring.aggregate import slices
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.scoring.store.listing import Listing
from pytest_memorybench.storage.rows import FullRow, Row, are_traceable, found_evidence, written_call
from pytest_memorybench.support.wording import listed

# Above a whole LoCoMo conversation in one memory.
LONGEST_TEXT = 200_000
# No text is cut shorter than this, however many there are.
SHORTEST_CUT = 200
_T = TypeVar("_T", bound=Hashable)
_SOURCES_NAMED = 4
_GRADES = {True: "correct", False: "wrong", None: "unscored"}


class Distinct(Generic[_T]):
    """Numbers values in the order in which they first come."""

    def __init__(self) -> None:
        self.numbers: dict[_T, int] = {}

    def number(self, value: _T) -> int:
        return self.numbers.setdefault(value, len(self.numbers))


class Texts:
    """The page's texts, each stored once, and cut where they would make the page too large to open."""

    def __init__(self) -> None:
        # The leading part of a text, and its whole length.
        self._kept: Distinct[tuple[str, int]] = Distinct()

    def number(self, text: str) -> int:
        return self._kept.number((text[:LONGEST_TEXT], len(text)))

    def added_bytes(self, text: str) -> int:
        """By how much the text would make the page larger: not at all if it is there already."""
        return 0 if (text[:LONGEST_TEXT], len(text)) in self._kept.numbers else _bytes(text[:LONGEST_TEXT])

    def within(self, budget: float) -> tuple[list[str], dict[int, int]]:
        """The texts, the longest ones cut alike to fit about `budget` bytes; and the whole length of each cut one."""
        texts = [text for text, _ in self._kept.numbers]
        sizes = [(len(text), _bytes(text) / len(text)) for text in texts if text]

        def total(limit: int) -> float:
            return sum(min(length, limit) * width for length, width in sizes)

        limits = range(SHORTEST_CUT, LONGEST_TEXT + 1)
        limit = limits[max(0, bisect.bisect_right(limits, budget, key=total) - 1)]
        cut = {number: length for (_, length), number in self._kept.numbers.items() if length > limit}
        return [text[:limit] for text in texts], cut


def _bytes(text: str) -> int:
    """In the page, where some characters are escaped."""
    return len(text.encode("utf-8", "replace")) + 5 * text.count("<") + sum(map(text.count, '"\\\n'))


class _Traced(NamedTuple):
    """What tracing found out about a memory that is more than a quotation."""

    # Each turn that it rewords, with the words by which it was matched.
    reworded: tuple[tuple[str, str], ...]
    # What the provider named, where its text says something else.
    cited: str
    unsupported: bool


class Answer(NamedTuple):
    """What identifies one answer across runs."""

    question: str
    repeat: int
    text_hash: int


Verdicts = dict[Answer, bool]


@dataclass
class ColumnRows:
    """What one column's rows hold, by question id."""

    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)
    reaches: dict[str, list[Reach]] = field(default_factory=lambda: defaultdict(list))
    # By history: the first repeat that listed its store, and the listing.
    listings: dict[str, tuple[int, Listing]] = field(default_factory=dict)
    # Of every repeat: those of the run's judge, and those that a results file's authors published.
    verdicts: Verdicts = field(default_factory=dict)
    published: Verdicts = field(default_factory=dict)


class Library:
    """Reads the rows with their texts, one at a time, and keeps what the page needs."""

    def __init__(self) -> None:
        self.texts = Texts()
        # A text's number, the turns that it quotes and its time; and then its `_Traced`, unless that is empty.
        self.memories: Distinct[tuple[Any, ...]] = Distinct()
        self._hits: dict[Hashable, int] = {}

    def read(self, board: Board) -> tuple[list[dict[str, Any]], list[ColumnRows]]:
        """The board's questions in the dataset's order, and what each column's rows hold."""
        questions: dict[str, dict[str, Any]] = {}
        found = [ColumnRows() for _ in board.columns]
        for number in sorted({column.number for column in board.columns}):
            sides = {c.subject.key: (c, f) for c, f in zip(board.columns, found, strict=True) if c.number == number}
            self._read_run(sides, questions)
        rows = {row.id: row for column in sorted(board.columns, key=lambda c: -len(c.rows)) for row in column.rows}
        places = [Scored(r.id, r.history, r.category, r.cluster, {}, r.in_overall, r.tags) for r in rows.values()]
        entries = {
            key: {"id": key, "history": row.history, "category": row.category, "slices": [], **questions.get(key, {})}
            for key, row in rows.items()
        }
        for name, members in slices(places).items():
            for member in members:
                entries[member.id]["slices"].append(name)
        return list(entries.values()), found

    def _read_run(
        self, sides: dict[tuple[str, str], tuple[Column, ColumnRows]], questions: dict[str, dict[str, Any]]
    ) -> None:
        run = next(iter(sides.values()))[0].run
        traceable = {key: are_traceable(column.rows) for key, (column, _) in sides.items()}
        shown = {key: _rows_to_show(column) for key, (column, _) in sides.items()}
        scored = {key: {q.id: q.metrics for q in column.result.questions} for key, (column, _) in sides.items()}
        causes = {key: _causes(column) for key, (column, _) in sides.items()}
        for row in run.full_rows():
            key = row.dataset, row.provider
            if key not in sides or row.id not in shown[key]:
                continue
            column, found = sides[key]
            if reach := reach_of(row, column.subject.k):
                found.reaches[row.id].append(reach)
            if row.listing and row.repeat < found.listings.get(row.history, (math.inf,))[0]:
                found.listings[row.history] = row.repeat, row.listing
            if row.verdict and row.verdict.correct is not None:
                answer = Answer(row.id, row.repeat, hash(row.answer))
                found.verdicts[answer] = row.verdict.correct
                if "published_accuracy" in row.metrics:
                    found.published[answer] = row.metrics["published_accuracy"] == 1
            if row.question and row.id not in questions:
                questions[row.id] = self._question(row)
            if shown[key][row.id].repeat == row.repeat:
                metrics = scored[key].get(row.id, {})
                gated = [round(metrics[name], 6) if name in metrics else None for name in column.result.gated]
                found.outcomes[row.id] = {"values": gated, **self._outcome(row, column, traceable[key])}
                found.outcomes[row.id] |= _present(causes=causes[key].get(row.id))

    def _question(self, row: FullRow) -> dict[str, Any]:
        question = row.question
        assert question is not None
        return _present(
            text=question.text,
            gold=question.answer,
            time=shown_time(question.time),
            unanswerable=not question.answerable,
            accept=question.accept,
            choices=question.choices,
            checklist=question.checklist,
            absent_checks=question.absent_checks,
            never=question.never,
            traps=question.traps,
            evidence=[(turn.id, self.texts.number(turn.text), shown_time(turn.time)) for turn in row.evidence],
            sessions=() if row.evidence else row.evidence_sessions,
        )

    def _outcome(self, row: FullRow, column: Column, traceable: bool) -> dict[str, Any]:
        unranked = row.tracing and row.tracing.unranked
        hits = [] if unranked else row.hits[: column.subject.k]
        outcome = _present(
            state=_state(row, column, traceable),
            error=row.error,
            failed=[name for name, passed in row.tests.items() if not passed],
            covers=[(rank, hit.evidence) for rank, hit in enumerate(hits, 1) if hit.evidence and traceable],
            stale=[rank for rank, hit in enumerate(hits, 1) if hit.stale and traceable],
            unsupported=sum(hit.unsupported for hit in (*hits, *(row.seen or ()))),
            past_k=row.tracing and row.tracing.past_k,
            reason=row.verdict and row.verdict.reason,
            cause=row.cause,
            cut=row.cut,
            gap=row.gap,
            calls=[self.texts.number(written_call(call)) for call in row.calls],
        )
        if row.seen is not None:
            outcome["seen"] = {
                "runs": _runs(map(self._memory, row.seen)),
                "covers": [(place, hit.evidence) for place, hit in enumerate(row.seen, 1) if hit.evidence],
                "stale": [place for place, hit in enumerate(row.seen, 1) if hit.stale],
            }
        if row.state == "searched" and not unranked:
            outcome["hits"] = [self._memory(hit) for hit in hits]
        if row.stored is not None:
            outcome["stored"] = row.stored
        if row.state == "played":
            outcome["transcript"] = self.texts.number("\n".join(row.transcript_lines()))
        if row.failure:
            outcome["failure"] = self.texts.number(row.failure)
        if row.answer is not None:
            outcome["answer"] = self.texts.number(row.answer)
        if row.verdict is not None:
            outcome["graded"] = _GRADES[row.verdict.correct]
        if "published_accuracy" in row.metrics:
            outcome["published"] = _GRADES[row.metrics["published_accuracy"] == 1]
        return outcome

    def _memory(self, hit: Hit) -> int:
        text = self.texts.number(hit.text)
        reworded, cited = hit.words or {}, () if hit.sources_right is None else hit.cited or ()
        key = text, hit.sources, hit.time, tuple(reworded.items()), cited, hit.unsupported
        if key not in self._hits:
            quoted = listed([turn for turn in hit.sources if turn not in reworded], most=_SOURCES_NAMED)
            traced = _Traced(tuple(reworded.items()), listed(cited, most=_SOURCES_NAMED), hit.unsupported)
            self._hits[key] = self.memories.number(
                (text, quoted, shown_time(hit.time), *(traced if any(traced) else ()))
            )
        return self._hits[key]


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    """Each stretch of consecutive numbers as its first and its length: a context is mostly the same long stretch."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and sum(runs[-1]) == number:
            runs[-1][1] += 1
        else:
            runs.append([number, 1])
    return runs


def _causes(column: Column) -> dict[str, Counter[str]]:
    """By question, why its answers were wrong, over all repeats."""
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in column.rows:
        if row.cause:
            causes[row.id][row.cause] += 1
    return causes


def _rows_to_show(column: Column) -> dict[str, Row]:
    """Of a question's repeats, the first that went worst, so that no error or miss is hidden."""
    traceable = are_traceable(column.rows)
    order = ("error", "missed", "skipped", "passed", "unscored")
    ranked = sorted(
        column.rows, key=lambda row: (order.index(_state(row, column, traceable)), not row.cause, row.repeat)
    )
    return {row.id: row for row in reversed(ranked)}


def _state(row: Row, column: Column, traceable: bool) -> str:
    if row.status != "ok":
        return row.status
    checks = list(row.tests.values())
    if not checks:
        # A killed run's rows lack their tests' outcomes, so go by what the suites assert.
        found = found_evidence(row, column.subject.data.rules)
        checks = [] if found is None else [found]
        checks += [row.cause is None] if "accuracy" in row.metrics else []
    return "unscored" if not checks else "passed" if all(checks) else "missed"


def shown_time(time: datetime | None) -> str | None:
    return time.isoformat(" ", "minutes").removesuffix(" 00:00") if time else None


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
