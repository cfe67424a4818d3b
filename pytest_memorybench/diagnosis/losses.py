"""Reading what a result lost from its run's rows, with all that the other rows say about it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_memorybench.core.question import Question
from pytest_memorybench.core.scored import Retrieved
from pytest_memorybench.gate.losses import LostQuestion
from pytest_memorybench.gate.retrieved import retrieved_of
from pytest_memorybench.gate.summary import ResultSummary
from pytest_memorybench.scoring.hits import EvidenceTurn, Hit, content_rank
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.scoring.store.listing import Held
from pytest_memorybench.scoring.store.metrics import STORE_SIZE
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import FullRow, Row, are_traceable
from pytest_memorybench.storage.saved import SavedRun, scored
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line

_QUOTED, _LONGEST_QUOTE = 3, 200


@dataclass
class Asked:
    """A question as one search of the run left it."""

    row: FullRow
    question: Question
    now: Retrieved


@dataclass
class Loss(Asked):
    lost: LostQuestion
    # The evidence that no longer comes back.
    missing: list[EvidenceTurn] = field(default_factory=list)
    # By missing turn: the results of other searches that hold it.
    found: dict[str, list[Hit]] = field(default_factory=dict)
    # All the memories that were stored when it was asked, if the run kept them.
    store: Sequence[Held] | None = None

    @property
    def lost_its_answer(self) -> bool:
        """Whether the results held the answer's words, and no longer do."""
        return any(name.startswith("content_") for name in self.lost.fell) and not self.row.metrics.get("content_mrr")


@dataclass
class Losses:
    """One result's lost questions, the gravest first, and all its others."""

    record: ResultRecord
    entry: ResultSummary
    lost: list[Loss] = field(default_factory=list)
    others: list[Asked] = field(default_factory=list)


def read_losses(run: SavedRun, record: ResultRecord, entry: ResultSummary) -> Losses:
    """Of the results' texts, only those of lost questions stay in memory."""
    lost = {question.id: question for question in entry.lost_questions}
    losses, traceable = Losses(record, entry), are_traceable(run.rows_of(record))
    repeat_of = _worst_repeats(run.rows_of(record), lost)
    for rows in _by_ingest(run, record):
        here = []
        for row in rows:
            if row.question and row.repeat == repeat_of.get(row.id, 1):
                now = retrieved_of(row, record.k, traceable)
                if row.id in lost:
                    here.append(Loss(row, row.question, now, lost[row.id]))
                else:
                    losses.others.append(Asked(row, row.question, now))
        for loss in here:
            loss.missing = _missing(loss)
        _find_in_other_searches(here, rows)
        _find_in_store(here, rows)
        losses.lost += here
        for row in (row for row in rows if row.id not in lost):
            row.retrieved = row.listing = None
    order = {key: position for position, key in enumerate(lost)}
    losses.lost.sort(key=lambda loss: order[loss.lost.id])
    return losses


def unsupported_in(losses: Losses) -> list[str]:
    """A few of the lost questions' unsupported memories. Those of searches that had none before come first."""
    newness: dict[str, float] = {}
    times: Counter[str] = Counter()
    for loss in losses.lost:
        was, now = loss.lost.fell.get("unsupported", (None, None))
        if not now:
            continue
        for text in (hit.text for hit in loss.row.hits if hit.unsupported):
            # A memory that the baseline had too also turns up where little is new.
            newness[text] = min(newness.get(text, 1.0), 1 - (was or 0) / now)
            times[text] += 1
    likeliest = sorted(times, key=lambda text: (-newness[text], -times[text], text))
    return [one_line(redact(text), _LONGEST_QUOTE) for text in likeliest[:_QUOTED]]


def holds_answer(text: str, question: Question) -> bool:
    return any(content_rank(answer, [Hit(text)]) == 1 for answer in filter(None, (question.answer, *question.accept)))


def _by_ingest(run: SavedRun, record: ResultRecord) -> Iterator[list[FullRow]]:
    rows = (row for row in run.full_rows() if (row.dataset, row.provider) == record.key)
    return (list(group) for _, group in itertools.groupby(rows, lambda row: (row.history, row.repeat)))


def _worst_repeats(rows: Sequence[Row], lost: dict[str, LostQuestion]) -> dict[str, int]:
    """A mean over repeats can fall though the first repeat did not."""

    def merit(row: Row) -> float:
        values = scored(row).metrics
        return sum(values.get(m, 0) * (-1 if metric_named(m).lower_is_better else 1) for m in lost[row.id].fell)

    best_first = sorted((row for row in rows if row.id in lost), key=lambda row: (-merit(row), -row.repeat))
    return {row.id: row.repeat for row in best_first}


def _missing(loss: Loss) -> list[EvidenceTurn]:
    evidence, before, ranks = loss.row.evidence, loss.lost.before, loss.now.ranks
    if not ranks:
        # Scorer 1 could not trace reworded results, so its rows show only that the answer is gone.
        holding = [turn for turn in evidence if holds_answer(turn.text, loss.question)]
        return (holding or evidence) if loss.lost_its_answer else []
    if before and before.ranks:
        gone = [turn for turn, was, now in zip(evidence, before.ranks, ranks, strict=False) if was and not now]
        if gone or not _lost_a_session(loss):
            return gone
    # Without the ranks before, any turn that is absent may be the one that was lost.
    suspect = any(metric_named(name).needs_evidence for name in loss.lost.fell)
    return [turn for turn, now in zip(evidence, ranks, strict=False) if suspect and not now]


def _lost_a_session(loss: Loss) -> bool:
    """Whether no turn of an evidence session comes back any more. The absent evidence then stands for its session."""
    returned = {session for hit in loss.row.hits for session in hit.sessions}
    fell = any(name.startswith("session_") for name in loss.lost.fell)
    return fell and not any(loss.now.ranks) and not returned.issuperset(loss.row.evidence_sessions)


def _find_in_other_searches(losses: Sequence[Loss], rows: Sequence[FullRow]) -> None:
    """Only a search of the same store at the same time shows that a turn could have been found."""
    wanted = {turn.id for loss in losses for turn in loss.missing}
    holding: dict[tuple[object, ...], dict[str, Hit]] = defaultdict(dict)
    for row in rows if wanted else ():
        for hit in row.hits:
            for turn in wanted.intersection(hit.sources):
                assert row.question is not None
                covering = Hit(hit.text, hit.sources, hit.time, evidence=(turn,))
                holding[row.question.after, row.question.time, turn][hit.text] = covering
    for loss in losses:
        for missing in loss.missing:
            if hits := holding.get((loss.question.after, loss.question.time, missing.id)):
                loss.found[missing.id] = list(hits.values())


def _find_in_store(losses: Sequence[Loss], rows: Sequence[FullRow]) -> None:
    listing = next((row.listing for row in rows if row.listing), None)
    # The listing is of the store as the last questions found it, and only they have its size.
    for loss in (loss for loss in losses if listing and STORE_SIZE in loss.row.metrics):
        assert listing is not None
        loss.store = listing.memories if len(listing.memories) == listing.total else None
        for turn in loss.missing:
            holding = [each for each in listing.memories if turn.id in each.turns]
            if hits := [Hit(each.text, each.turns, each.time, evidence=(turn.id,)) for each in holding]:
                loss.found.setdefault(turn.id, hits)
