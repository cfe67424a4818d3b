"""Finding what is new in each request of a conversation, since a request carries earlier messages again."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pytest_memorybench.chat_logs.entries import LogEntry
from pytest_memorybench.chat_logs.messages import USER, LogMessage


def alike(one: LogMessage, other: LogMessage) -> bool:
    """Equal, or the user's words with and without the prompt that a product wraps around the newest of them."""
    return one == other or (one.role == other.role == USER and (one.text in other.text or other.text in one.text))


class Transcript:
    """One conversation so far. A message that is really said twice is kept twice."""

    def __init__(self, carries: bool) -> None:
        """`carries` is whether any of its requests holds earlier messages. If none does, little need be remembered."""
        self._carries = carries
        self._said: list[LogMessage] = []
        self._places: dict[LogMessage, list[int]] = defaultdict(list)

    def add(self, entry: LogEntry) -> list[LogMessage]:
        """Returns the entry's messages that were not yet said."""
        new = self._new(entry.messages, entry.carried)
        if not self._carries:
            self._said = entry.messages
            return new
        for message in new:
            self._places[message].append(len(self._said))
            self._said.append(message)
        return new

    def _new(self, messages: list[LogMessage], carried: int) -> list[LogMessage]:
        said = self._said
        if not said:
            return messages
        if not self._carries:
            # A retry, or the next step of a tool loop.
            return messages[len(said) :] if len(messages) > len(said) and messages[: len(said)] == said else messages
        earlier, current = messages[:carried], messages[carried:]
        if (place := self._place_of(messages[: carried + 1])) is not None:
            return [reply for reply in current[1:] if reply not in said[place + 1 :]]
        if not earlier or not (said[-1] in earlier or earlier[0] in self._places or earlier[-1] in self._places):
            return messages
        return self._unsaid(earlier) + current

    def _place_of(self, request: Sequence[LogMessage]) -> int | None:
        """Where the request's last message was said, if the same request was made before."""
        if len(request) == 1:
            return next((n for n in (0, len(self._said) - 1) if self._said[n] == request[0]), None)
        for place in reversed(self._places.get(request[-1], ())):
            before = self._said[max(place - len(request) + 1, 0) : place]
            if len(before) == len(request) - 1 and all(map(alike, before, request)):
                return place
        return None

    def _unsaid(self, earlier: Sequence[LogMessage]) -> list[LogMessage]:
        seen: Counter[LogMessage] = Counter()
        unsaid = []
        for message, following in zip(earlier, [*earlier[1:], None], strict=True):
            seen[message] += 1
            if seen[message] > len(self._places.get(message, ())) and not self._was_wrapped(message, following):
                unsaid.append(message)
        return unsaid

    def _was_wrapped(self, message: LogMessage, reply: LogMessage | None) -> bool:
        before = (self._said[place - 1] for place in (self._places.get(reply, ()) if reply else ()) if place)
        return any(said != message and alike(said, message) for said in before)
