"""What the lost questions have in common against those that were kept, where chance does not explain it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from pytest_memorybench.diagnosis.losses import Asked, Loss, Losses
from pytest_memorybench.scoring.hits import EvidenceTurn
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.scoring.wording import words_of
from pytest_memorybench.storage.saved import scored
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count

# The chance of naming any pattern where questions are lost at random, over all that are tried.
FALSE_PATTERNS = 0.03
# A pattern holds for this share of the lost, and by this much more than for the kept. Weakly matched questions are
# the first to go under any disturbance, and differ a little in many ways that are beside the point.
LEAST_SHARE, LEAST_LEAD = 0.5, 0.35
# Where nearly all are lost, the few that are kept are oddities, and no sample to hold them against.
_FEWEST_KEPT = 0.02
# Another kind of trait is named too if its evidence, as -log p, is nearly that of the best.
_NEARLY, _MOST_NAMED = 0.8, 2
# Round numbers, as limits in programs are.
_DAYS = (1, 7, 14, 30, 60, 90, 180, 365, 730)
_TURNS_OF_SESSION = (1, 2, 3, 5, 10, 20, 50)
_TURNS_OF_HISTORY = (10, 20, 50, 100, 200, 300, 400, 500, 1000, 2000, 5000)
_CHARACTERS = (25, 50, 100, 150, 200, 250, 300, 400, 500, 1000, 2000, 4000, 8000)
_WORDS = (5, 8, 10, 15, 20, 30, 50, 100)
_RESULTS = (1, 2, 3, 5, 10, 15, 20, 25, 30, 50, 100)


class _Measured(NamedTuple):
    """One question's traits of one kind. Each trait is a phrase that ends the sentence "27 of 28 ..."."""

    kind: str
    # Questions that share this, such as their evidence, are lost together, so they are one observation.
    unit: tuple[str, ...]
    traits: list[str]


class _Pattern(NamedTuple):
    log_p: float
    sentence: str


def patterns_in(losses: Losses) -> list[str]:
    latest = _latest_dates([*losses.lost, *losses.others])
    fallen = {name for loss in losses.lost for name in loss.lost.fell}
    # Only a question that had something to lose was kept.
    groups = [("", losses.lost, [each for each in losses.others if _scores_in(each, fallen)])]
    # A lost write also nudges the ranks of unrelated questions, which can outnumber those that it hit.
    gone = [loss for loss in losses.lost if loss.missing and loss.now.ranks]
    if 0 < len(gone) < len(losses.lost):
        groups.append((" whose evidence is gone", gone, [each for each in losses.others if any(each.now.ranks)]))
    found = [sorted(_patterns(*group, latest, FALSE_PATTERNS / len(groups)), key=lambda p: p.log_p) for group in groups]
    best = min(found, key=lambda patterns: patterns[0].log_p if patterns else 0)
    return [pattern.sentence for pattern in best[:_MOST_NAMED] if pattern.log_p <= _NEARLY * best[0].log_p]


def _patterns(
    which: str, lost: Sequence[Loss], kept: Sequence[Asked], latest: Mapping[str, datetime], budget: float
) -> Iterator[_Pattern]:
    """The best trait of each kind, if it passes Fisher's test with Bonferroni's correction for all that are tried."""
    kinds: dict[str, tuple[list[_Measured], list[_Measured]]] = defaultdict(lambda: ([], []))
    for side, questions in enumerate((lost, kept)):
        for asked in questions:
            for measured in _traits_of(asked, _deciding_turn(asked), latest.get(asked.row.history)):
                kinds[measured.kind][side].append(measured)
    for ours, theirs in kinds.values():
        everyone, passing = [*ours, *theirs], []
        candidates = (
            _candidates(everyone, LEAST_SHARE * len(lost)) if ours and len(theirs) > _FEWEST_KEPT * len(ours) else {}
        )
        for having, trait in candidates.items():
            among_lost = sum(position < len(ours) for position in having)
            share_kept = (len(having) - among_lost) / len(theirs)
            if among_lost < LEAST_SHARE * len(lost) or among_lost / len(ours) - share_kept < LEAST_LEAD:
                continue
            table = [(each.unit, n < len(ours), n in having) for n, each in enumerate(everyone)]
            log_p = _log_p(table)
            if max(log_p, _log_p(list(set(table)))) <= math.log(budget / len(kinds) / len(candidates)):
                whole = f"the {len(lost):,}{which}" if which else f"{len(lost):,}"
                sentence = f"{among_lost:,} of {whole} {trait}; of those kept, {share_kept:.0%}."
                passing.append(_Pattern(round(log_p, 6), sentence))
        if passing:
            yield min(passing, key=lambda pattern: pattern.log_p)


