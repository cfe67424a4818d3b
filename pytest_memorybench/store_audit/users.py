"""Telling whose a memory is, where only a namespace or a folder says so, and finding that user's logs."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from pytest_memorybench.core.question import History
from pytest_memorybench.core.types import Session
from pytest_memorybench.datasets.custom.records import POOLED, conversation_id_of, plain_name
from pytest_memorybench.store_audit.exported import AGENT, RUN
from pytest_memorybench.support.grouping import grouped

_BEFORE_USER = ("user", "users", "user_id")
# Labels that say what a namespace holds, and not whose it is.
_KIND = re.compile(
    r"((user|agent|chat|semantic|episodic|procedural|long.?term)[_ -]?)?"
    r"(memory|memories|facts?|profiles?|preferences|notes|episodes|triples|instructions)?",
    re.IGNORECASE,
)


class Logs:
    """What the users said: a dataset's histories, found by the ids that a store knows its users by."""

    def __init__(self, histories: Sequence[History]) -> None:
        self._histories = {history.id: history for history in histories if history.sessions}

    def has(self, user: str) -> bool:
        return bool(self._named(user))

    def sessions_of(self, user: str, only_user: bool) -> list[Session]:
        """`only_user` says that the export has no other. If it names none, it goes with the logs of one or no user."""
        found = self._named(user)
        is_unnamed = only_user and (not user or user.startswith((AGENT, RUN)))
        if is_unnamed and (len(self._histories) == 1 or all(name.startswith(POOLED) for name in self._histories)):
            found = list(self._histories.values())
        if len(found) == 1:
            return list(found[0].sessions)
        return [_within(history.id, session) for history in found for session in history.sessions]

    def _named(self, user: str) -> list[History]:
        """`import` hashes the user's id. The team's own file, or an import of 0.2.0, may have it as it is."""
        names = dict.fromkeys([conversation_id_of(user), plain_name(user)] if user else [])
        return [self._histories[name] for name in names if name in self._histories]


def _within(history: str, session: Session) -> Session:
    """The session with ids that no other history has."""
    turns = tuple(replace(turn, id=f"{history}/{turn.id}") for turn in session.turns)
    return Session(f"{history}/{session.id}", session.time, turns)


def users_of_namespaces(
    namespaces: Collection[tuple[str, ...]], has_logs: Callable[[str], bool]
) -> dict[tuple[str, ...], str]:
    """The user of each of LangGraph's namespaces.

    Where several labels could be the user, the logs decide. If they do not, all count, so that no two users are joined.
    """
    labels = {namespace: _possible_users(namespace) for namespace in namespaces}
    users = {}
    for length, alike in grouped(labels, lambda namespace: len(labels[namespace])).items():
        logged = [sum(map(has_logs, {labels[namespace][place] for namespace in alike})) for place in range(length)]
        best = [place for place, number in enumerate(logged) if 0 < number == max(logged)]
        for namespace in alike:
            users[namespace] = labels[namespace][best[0]] if len(best) == 1 else "/".join(labels[namespace])
    return users


def _possible_users(namespace: Sequence[str]) -> list[str]:
    places = [n for n, label in enumerate(namespace) if label not in _BEFORE_USER and not _KIND.fullmatch(label)]
    # What comes before the user, such as a tenant, may tell two users of one id apart. What follows is a topic.
    last = next((n for n in places if n and namespace[n - 1] in _BEFORE_USER), len(namespace))
    return [namespace[n] for n in places if n <= last]
