"""What an agent's model was shown and what it did, read from the calls that pass the gateway."""

from pytest_memorybench.core.types import Reply
from pytest_memorybench.recordings import wire


class Watcher:
    """Of one history. Any thread may call `note`."""

    def __init__(self) -> None:
        self._calls: list[tuple[wire.ModelRequest, wire.Reply]] = []
        self._has_seen_any = False

    def note(self, request: wire.ModelRequest, reply: wire.Reply) -> None:
        if request.route == wire.CHAT:
            self._calls.append((request, reply))
            self._has_seen_any = True

    def take(self, message: str, text: str) -> tuple[Reply, list[str]] | None:
        """What the calls since the last `take` show of the reply `text` to this message, and all else that it wrote.

        None until a call has come, since the agent's calls may be going round the gateway.
        """
        calls, self._calls = self._calls, []
        if not self._has_seen_any:
            return None
        shown = (str(each.get("content") or "") for request, _ in calls for each in request.body["messages"])
        return Reply(text, (), [each for each in dict.fromkeys(shown) if each and each != message]), []
