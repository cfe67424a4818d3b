"""One history's model calls on their way to the model: which are under way, and which have failed."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.masking import Masked, digest
from pytest_memorybench.recordings.refused import Refused
from pytest_memorybench.recordings.upstream import NoKey, Upstream


@dataclass(eq=False)
class Call:
    request: wire.ModelRequest
    step: str
    key: str = ""
    started: float = field(default_factory=time.perf_counter)
    # Of a call that is being recorded.
    masked: Masked | None = None


class Abandoned(ModelError):
    """The system never got this reply, so a replay must not give it either."""

    def __init__(self, request: wire.ModelRequest) -> None:
        super().__init__(f"The provider stopped waiting for a reply from {request.model}. Raise its own time limit.")


class Relay:
    """Forwards every call, and keeps no reply. Any thread may call it."""

    def __init__(self) -> None:
        self.replayed = self.paid = 0
        # By key: what failed in which step, until a repeat of the request succeeds; and when one last did.
        self._failures: dict[str, tuple[str, Exception]] = {}
        self._succeeded: dict[str, float] = {}
        # The calls among them that the server refused as they stood, and that may come again in another form.
        self._refused: dict[str, tuple[Call, Refused]] = {}
        self._in_flight: list[Call] = []
        self._changed = threading.Condition()

    def reply_to(self, request: wire.ModelRequest, step: str, upstream: Upstream) -> wire.Reply:
        with self._tracking(Call(request, step, f"{step} {digest(request.compared())}")):
            try:
                return self._send(request, upstream)
            except NoKey as lacking:
                raise ModelError(f"The agent's call to {request.model} has no API key. Set {lacking}.") from None

    def fail(self, step: str, failure: Exception) -> None:
        """Note a call that never got as far as `reply_to`."""
        with self._changed:
            self._failures.setdefault(f"{step} {failure}", (step, failure))

    def take_failure(self, step: str) -> Exception | None:
        """The first failure. Those of this step are then forgotten, but one in the ingest spoils every question."""
        with self._changed:
            for call in self._in_flight:
                if call.request.abandoned():
                    self._fail(call, Abandoned(call.request))
            first = next((error for _, error in self._failures.values()), None)
            self._failures = {key: failure for key, failure in self._failures.items() if failure[0] != step or not step}
            self._refused.clear()
        return first

    def close(self, patience: float) -> bool:
        """Wait so many seconds for the calls in flight, which are paid for. Return whether all have ended."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._in_flight, patience)

    def _send(self, request: wire.ModelRequest, upstream: Upstream) -> wire.Reply:
        reply = upstream.send(request)
        with self._changed:
            self.paid += 1
        if request.abandoned():
            raise Abandoned(request)
        return reply

    @contextlib.contextmanager
    def _tracking(self, call: Call) -> Iterator[Call]:
        with self._changed:
            self._in_flight.append(call)
        failure = None
        try:
            yield call
            self._note_recovery(call)
        except Exception as error:
            failure = error
            raise
        finally:
            with self._changed:
                if failure:
                    self._fail(call, failure)
                else:
                    self._succeeded[call.key] = time.perf_counter()
                    self._failures.pop(call.key, None)
                    self._refused.pop(call.key, None)
                self._in_flight.remove(call)
                self._changed.notify_all()

    def _note_recovery(self, call: Call) -> None:
        """Forgive the refusals of the message that has now got its reply, as after a history was cut or sent whole."""
        with self._changed:
            for key, (refused, refusal) in list(self._refused.items()):
                asked = refused.step, refused.request.route, refused.request.last_words
                if key != call.key and asked[2] and asked == (call.step, call.request.route, call.request.last_words):
                    del self._refused[key]
                    self._failures.pop(key, None)
                    self._forgiven(refused, refusal)

    def _forgiven(self, call: Call, refusal: Refused) -> None:
        """The system has dealt with this refusal."""

    def _fail(self, call: Call, failure: Exception) -> None:
        if isinstance(failure, Refused):
            if failure.is_an_answer_to(call.request):
                return
            if failure.blames_the_request and not isinstance(failure.cause, RunStopped):
                self._refused[call.key] = call, failure
            failure = failure.cause
        # A system that stops waiting may have asked again meanwhile.
        if not (isinstance(failure, Abandoned) and self._succeeded.get(call.key, 0) > call.started):
            self._failures.setdefault(call.key, (call.step, failure))
