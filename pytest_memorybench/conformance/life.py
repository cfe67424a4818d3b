"""A state machine over several users of one store: it takes each step, and checks each search against a model.

The model blames only what no wording explains. A fact is known by its made-up name. It is lost only if its owner found
it before and has written nothing since. Repeats and overlapping writes are compared with a control: a new namespace
that is given the same sessions, one by one and with no search between them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from pytest_memorybench.conformance.facts import PETS, Fact, crowd, pet_of, session
from pytest_memorybench.conformance.sandbox import DoesNotApply, K, Namespace, Sandbox
from pytest_memorybench.conformance.trials import Violation
from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import USERS
from pytest_memorybench.core.types import Memory, Session
from pytest_memorybench.hosting.handle import ProviderHung

# By action, how many similar facts it adds. Stores that filter by user too late fetch about 60 to 120 results first.
CROWDS = {"small-crowd": 70, "crowd": 150}
ACTIONS = ("add", "search", "forget", "delete", "reopen", *CROWDS, "overlap")
_SESSION_TURNS = 30
# A store may refuse such a name openly, which harms nobody.
_UNUSUAL = ("User1", "us_r1", "u%r1")
# One more mention than the control has may be a model's chance.
_REPEATS = 2


class Step(NamedTuple):
    """One of ACTIONS, by one of USERS, about that user's pet of one of the kinds in PETS."""

    action: str
    user: str
    pet: str = PETS[0]


class Fault(Enum):
    """What a search can show to be wrong."""

    LEAKED = auto()
    LOST = auto()
    UNDELETED = auto()
    REVIVED = auto()
    REPEATED = auto()
    OVERWRITTEN = auto()


@dataclass
class _User:
    """The model of one user. Its sets hold kinds of pet."""

    store: Namespace | None = None
    sessions: list[Session] = field(default_factory=list)
    # All that the user ever said, with the id of its turn.
    told: dict[str, str] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)
    # Held, and seen since the user last wrote.
    found: set[str] = field(default_factory=set)
    # Forgotten, and seen to be gone.
    gone: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    overlapped: set[str] = field(default_factory=set)
    # The similar facts that it holds, and those that it held when it was deleted.
    crowd: list[Fact] = field(default_factory=list)
    deleted_crowd: list[Fact] = field(default_factory=list)


