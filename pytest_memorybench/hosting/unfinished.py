"""What a provider's call may leave unfinished: writes that it handed back as futures, and a half-made instance.

The other interpreter of `python=PATH` imports this too.
"""

import asyncio
import concurrent.futures
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import PurePath
from types import FrameType
from typing import Any

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.providers.signatures import is_built_in

# How long an interrupted constructor gets to finish, and its namespace to be deleted.
GRACE_SECONDS = 10.0


class PendingWrites:
    """Awaited only after `ready()`, which may be what completes them."""

    def __init__(self) -> None:
        self._futures: list[Any] = []

    def __bool__(self) -> bool:
        return bool(self._futures)

    def note(self, returned: object) -> None:
        found = returned if isinstance(returned, list | tuple | set) else [returned]
        self._futures += [each for each in found if isinstance(each, concurrent.futures.Future | asyncio.Future)]

    async def wait(self) -> None:
        """Raise the first failure, now and on every later call."""
        for future in self._futures:
            await asyncio.wrap_future(future)
        self._futures.clear()


class Construction:
    """One call of a provider's constructor, watched so that its namespace can be deleted if it is cut short."""

    def __init__(self, create: Callable[[str], Any], namespace: str) -> None:
        self._ended = threading.Event()
        self._create, self._namespace = create, namespace
        self._thread: int | None = None
        self._made: Any = None
        self._frames: list[FrameType] = []

    def __call__(self) -> Any:
        self._thread = threading.get_ident()
        try:
            self._made = self._create(self._namespace)
        except BaseException as error:
            self._frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            raise
        finally:
            self._ended.set()
        return self._made

    def left_by(self, error: BaseException) -> Any:
        """The instance, finished or not, whose namespace must be deleted after this error. Else None."""
        interrupted = isinstance(error, KeyboardInterrupt)
        if self._thread is None or isinstance(error, Unavailable):
            return None
        if not self._ended.wait(GRACE_SECONDS if interrupted else 0) and (
            running := sys._current_frames().get(self._thread)
        ):
            self._frames = [frame for frame, _ in traceback.walk_stack(running)][::-1]
        # A half-made instance that has not taken its namespace yet might delete something else.
        inside = (frame.f_locals.get("self") for frame in self._frames if frame.f_code.co_name == "__init__")
        candidates = [self._made, *filter(self._holds_namespace, inside)]
        methods = ("add", "search", "delete")
        found = next((each for each in candidates if all(hasattr(each, name) for name in methods)), None)
        # A built-in provider undoes its own failed start.
        return found if interrupted or not is_built_in(type(found)) else None

    def _holds_namespace(self, instance: object) -> bool:
        values = list(getattr(instance, "__dict__", {}).values())
        return any(self._namespace in str(value) for value in values if isinstance(value, str | PurePath))
