"""What a server held for a history when it was recorded, and may not hold now that it is replayed."""

from dataclasses import replace
from typing import Any

from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.refused import Refused


class Continuations:
    """The replies, items and conversations of one history that a later request can name."""

    def __init__(self) -> None:
        self._replayed: set[str] = set()
        # Conversations and the like. The server's copy also has all that the recorded run added later.
        self._changing: set[str] = set()
        # By a response's id: its request and its output.
        self._exchanges: dict[str, tuple[wire.ModelRequest, list[Any]]] = {}

    def note(self, request: wire.ModelRequest, reply: wire.Reply, replayed: bool) -> None:
        for body in (body for body in wire.bodies(reply) if isinstance(body.get("id"), str)):
            output = body["output"] if isinstance(body.get("output"), list) else []
            if request.route == wire.RESPONSES:
                self._exchanges[body["id"]] = request, output
            if replayed:
                self._replayed |= {body["id"], *(text for name, text in wire.texts_in(output) if name == "id")}
                self._changing.update([body["id"]] * request.may_create)

    def is_ahead_for(self, request: wire.ModelRequest) -> bool:
        """Whether the request names a replayed conversation, which the server would show as it was at its end."""
        return bool(self._changing) and not self._changing.isdisjoint(_names_in(request))

    def was_forgotten(self, request: wire.ModelRequest, refusal: Refused) -> bool:
        """Whether the server refuses the request for a replayed reply that it names."""
        named, said = self._replayed & _names_in(request), str(refusal.error)
        signs = (*named, "previous_response", "thread_")
        return bool(named) and refusal.blames_the_request and (refusal.status == 404 or any(s in said for s in signs))

    def written_out(self, request: wire.ModelRequest) -> wire.ModelRequest | None:
        """The request with the earlier responses in its input, so that the server needs none of them."""
        items, earlier, passed = _input_of(request), request.earlier_reply, set()
        while earlier in self._exchanges and earlier not in passed:
            passed.add(earlier)
            asked, output = self._exchanges[earlier]
            items, earlier = [*_input_of(asked), *output, *items], asked.earlier_reply
        if earlier or not passed:
            return None
        body = {name: value for name, value in request.body.items() if name != "previous_response_id"}
        return replace(request, body={**body, "input": [*filter(None, map(_standing_alone, items))]})


def _names_in(request: wire.ModelRequest) -> set[str]:
    named = (text for name, text in wire.texts_in(request.body) if name.endswith(("id", "ids", "conversation")))
    return {*request.route.split("/"), *named}


def _input_of(request: wire.ModelRequest) -> list[Any]:
    given = request.body.get("input") or []
    return given if isinstance(given, list) else [{"role": "user", "content": given}]


def _standing_alone(item: Any) -> Any:
    """An item without the id that the server would look up. Reasoning that only the server held is lost."""
    kind = item.get("type") if isinstance(item, dict) else None
    if kind == "reasoning" and not item.get("encrypted_content"):
        return None
    return (
        {name: value for name, value in item.items() if name != "id"} if kind in ("message", "function_call") else item
    )