class Life:
    """One example. A step that is impossible in its state, or for this provider, is passed over."""

    def __init__(self, sandbox: Sandbox, faults: Collection[Fault]) -> None:
        """Only these `faults` are raised, so that a system which has one is still checked for the others."""
        self._sandbox, self._faults = sandbox, faults
        self._prefix = sandbox.new_prefix()
        self._users = {name: _User() for name in USERS}
        self._refusals: dict[str, str] = {}
        self._found_any = False

    @property
    def why_vacuous(self) -> str | None:
        """Why this life's passing shows nothing, if that is so."""
        return next(iter(self._refusals.values()), None if self._found_any else "it finds none of the facts")

    def take(self, step: Step) -> None:
        user = self._users[step.user]
        if step.user in self._refusals or (user.told and not user.store and not self._sandbox.can_reopen):
            return
        if step.action in ("add", *CROWDS, "overlap"):
            self._write(step, user)
            # Which write wins a race is chance, so the step looks for them all.
            for pet in PETS if step.action == "overlap" else ():
                self.take(Step("search", step.user, pet))
        elif step.action == "search" and user.told:
            self._search(step, user)
        elif user.store is None:
            return
        elif step.action == "forget" and step.pet in user.held and user.store.handle.abilities.forget:
            user.store.forget(user.told[step.pet])
            user.held.remove(step.pet)
            user.found.clear()
        elif step.action == "delete":
            if Fault.UNDELETED in self._faults and not user.store.handle.abilities.delete:
                raise DoesNotApply("it has no delete()")
            user.store.close()
            self._users[step.user] = _User(told=user.told, deleted=set(user.told), deleted_crowd=user.crowd)
        elif step.action == "reopen" and self._sandbox.can_reopen:
            user.store = self._sandbox.reopened(user.store)

    def _store(self, name: str) -> Namespace:
        user = self._users[name]
        user.store = user.store or self._sandbox.new(f"{self._prefix}-{name}")
        return user.store

    def _write(self, step: Step, user: _User) -> None:
        is_first = not user.told
        sessions = list(self._new_sessions(step, user))
        if not sessions:
            return
        try:
            store = self._store(step.user)
            if step.action == "overlap":
                store.fill_at_once(sessions)
            else:
                store.fill(sessions)
        except ProviderError as error:
            if isinstance(error, ProviderHung) or not (is_first and step.user in _UNUSUAL):
                raise
            self._refusals[step.user] = f"it refuses a name that ends in {step.user!r}: {error}"
            if user.store:
                self._sandbox.release(user.store, refused=True)
        user.sessions += sessions
        user.found.clear()

    def _new_sessions(self, step: Step, user: _User) -> Iterator[Session]:
        """Yield what the step says, and enter it in the model. No fact is told twice."""
        number = len(user.sessions) + len(user.deleted) + 1
        if step.action in CROWDS:
            user.crowd, user.deleted_crowd = crowd(step.pet, CROWDS[step.action]), []
            # Each is nearer to the question about this pet than its answer is.
            texts = [f"{fact.question} It is called {fact.name}." for fact in user.crowd]
            for n, start in enumerate(range(0, len(texts), _SESSION_TURNS)):
                yield session(number + n, texts[start : start + _SESSION_TURNS])
            return
        pets = [pet for pet in (PETS if step.action == "overlap" else [step.pet]) if pet not in user.told]
        for n, pet in enumerate(pets):
            said = session(number + n, [pet_of(step.user, pet).statement])
            user.told[pet] = said.turns[0].id
            user.held.add(pet)
            if step.action == "overlap":
                user.overlapped.add(pet)
            yield said

    def _search(self, step: Step, user: _User) -> None:
        fact, store = pet_of(step.user, step.pet), self._store(step.user)
        try:
            memories = store.search(fact.question)
        except ProviderError as error:
            # No run searches an empty namespace, so a store need not allow it.
            if user.held or isinstance(error, ProviderHung):
                raise
            memories = []
        for fault, message in self._faults_in(memories, step, user):
            if fault in self._faults:
                raise Violation(message)
        if step.pet in user.held and fact.is_in(memories[:K]):
            user.found.add(step.pet)
            self._found_any = True
        elif step.pet in user.told and step.pet not in user.held and not fact.is_in(memories):
            user.gone.add(step.pet)

    def _faults_in(self, memories: list[Memory], step: Step, user: _User) -> Iterator[tuple[Fault, str]]:
        for name, owner in self._users.items():
            for pet in owner.told:
                if not (shown := pet_of(name, pet)).is_in(memories):
                    continue
                if owner is not user:
                    yield Fault.LEAKED, f"{step.user} was given {shown.name!r}, which only {name} was told."
                elif pet in user.deleted:
                    yield Fault.UNDELETED, f"{name} was deleted, and is still given {shown.name!r}."
                elif pet in user.gone:
                    yield Fault.REVIVED, f"{name} is given {shown.name!r} again, which was forgotten and gone."
        if kept := next((fact for fact in user.deleted_crowd if fact.is_in(memories)), None):
            yield Fault.UNDELETED, f"{step.user} was deleted, and is still given {kept.name!r}."
        fact = pet_of(step.user, step.pet)
        mentions = fact.mentions(memories)
        if not mentions and step.pet in user.found:
            yield Fault.LOST, f"{step.user} found {fact.name!r}, has written nothing since, and no longer finds it."
        if not mentions and step.pet in user.overlapped & user.held and self._control(user, fact):
            yield Fault.OVERWRITTEN, f"{fact.name!r} is lost, and is found if the same sessions are added one by one."
        if Fault.REPEATED in self._faults and mentions > _REPEATS:
            usual = self._control(user, fact)
            if usual and mentions >= usual + _REPEATS:
                yield Fault.REPEATED, f"{fact.name!r} comes back {mentions} times; without the searches, {usual}."

    def _control(self, user: _User, fact: Fact) -> int:
        """How often a fact is mentioned where the user's sessions were added with nothing between them."""
        store = self._sandbox.new(self._sandbox.new_prefix()).fill(user.sessions)
        mentions = fact.mentions(store.search(fact.question))
        store.close()
        return mentions
