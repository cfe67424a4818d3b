"""Starting, asking and ending the other interpreter."""

import atexit
import contextlib
import dataclasses
import importlib.util
import os
import queue
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, cast

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.hosting.isolated.ledger import AnsweringLedger
from pytest_memorybench.hosting.isolated.wire import Message, Sender, decode_error, encode, messages
from pytest_memorybench.models.runtime import Runtime, account
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact

# Longer than the child's own grace, after which it ends itself.
_EXIT_TIMEOUT = 7.0
_LOG_TAIL = 20_000
# Our pure-Python dependencies that the child needs. Where it lacks one, it loads ours.
_BORROWED = ("tenacity", "platformdirs", "httpx", "httpcore", "h11", "certifi", "idna", "socksio")


class ChildLost(ProviderError):
    """The other interpreter ended, or gave no reply in time."""


def find_python(python: str, root: Path) -> Path:
    """Find an interpreter by path, virtual environment or command. Links stay, as they identify an environment."""
    if not isinstance(python, str) or not python.strip() or "\0" in python:
        raise UsageError(f"The option python must be the path of an interpreter, not {python!r}.")
    for base in (root, Path.cwd()):
        path = (base / os.path.expanduser(python)).absolute()  # noqa: PTH111 (Path's raises for an unknown user)
        for candidate in (path, path / "bin" / "python", path / "Scripts" / "python.exe", path / "python.exe"):
            if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises where a name is too long)
                return candidate
    if command := shutil.which(python):
        return Path(command).absolute()
    raise UsageError(f"python={python}: there is no such interpreter, virtual environment or command.")


class Child:
    """The other interpreter's process. It is asked from one thread at a time, and may be stopped from any."""

    def __init__(self, python: Path, runtime: Runtime) -> None:
        self._python = python
        self.last_error = ""
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        try:
            # In a session of its own, Ctrl-C does not end it before its namespace is deleted.
            self._process = subprocess.Popen(
                [str(python), "-u", str(Path(__file__).with_name("start.py")), *_borrowed()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=_environment(),
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise UsageError(f"python={python} cannot be started: {error.strerror}.") from None
        self._input = cast(IO[bytes], self._process.stdin)
        self._sender = Sender(self._input)
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._unanswered = False
        self._asking = threading.Lock()
        self._stopping = threading.Lock()
        self._last_words: str | None = None
        self._warnings = runtime.shared("children", lambda: SimpleNamespace(warnings={})).warnings
        ledger = AnsweringLedger(runtime.ledger, self._sender.send)
        settings = {field.name for field in dataclasses.fields(runtime) if field.init} - {"ledger", "progress"}
        self._runtime = encode({name: getattr(runtime, name) for name in settings})
        threading.Thread(target=self._read, args=(ledger,), daemon=True).start()
        atexit.register(self.stop)

    @property
    def idle(self) -> bool:
        return not self._unanswered and self._process.poll() is None

    def ask(self, do: str, *arguments: Any, timeout: float | None = None) -> Message:
        request = {"do": do, "arguments": encode(list(arguments)), "account": account(), "runtime": self._runtime}
        if not self._asking.acquire(blocking=False):
            raise ProviderError(f"The provider in {self._python} has not returned from its last call.")
        try:
            # After an interrupted wait, the next reply is the one that was waited for.
            if self._unanswered:
                self._next_reply(timeout)
            self._unanswered = True
            with contextlib.suppress(OSError, ValueError):  # it has ended, which the wait will report
                self._sender.send(request)
            reply = self._next_reply(timeout)
            self._unanswered = False
        finally:
            self._asking.release()
        self._warnings.update(dict.fromkeys(reply["warnings"]))
        if "error" in reply:
            raise decode_error(reply["error"])
        return reply

    def stop(self) -> None:
        """Hang up, and kill whatever is left of the process and those that it started. May be called again."""
        with self._stopping:
            if self._last_words is not None:
                return
            # Closing waits for a write that is under way, which a frozen child would never take.
            threading.Thread(target=self._hang_up, daemon=True).start()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIMEOUT)
            self._kill()
            self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL))
            self._last_words = " ".join(redact(self._log.read().decode("utf-8", "replace")).split())[-500:]
            self._log.close()
            self._replies.put(None)
            atexit.unregister(self.stop)

    def _hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._input.close()

    def _kill(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def _next_reply(self, timeout: float | None) -> Message:
        waited = 0.0
        # A process that the provider forked can hold the pipe open after the child has died.
        while timeout is None or waited < timeout:
            ended = self._process.poll() is not None
            try:
                reply = self._replies.get(timeout=1)
            except queue.Empty:
                reply, waited = None, waited + 1
                if not ended:
                    continue
            if reply is None:
                raise self._lost(None)
            return reply
        raise self._lost(f"gave no reply in {timeout:g} s")

    def _lost(self, how: str | None) -> ChildLost:
        self.stop()
        self._replies.put(None)
        words = f" Its output ends: {self._last_words}" if self._last_words else ""
        return ChildLost(f"{self._python} {how or f'ended with exit code {self._process.returncode}'}.{words}")

    def _read(self, ledger: AnsweringLedger) -> None:
        try:
            with cast(IO[bytes], self._process.stdout) as output:
                for message in messages(output):
                    if "ledger" in message:
                        ledger.receive(message)
                    elif "last_error" in message:
                        self.last_error = message["last_error"]
                    else:
                        self._replies.put(message)
        finally:
            self._replies.put(None)
            ledger.end()


def _borrowed() -> list[str]:
    return [str(spec.origin) for spec in map(importlib.util.find_spec, _BORROWED) if spec]


def _environment() -> dict[str, str]:
    """The child's environment: ours, less what would lead it to this interpreter's packages."""
    ours = {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib", "stdlib")}
    hidden = ("PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV", "__PYVENV_LAUNCHER__")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if kept := [entry for entry in entries if entry and Path(entry).resolve() not in ours]:
        environment["PYTHONPATH"] = os.pathsep.join(kept)
    return {**environment, "PYTHONIOENCODING": "utf-8:backslashreplace"}
