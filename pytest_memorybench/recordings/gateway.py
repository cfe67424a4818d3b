"""This process's gateway: it ties each call to the history that is open, and hands it to that history's tape.

There is one for a process, since it changes the process's environment.
"""

import contextlib
import os
import re
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.runtime import Account, Runtime, budget_for, charging, runtime_for
from pytest_memorybench.models.spec import GATEWAY_TOKEN
from pytest_memorybench.recordings import environment, wire
from pytest_memorybench.recordings.files import UNTIED, content_of, recorded_in
from pytest_memorybench.recordings.held import Held
from pytest_memorybench.recordings.listener import Listener, Stranger, TurnedAway
from pytest_memorybench.recordings.masking import Clock
from pytest_memorybench.recordings.refused import Refused
from pytest_memorybench.recordings.relay import Relay
from pytest_memorybench.recordings.tape import NotRecorded, Outdated, Tape
from pytest_memorybench.recordings.upstream import Upstream
from pytest_memorybench.recordings.watcher import Watcher
from pytest_memorybench.support.errors import UsageError, describe_exception
from pytest_memorybench.support.secrets import redact, register_secret

Report = Callable[[str, Literal["warning", "problem", "quota"]], None]

_SHORTEST_TOKEN = 8
_REQUEST_KEY = re.compile(rb'"request": ?"(\w+)"')
_lock = threading.RLock()
_running: "Gateway | None" = None
# Outlives a run: a module that read its address at import is still loaded in the next run of this process.
_loopback: Listener | None = None


@dataclass
class OpenHistory:
    """An open history, as the gateway sees it."""

    relay: Relay
    upstream: Upstream
    namespace: str
    account: Account
    report: Report
    # The question that the provider is busy with, or "" for the ingest; None between its calls.
    step: str | None = None
    wrong_tokens: int = 0
    # Only of an agent.
    watcher: Watcher | None = None
    # The calls that may be this history's, and their tokens, by the names that a request and its reply give the model.
    seen: dict[frozenset[str], Counter[str]] = field(default_factory=dict)


class Gateway:
    listener: Listener

    def __init__(self, settings: Settings) -> None:
        self.clock = Clock()
        self.held = Held()
        self.users = 0
        # The datasets and providers for which a call has come, in this process.
        self.served: set[tuple[str, str]] = set()
        self.ending = contextlib.ExitStack()
        self._settings = settings
        self._open: list[OpenHistory] = []
        # Without recordings, the variables point here only while an agent is open.
        self._pointing = contextlib.ExitStack()
        self._latest: OpenHistory | None = None
        self._holders: dict[Path, dict[str, list[Path]]] = {}
        self._lock = threading.Lock()
        # For calls that belong to no history. Until one has been opened, they are charged and reported here.
        self._untied: Relay | None = None
        self._untied_calls = 0
        self._early_budget: Budget = budget_for(settings)
        self._early_reports: list[tuple[str, Literal["warning", "problem"]]] = []

    @property
    def is_pointed_at(self) -> bool:
        return bool(self._open or self._settings.recordings)

    def attach(self, caller: OpenHistory) -> None:
        with self._lock:
            if not self.is_pointed_at:
                url, token, folders = self.listener.url, self.listener.token, (self._settings.cwd, self._settings.root)
                self._pointing.enter_context(environment.listening_at(url, token, folders))
            first, self._latest = self._latest is None, caller
            self._open.append(caller)
        if first:
            for spend in self._early_budget.totals():
                spend = replace(spend, dataset=caller.account.dataset, provider=caller.account.provider)
                caller.upstream.runtime.ledger.settle(None, spend)
            for report in self._early_reports:
                caller.report(*report)

    def detach(self, caller: OpenHistory) -> int:
        """Return how many calls belonged to no history, since the last one was closed."""
        with self._lock:
            self._open = [other for other in self._open if other is not caller]
            if not self._open:
                self._pointing.close()
            untied, self._untied_calls = self._untied_calls, 0
        return untied

    def holders(self, folder: Path) -> dict[str, list[Path]]:
        """By a request's key, the recordings that hold a reply to it: the untied one, then those in this folder.

        They are read once, at the first miss, since a replay writes none and every request may miss.
        """
        root = self._settings.recordings
        assert root is not None
        if folder not in self._holders:
            found: dict[str, list[Path]] = {}
            for path in (root / UNTIED, *recorded_in(root, folder)):
                with contextlib.suppress(UsageError):
                    for key in set(_REQUEST_KEY.findall(content_of(root, path))):
                        found.setdefault(key.decode(), []).append(path)
            self._holders[folder] = found
        return self._holders[folder]

    def reply_to(self, request: wire.ModelRequest) -> wire.Reply:
        caller = self._caller_of(request)
        reply: wire.Reply = {}
        try:
            if caller is None:
                reply = self._reply_untied(request)
            else:
                with charging(caller.account):
                    reply = caller.relay.reply_to(request, caller.step or "", caller.upstream)
                if caller.watcher:
                    caller.watcher.note(request, reply)
            return reply
        except Exception as error:
            if caller is None and not (isinstance(error, Refused) and error.is_an_answer_to(request)):
                self._report(f"A model call outside any history failed: {redact(describe_exception(error))}", "problem")
            raise _as_reply(error, "The call failed for good. The summary of the benchmark says why.") from None
        finally:
            if not request.is_free:
                self._count(request, reply, [caller] if caller else self._open)

    def turned_away(self, refusal: TurnedAway) -> None:
        """The system may carry on without the reply, and would then be scored as another system."""
        text, callers = f"A call was turned away. {refusal}", self._open
        for caller in callers:
            caller.wrong_tokens += refusal.status == 401
        if isinstance(refusal, Stranger) or not callers:
            self._report(text, "warning" if isinstance(refusal, Stranger) else "problem")
            return
        for caller in [caller for caller in callers if caller.step is not None] or callers:
            caller.relay.fail(caller.step or "", ModelError(text))

    def close(self) -> None:
        with self.ending:
            if self._untied:
                self._untied.close(patience=0)

    def _count(self, request: wire.ModelRequest, reply: wire.Reply, callers: list[OpenHistory]) -> None:
        names = frozenset({request.model, *(str(body.get("model") or request.model) for body in wire.bodies(reply))})
        counts = wire.usage(request, reply).counts + Counter(calls=1)
        with self._lock:
            for caller in callers:
                # A new table, since the engine reads it without the lock.
                caller.seen = {**caller.seen, names: caller.seen.get(names, Counter()) + counts}
                self.served.add(caller.account[:2])

    def _caller_of(self, request: wire.ModelRequest) -> OpenHistory | None:
        callers = self._open
        if len(callers) > 1:
            text = str(request.body)
            busy = [caller for caller in callers if caller.step is not None]
            callers = busy if len(busy) == 1 else [caller for caller in callers if caller.namespace in text]
        return callers[0] if len(callers) == 1 else None

    def _reply_untied(self, request: wire.ModelRequest) -> wire.Reply:
        with self._lock:
            if self._untied is None and self._settings.recordings:
                path: Path = self._settings.recordings / UNTIED
                # How often a process makes such a call depends on -n, so a replay may use a reply again.
                self._untied = Tape(self._settings, path, self.clock, lambda key: [path])
            self._untied = self._untied or Relay()
            self._untied_calls += 1
            latest = self._latest
        upstream = latest.upstream if latest else Upstream(runtime_for(self._settings, self._early_budget))
        with charging(latest.account if latest else Account("", "", "ingest")):
            return self._untied.reply_to(request, "", upstream)

    def _report(self, text: str, kind: Literal["warning", "problem"]) -> None:
        if self._latest:
            self._latest.report(text, kind)
        elif (text, kind) not in self._early_reports:
            self._early_reports.append((text, kind))


