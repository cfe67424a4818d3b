"""What an agent's model was shown and what it did, read from the calls that pass the gateway."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_memorybench.core.types import Reply, ToolCall
from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.held import Held
from pytest_memorybench.recordings.parts import Part, as_dict, as_list, instructions_in, output_of, parts_in
from pytest_memorybench.recordings.prompt_texts import texts_of, unpacked, without_echo, without_message, without_output

_CONVERSATIONS = "/conversations"
# Stands for messages that the server holds and that never passed the gateway.
_UNSEEN = Part("reference")


class _Exchange(NamedTuple):
    """One model call."""

    prompt: Sequence[Part]
    output: Sequence[Part]


class Watcher:
    """Reads the model calls of one history. Any thread may call `note`."""

    def __init__(self, held: Held | None = None) -> None:
        self._held, self._owner = held or Held(), object()
        self._exchanges: list[_Exchange] = []
        self._has_seen_any = False
        self._lock = threading.Lock()

    def note(self, request: wire.ModelRequest, reply: wire.Reply) -> None:
        with self._lock:
            try:
                if request.route.startswith(_CONVERSATIONS):
                    self._note_conversation(request, reply)
                elif request.route in (wire.CHAT, wire.RESPONSES, wire.MESSAGES, f"{wire.RESPONSES}/compact"):
                    self._has_seen_any = True
                    self._exchanges.append(self._exchange(request, reply))
            except RecursionError:
                self._exchanges.append(_Exchange([_UNSEEN], []))

    def take(self, message: str, text: str) -> tuple[Reply, list[str]] | None:
        """What the calls since the last `take` show of the reply `text` to this message, and all else that it wrote.

        None until a call has come, since the agent's calls may be going round the gateway. The reply has no `saw`
        if a part of a prompt could not be read.
        """
        with self._lock:
            exchanges, self._exchanges = self._exchanges, []
        if not self._has_seen_any:
            return None
        calls = _calls(exchanges)
        try:
            wrote = _once(_written(exchanges, text))
            if any(_UNSEEN in exchange.prompt for exchange in exchanges):
                return Reply(text, calls), wrote
            return Reply(text, calls, _once(_shown(exchanges, message))), wrote
        except RecursionError:
            return Reply(text, calls), []

    def _exchange(self, request: wire.ModelRequest, reply: wire.Reply) -> _Exchange:
        body, items = request.body, output_of(reply)
        conversation = as_dict(body.get("conversation")).get("id") or body.get("conversation")
        previous = body.get("previous_response_id") or as_dict(body.get("thread")).get("previous_message_id")
        earlier = self._recalled(previous, [_UNSEEN]) if previous else self._recalled(conversation, [])
        instructions, given = instructions_in(body), parts_in([body.get("messages"), body.get("input")])
        # Anthropic's thread keeps the system prompt of its first request. OpenAI keeps no instructions.
        messages = [*earlier, *(instructions if body.get("thread") else ()), *self._resolved(given)]
        # A compaction repeats some of its input, which the model did not write.
        compacts = request.route.endswith("/compact")
        output: list[Part] = []
        for item in items:
            parts = list(parts_in(item, "assistant"))
            if parts and parts[0].kind == "reference":
                # OpenAI's summary is encrypted, so it is taken to hold all that went into it.
                self._keep(parts[0].text, messages, len(earlier))
            elif not compacts:
                output += parts
                self._keep(request.route == wire.RESPONSES and as_dict(item).get("id"), parts)
        if body.get("thread") or (request.route.startswith(wire.RESPONSES) and body.get("store") is not False):
            self._keep(_id_of(reply), [*messages, *output], len(earlier))
        self._keep(conversation, [*messages, *output])
        start = max((place for place, part in enumerate(messages) if part.kind == "summary"), default=0)
        kept = (part for place, part in enumerate(messages) if place >= start or part.kind == "system")
        return _Exchange([*(() if body.get("thread") else instructions), *kept], output)

    def _note_conversation(self, request: wire.ModelRequest, reply: wire.Reply) -> None:
        name, _, item = request.route.removeprefix(_CONVERSATIONS).strip("/").partition("/items/")
        name = name.removesuffix("/items")
        parts = [*self._recalled(name, []), *self._resolved(parts_in(request.body.get("items")))]
        for listed in as_list(as_dict(reply).get("data")):
            self._keep(as_dict(listed).get("id"), list(parts_in(listed)))
        # Deleting an item gives the conversation back.
        if item and as_dict(reply).get("object") == "conversation":
            for part in self._recalled(item, [_UNSEEN]):
                if part == _UNSEEN:
                    parts.append(part)
                elif part in parts:
                    parts.remove(part)
        self._keep(name or _id_of(reply), parts)

    def _resolved(self, parts: Iterable[Part]) -> Iterator[Part]:
        for part in parts:
            yield from self._recalled(part.text, [_UNSEEN]) if part.kind == "reference" else [part]

    def _recalled(self, name: object, otherwise: Sequence[Part]) -> Sequence[Part]:
        parts = self._held.get(self._owner, name) if name and isinstance(name, str) else None
        return otherwise if parts is None else parts

    def _keep(self, name: object, parts: Sequence[Part], shared: int = 0) -> None:
        if name and isinstance(name, str):
            self._held.put(self._owner, name, parts, shared)


def _id_of(reply: wire.Reply) -> Any:
    events: wire.Reply = reply if isinstance(reply, dict) else list(map(as_dict, reply))
    return next((body.get("id") for body in wire.bodies(events)), None)


def _once(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _calls(exchanges: Sequence[_Exchange]) -> list[ToolCall]:
    """A call that a reply repeats under the same id is one call."""
    made = [part for exchange in exchanges for part in exchange.output if part.call]
    return [part.call for n, part in enumerate(made) if part.call and not (part.call_id and part in made[:n])]


def _shown(exchanges: Sequence[_Exchange], message: str) -> Iterator[str]:
    own_texts: list[str] = []
    own_calls: list[Part] = []
    for prompt, output in exchanges:
        for text in own_texts:
            prompt = [part._replace(text=without_output(part.text, text)) for part in prompt]
        own_texts += [part.text for part in output if part.kind == "assistant"]
        earlier_calls = [part.call for part in own_calls]
        own_calls += [part for part in output if part.call]
        arguments = {part.call_id: part.call.arguments for part in own_calls if part.call}
        # The result of a tool that the server runs comes in the reply.
        for part in without_message([*prompt, *(part for part in output if part.kind == "result")], message):
            if part.call:
                yield from () if part.call in earlier_calls else texts_of(part.call.arguments)
            else:
                given = arguments.get(part.call_id, {}) if part.kind == "result" else {}
                yield from unpacked(without_echo(part.text, given), given)


def _written(exchanges: Sequence[_Exchange], reply: str) -> Iterator[str]:
    for _, output in exchanges:
        # The words that go with a tool call are meant for the user.
        kinds = ("summary",) if any(part.call for part in output) else ("summary", "assistant")
        for part in output:
            if part.kind in kinds and part.text.strip() not in reply:
                yield from unpacked(without_output(part.text, reply))