def _candidates(questions: Sequence[_Measured], fewest: float) -> dict[frozenset[int], str]:
    """The distinct ways to split the questions that could be a pattern, whichever of them were lost."""
    having = defaultdict(list)
    for position, question in enumerate(questions):
        for trait in question.traits:
            having[trait].append(position)
    splits: dict[frozenset[int], str] = {}
    for trait, positions in having.items():
        if max(fewest, 2) <= len(positions) < len(questions):
            splits.setdefault(frozenset(positions), trait)
    return splits


def _log_p(table: Sequence[tuple[object, bool, bool]]) -> float:
    """Fisher's exact test, one-sided, on observations of whether each was lost and has the trait."""
    total, lost, having = len(table), sum(row[1] for row in table), sum(row[2] for row in table)
    both = sum(row[1] and row[2] for row in table)
    terms = [_log_ways(having, n) + _log_ways(total - having, lost - n) for n in range(both, min(lost, having) + 1)]
    top = max(terms)
    return top + math.log(sum(math.exp(term - top) for term in terms)) - _log_ways(total, lost)


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _deciding_turn(asked: Asked) -> EvidenceTurn | None:
    """The evidence turn that went missing, else the first that comes back, else the first."""
    missing = asked.missing if isinstance(asked, Loss) else []
    returned = [turn for turn, rank in zip(asked.row.evidence, asked.now.ranks, strict=False) if rank]
    return next(iter(missing or returned or asked.row.evidence), None)


def _scores_in(asked: Asked, metrics: set[str]) -> bool:
    values = scored(asked.row).metrics
    wanted = [name for name in metrics if not metric_named(name).is_amount] or metrics
    return any(name in values and (values[name] > 0 or metric_named(name).lower_is_better) for name in wanted)


def _latest_dates(questions: Sequence[Asked]) -> dict[str, datetime]:
    """By history, the date of its last session. In the first release's rows, that of its newest evidence."""
    dates = defaultdict(list)
    for asked in questions:
        for turn in asked.row.evidence:
            if moment := (turn.place and turn.place.history_ends) or turn.time:
                dates[asked.row.history].append(moment.replace(tzinfo=None))
    return {history: max(moments) for history, moments in dates.items()}


def _traits_of(asked: Asked, turn: EvidenceTurn | None, latest: datetime | None) -> Iterator[_Measured]:
    """A question's traits. `turn` stands for its evidence. An undated question counts as asked at `latest`."""
    row = asked.row
    of_turn = (row.history, turn.id) if turn else (row.id,)
    if turn:
        speaker, _, said = turn.text.partition(": ")
        if turn.time and (moment := asked.question.time or latest):
            days = (moment.replace(tzinfo=None) - turn.time.replace(tzinfo=None)).total_seconds() / 86_400
            ages = _sides(days, _DAYS, "day", "have evidence older than {}", "have evidence at most {} old")
            yield _Measured("age", (row.cluster,), ages)
        by_role = [f"have evidence from the {one_line(turn.role, 40)}"] if turn.role else []
        yield _Measured("speaker", of_turn, [*by_role, f"have evidence said by {one_line(speaker, 40)}"])
        if turn.place:
            yield _Measured("session", of_turn, _ends(turn.place.in_session, _TURNS_OF_SESSION, "session"))
            yield _Measured("history", (row.cluster,), _ends(turn.place.in_history, _TURNS_OF_HISTORY, "history"))
        text = _sides(len(said), _CHARACTERS, "character", "have evidence of over {}", "have evidence of at most {}")
        text += ["have evidence with a digit"] * any(map(str.isdigit, said))
        text += ["have evidence with a character outside ASCII"] * (not said.isascii())
        yield _Measured("text", of_turn, text)
    words = words_of(asked.question.text)
    wording = [f'have "{one_line(word, 40)}" in the question' for word in dict.fromkeys(words)]
    wording += _sides(len(words), _WORDS, "word", "are questions of over {}", "are questions of at most {}")
    yield _Measured("question", of_turn, wording)
    if row.tracing:
        sizes = _sides(asked.now.results, _RESULTS, "result", "got more than {}", "got at most {}")
        yield _Measured("results", (row.id,), ["got no result"] * (not asked.now.results) + sizes)


def _sides(value: float, limits: Iterable[int], unit: str, over: str, within: str) -> list[str]:
    return [(over if value > limit else within).format(count(limit, unit)) for limit in limits]


def _ends(around: Sequence[int], limits: Iterable[int], whole: str) -> list[str]:
    """`around` says how many turns come before this one, and after it."""
    found = []
    for limit in limits:
        turns = "turn" if limit == 1 else count(limit, "turn")
        for distance, end, beyond in zip(around, ("first", "last"), ("after", "before"), strict=True):
            found.append(f"have evidence {'in' if distance < limit else beyond} the {end} {turns} of its {whole}")
    return found