def _as_reply(error: Exception, failed: str) -> TurnedAway:
    if isinstance(error, Refused):
        return TurnedAway(error.status, failed, error.error)
    if isinstance(error, NotRecorded | Outdated):
        return TurnedAway(404, str(error))
    # The server's own words may hold a part of the key.
    return TurnedAway(424, failed)


class _BetweenRuns:
    """A client that kept the gateway's address still reaches its model, and nothing is recorded."""

    def reply_to(self, request: wire.ModelRequest) -> wire.Reply:
        try:
            return Upstream(Runtime()).send(request)
        except Exception as error:
            raise _as_reply(error, "The call failed. This client was made during a benchmark: make it again.") from None

    def turned_away(self, refusal: TurnedAway) -> None:
        pass


@contextlib.contextmanager
def serving(settings: Settings) -> Iterator[Gateway]:
    """Have the gateway up for the block. Blocks may overlap, and then share it."""
    global _running
    with _lock:
        gateway = _running = _running or _start(settings)
        gateway.users += 1
    try:
        yield gateway
    finally:
        with _lock:
            gateway.users -= 1
            if not gateway.users:
                _running = None
                gateway.close()


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Give an agent's module the gateway's address. Its calls are only forwarded, until the agent is opened."""
    with _lock:
        listener = _on_loopback()
    if _running and _running.is_pointed_at:
        yield
        return
    with environment.importing_with(listener.url, listener.token):
        yield


def _on_loopback() -> Listener:
    global _loopback
    _loopback = _loopback or Listener("127.0.0.1", 0, f"mb-{secrets.token_hex(24)}", _running or _BetweenRuns())
    register_secret(_loopback.token)
    return _loopback


def _start(settings: Settings) -> Gateway:
    if settings.recordings and settings.recordings.exists() and not settings.recordings.is_dir():
        raise UsageError(f"--mb-recordings needs a folder, and {settings.recordings} is a file.")
    gateway = Gateway(settings)
    listener = gateway.listener = _listen_at(*settings.gateway, gateway) if settings.gateway else _on_loopback()
    if settings.gateway:
        gateway.ending.callback(listener.close)
        register_secret(listener.token)
    if _loopback:
        _loopback.service = gateway
    gateway.ending.callback(_stand_down)
    if settings.recordings:
        gateway.ending.enter_context(environment.pointing_at(listener.url, listener.token))
    return gateway


def _stand_down() -> None:
    if _loopback:
        _loopback.service = _BetweenRuns()


def _listen_at(host: str, port: int, gateway: Gateway) -> Listener:
    token = os.environ.get(GATEWAY_TOKEN, "").strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise UsageError(
            f"--mb-gateway needs a token. Set {GATEWAY_TOKEN} to {_SHORTEST_TOKEN} or more random "
            "letters and digits, and give the same to your server as its API key."
        )
    for vendor in (environment.OPENAI, environment.ANTHROPIC):
        if any(f"//{name}:{port}/" in f"{vendor.url}/" for name in (host, "localhost", "127.0.0.1")):
            raise UsageError(
                f"{vendor.url_variables[0]} names the gateway itself, which would forward to itself. "
                "Set it to that only for your server. Here, unset it or let it name the model's server."
            )
    try:
        return Listener(host, port, token, gateway)
    except OSError as error:
        raise UsageError(f"--mb-gateway cannot listen on {host}:{port}: {error.strerror}.") from None
