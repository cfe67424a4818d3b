"""Cause-aware eviction: drops redundant, superseded and expired turns first, judged by their text alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from pytest_memorybench.methods.forgetting.policies import heat
from pytest_memorybench.methods.forgetting.statements import Statement
from pytest_memorybench.methods.forgetting.store import Item, Policy, TurnStore


class CauseAware(Policy):
    def __init__(self) -> None:
        # Keyed by speaker too, since "I" means a different person for each.
        self._saying: defaultdict[tuple[str, str], set[Item]] = defaultdict(set)
        self._particulars: Counter[str] = Counter()
        self._superseded: set[Item] = set()
        self._latest: dict[str, Item] = {}

    def written(self, item: Item, store: TurnStore) -> None:
        reading, speaker = item.reading, item.turn.speaker
        if reading.withdraws is not None:
            self._withdraw(item, reading.withdraws, store)
        for statement in reading.statements:
            if len(statement.changes) > 1 and (old := self._on_subject(speaker, statement.changes)):
                self._superseded.add(old)
        for key in _keys(item):
            self._saying[key].add(item)
        self._particulars.update(reading.particulars)
        self._latest[speaker] = item

    def dropped(self, item: Item) -> None:
        for key in _keys(item):
            self._saying[key].discard(item)
        self._particulars.subtract(item.reading.particulars)

    def victims(self, store: TurnStore) -> Iterator[tuple[Item, str]]:
        today = store.now and store.now.date()
        reasons: dict[str, Callable[[Item], bool]] = {
            "redundant": self._is_redundant,
            "superseded": self._superseded.__contains__,
            "expired": lambda item: bool(today and item.reading.due and item.reading.due < today),
            "distilled": self._is_distilled,
        }
        # Each is judged against what is held at that moment, so that of two twins one stays.
        for cause, applies in reasons.items():
            yield from ((item, cause) for item in list(store.held) if applies(item))
        coldest = sorted(store.held, key=lambda item: heat(store.held[item], store))
        for new in (False, True):
            group = [item for item in coldest if (item.session == store.session) == new]
            yield from ((item, "coldest") for item in group if not self._is_sole_source(item))
            yield from ((item, "coldest") for item in group if item in store.held)

    def _withdraw(self, request: Item, subject: frozenset[str], store: TurnStore) -> None:
        """A request to forget is obeyed at once, however much room there is."""
        speaker = request.turn.speaker
        meant = self._on_subject(speaker, subject) if subject else self._latest.get(speaker)
        if meant is not None and meant in store.held:
            store.drop(meant, "withdrawn")

    def _on_subject(self, speaker: str, terms: frozenset[str]) -> Item | None:
        """The speaker's turn with the closest statement, if they share half of the shorter one's terms."""
        best, closest = None, (0.0, 0)
        for item in {item for term in terms for item in self._saying[speaker, term]}:
            for statement in item.reading.statements:
                shared = len(terms & statement.terms)
                closeness = shared / len(terms | statement.terms), item.number
                enough = len(statement.terms) > 1 and 2 * shared >= min(len(terms), len(statement.terms))
                if enough and closeness > closest:
                    best, closest = item, closeness
        return best

    def _is_redundant(self, item: Item) -> bool:
        """Whether the turn states nothing, or one other turn states all that it does."""
        shared: set[Item] | None = None
        for statement in item.reading.statements:
            repeating = self._repeating(item, statement)
            if not (shared := repeating if shared is None else shared & repeating):
                return False
        return True

    def _is_distilled(self, item: Item) -> bool:
        """Whether each of the turn's statements is also in some other turn."""
        return all(self._repeating(item, statement) for statement in item.reading.statements)

    def _repeating(self, item: Item, statement: Statement) -> set[Item]:
        rarest = min([self._saying[item.turn.speaker, term] for term in statement.terms], key=len)
        return {
            other
            for other in rarest
            if other is not item and any(theirs.covers(statement) for theirs in other.reading.statements)
        }

    def _is_sole_source(self, item: Item) -> bool:
        return any(self._particulars[particular] == 1 for particular in item.reading.particulars)


def _keys(item: Item) -> set[tuple[str, str]]:
    return {(item.turn.speaker, term) for statement in item.reading.statements for term in statement.terms}
