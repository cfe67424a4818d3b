"""Workers that share no files with the controller: behind ssh or a socket, or in a folder or Python of their own."""

import contextlib
import os
from typing import Any, cast

from msgspec.structs import replace

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.gate.conclude import held_questions
from pytest_memorybench.plugin import checkouts, links
from pytest_memorybench.recordings.files import Shelf
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.wording import listed

# The flags that name files which a worker reads. All others with a path are the controller's business.
_READ_BY_WORKERS = ("provider", "data", "prompts")


class RemoteWorker:
    """The controller's end of one remote worker. It answers what a local worker would read from the disk."""

    def __init__(self, gateway: Any, settings: Settings) -> None:
        links.keep_writes_apart(gateway)
        spec = gateway.spec
        self.name = f"The worker {gateway.id} ({spec.ssh or spec.socket or spec.via or spec.chdir or spec.python})"
        self._is_socket = bool(spec.socket)
        self._settings = settings
        self._files: dict[str, bool] = {}
        self._shelf = Shelf(settings.recordings or settings.root)

    def welcome(self, welcome: links.Welcome) -> links.Welcome:
        """The welcome with the files to compare, and with the project's own paths made relative."""
        root, cwd = self._settings.root, self._settings.cwd
        self._files = checkouts.project_files(self._settings)

        def moved(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(moved, value))
            return value.replace(f"{root}{os.sep}", f"{os.path.relpath(root, cwd)}/")

        given = {name: moved(value) if name in _READ_BY_WORKERS else value for name, value in welcome.given.items()}
        return replace(welcome, given=given, files=list(self._files), root=str(root), cwd=os.path.relpath(cwd, root))

    def refusal(self, inventory: links.Inventory) -> str | None:
        if not (found := list(checkouts.differences(inventory, self._files, self._settings.root))):
            return None
        restart = " Then restart its socket server, which keeps what it has imported." * self._is_socket
        return (
            f"{self.name} is not like this machine: {listed(found, '; ', most=12)}. "
            f"Give it this checkout, the same packages and the same data.{restart}"
        )

    def answer(self, event: links.Consult | links.Filing) -> object:
        """Serve a worker's request for a baseline or a recording. Return the reply, or an error's text."""
        try:
            if isinstance(event, links.Filing):
                return self._shelf.serve(event.action, event.name, event.lines)
            return held_questions(self._settings, cast(Dataset, event), event.provider)
        except MemorybenchError as error:
            return str(error)

    def close(self) -> None:
        """Sort the recordings that the worker left open when it died."""
        with contextlib.suppress(MemorybenchError):
            self._shelf.close()
