"""Quoting the memories behind a store that got worse."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_memorybench.gate.summary import ResultSummary
from pytest_memorybench.gate.verdict import Verdict
from pytest_memorybench.scoring.store.listing import Held
from pytest_memorybench.scoring.store.metrics import STORE_DUPLICATES, STORE_SIZE, STORE_UNSUPPORTED
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.text import one_line

_QUOTED, _LONGEST_QUOTE = 3, 200
_RECALLED = (
    "Most copies date from a later session than the memory that they repeat: "
    "the system stores what it already holds again, as when it takes its own recollections for news."
)


def junk_in(run: SavedRun, entry: ResultSummary) -> list[str]:
    """Sentences that quote three memories for each flaw that regressed, from the histories in which it did."""
    lost = {each.metric: each.lost for each in entry.gate.findings if each.verdict == Verdict.REGRESSION}
    flaws = [name for name in _QUOTERS if name in lost and name != STORE_SIZE]
    # A store grows by its junk too, which then says more than its largest memories.
    metrics = flaws or [STORE_SIZE] * (STORE_SIZE in lost)
    if not metrics:
        return []
    rows = [row for row in run.full_rows() if row.result_key == (entry.dataset, entry.provider)]
    history_of = {row.id: row.history for row in rows}
    stores = {row.history: row.listing.memories for row in rows if row.listing}
    sentences: list[str] = []
    for metric in metrics:
        histories = dict.fromkeys(history_of[key] for key in lost[metric])
        sentences += _QUOTERS[metric]([stores[name] for name in histories if name in stores])
    return sentences


def _duplicates(stores: Sequence[Sequence[Held]]) -> Iterator[str]:
    groups: list[list[Held]] = []
    for store in stores:
        by_first = {each.index: [each] for each in store if not each.has("duplicate")}
        for each in store:
            for first in (flaw.repeats for flaw in each.flaws if flaw.repeats is not None):
                by_first.setdefault(first, []).append(each)
        groups += [group for group in by_first.values() if len(group) > 1]
    groups.sort(key=lambda group: -len(group))
    yield from (f"Stored {len(group):,} times: {_quoted(group[0])}" for group in groups[:_QUOTED])
    copies = [copy for group in groups for copy in group[1:]]
    yield from (f"A copy: {_quoted(copy)}" for copy in copies[: max(0, _QUOTED - len(groups))])
    later = sum(len({each.time for each in group}) - 1 for group in groups)
    if 2 * later > len(copies):
        yield _RECALLED


def _unsupported(stores: Sequence[Sequence[Held]]) -> Iterator[str]:
    """A loose rewording still covers its turn, so memories that cover none come first, and then the most frequent."""
    found = [each for store in stores for each in store if each.has("unsupported")]
    times = Counter(each.text for each in found)
    distinct = sorted({each.text: each for each in found}.values(), key=lambda e: (bool(e.turns), -times[e.text]))
    return (f"Stored, but never said: {_quoted(each)}" for each in distinct[:_QUOTED])


def _largest(stores: Sequence[Sequence[Held]]) -> Iterator[str]:
    largest = sorted((each for store in stores for each in store), key=lambda each: -len(each.text))
    return (f"Stored, in {len(each.text):,} characters: {_quoted(each)}" for each in largest[:_QUOTED])


def _quoted(memory: Held) -> str:
    return f'"{one_line(memory.text, _LONGEST_QUOTE)}"'


_QUOTERS = {STORE_DUPLICATES: _duplicates, STORE_UNSUPPORTED: _unsupported, STORE_SIZE: _largest}
