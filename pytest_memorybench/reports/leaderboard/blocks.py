"""The leaderboard as headings, tables and sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_memorybench.core.wording import count
from pytest_memorybench.reports.layout import Block, Heading, Table
from pytest_memorybench.reports.leaderboard.ranks import Board, Entrant, Place, boards_of
from pytest_memorybench.reports.warnings import warnings_for
from pytest_memorybench.scoring.retrieval import is_of_retrieval

_METHOD = (
    "A table holds only complete runs over the same questions, with the same data and k, and for answers the same "
    "answerer and judge. Two results are tied when a paired test at 5% cannot separate them; a shared rank has an "
    "equals sign. Scores were recomputed from each bundle, which cannot show that a system returned what it holds."
)


def leaderboard_blocks(
    entrants: Sequence[Entrant], rejected: Mapping[str, str], metrics: Sequence[str] = ()
) -> Iterator[Block]:
    """`rejected` gives the reason for each file that is left out."""
    boards = boards_of(entrants, metrics)
    yield _METHOD
    ranked: set[Entrant] = set()
    for board in boards:
        yield from _board_blocks(board)
        for entrant in (place.entrant for place in board.places if place.entrant not in ranked):
            yield from _warnings(entrant)
            ranked.add(entrant)
    left_out = [[each.bundle, _why_unranked(each)] for each in entrants if each not in ranked]
    left_out += [[name, reason] for name, reason in rejected.items()]
    if left_out:
        yield Heading("Not ranked")
        yield Table(["bundle", "reason"], left_out, "ll")
    if ranked:
        yield Heading("Where the results come from")
        rows = [_provenance(entrant) for entrant in entrants if entrant in ranked]
        yield Table(["provider", "dataset", "version", "options", "date", "commit", "bundle"], rows, "l" * 7)


def _board_blocks(board: Board) -> Iterator[Block]:
    first = board.places[0].entrant
    subject, result = first.check.subject, first.result
    selection = f", a selection of {len(subject.questions):,} of {count(subject.data.total)}" if result.partial else ""
    yield Heading(f"{board.metric} on {result.dataset}{selection}")
    conditions = {"k": first.run.manifest.k, "data": subject.data.data_hash[:12]}
    if not is_of_retrieval(board.metric):
        conditions |= {name: str(value) for name, value in (result.answers or {}).items()}
    yield ", ".join(f"{name} {value}" for name, value in conditions.items()) + "."
    beside = [
        metric
        for metric in (*filter(is_of_retrieval, subject.data.rules.gated), "context_chars")
        if metric != board.metric and any(metric in place.entrant.overall for place in board.places)
    ]
    ranks = Counter(place.rank for place in board.places)
    yield Table(
        ["rank", "provider", board.metric, "95% interval", "n", "tied with", *beside, "checked"],
        [_row(place, board.metric, beside, ranks[place.rank] > 1) for place in board.places],
        "llrlrl" + "r" * len(beside) + "l",
    )


def _row(place: Place, metric: str, beside: Sequence[str], shared: bool) -> list[str]:
    entrant = place.entrant
    score = entrant.overall[metric]

    def value(name: str) -> str:
        found = entrant.overall.get(name)
        return "n/a" if found is None else format(found.value, ",.0f" if name == "context_chars" else ".3f")

    return [
        f"{place.rank}{'=' if shared else ''}",
        entrant.name,
        value(metric),
        "one history" if score.low is None or score.high is None else f"{score.low:.3f} to {score.high:.3f}",
        f"{score.n:,}",
        ", ".join(other.name for other in place.tied_with) or "-",
        *map(value, beside),
        _checked(entrant, metric),
    ]


def _checked(entrant: Entrant, metric: str) -> str:
    if taken := sum(values for (_, name), values in entrant.check.rows.taken.items() if name == metric):
        return f"{count(taken, 'value')} not recomputed"
    return "without the dataset" if entrant.check.without_dataset else "against the dataset"


def _why_unranked(entrant: Entrant) -> str:
    result = entrant.result
    reason = "has no overall score in a ranked metric" if result.status == "complete" else f"is {result.status}"
    return f"{result.provider} on {result.dataset} {reason}."


def _provenance(entrant: Entrant) -> list[str]:
    manifest, system = entrant.run.manifest, entrant.check.subject.system
    return [
        entrant.name,
        entrant.result.dataset,
        system.version or "-",
        ", ".join(f"{name}={value}" for name, value in system.options.items()) or "-",
        f"{manifest.started:%Y-%m-%d}",
        (manifest.git_commit or "-")[:10] + (" with changes" if manifest.git_dirty else ""),
        entrant.bundle,
    ]


def _warnings(entrant: Entrant) -> Iterator[str]:
    subject = entrant.check.subject
    counters: Counter[str] = Counter()
    for record in subject.histories.values():
        counters.update(record.counters)
    for warning in warnings_for(entrant.run.rows_of(subject), counters, entrant.run.manifest.k):
        yield f"Warning for {entrant.name}: {warning}"
