"""What every provider with a connection does alike, be it an adapter of one service or set up by its user."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_memorybench.core.errors import ProviderError, Unavailable, UsageError
from pytest_memorybench.core.provider import NAMESPACE
from pytest_memorybench.core.secrets import register_secret
from pytest_memorybench.providers.remote.errors import Unreachable


class Remote:
    """A provider that holds connections, and says what it is waiting for."""

    last_error = ""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._resources = contextlib.ExitStack()

    def close(self) -> None:
        self._resources.close()

    def _note(self, state: str) -> None:
        self.last_error = state

    @contextlib.contextmanager
    def _connecting(self) -> Iterator[None]:
        """For a constructor: nobody will close an instance that was never made."""
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, Unreachable):
                raise Unavailable(str(error)) from None
            raise


def read_key(name: str, variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise Unavailable(f"{name} needs a key. Set the environment variable {variable}.")
    register_secret(key)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{name}: the key in {variable} holds a character that HTTP cannot send. Copy it again.")
    return key


def check_ours(name: str, namespace: str) -> None:
    """Some services read `*` or an empty name as everything."""
    if not NAMESPACE.fullmatch(namespace):
        raise ProviderError(f"{name} will not delete {namespace!r}: pytest-memorybench did not make that name.")


def ours(names: Iterable[object]) -> list[str]:
    return sorted({name for name in names if isinstance(name, str) and NAMESPACE.fullmatch(name)})


def present(**fields: Any) -> dict[str, Any]:
    """The fields that have a value: not every server takes null for "not given"."""
    return {name: value for name, value in fields.items() if value is not None and value != {}}
