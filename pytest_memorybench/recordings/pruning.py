"""Dropping the recorded replies that a whole run under `--update-snapshots` did not use."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.storage.manifest import Manifest
from pytest_memorybench.support.errors import UsageError


class Pruning:
    def __init__(self, settings: Settings) -> None:
        # A resumed run, or one that reuses memories, does not make all of its calls.
        wanted = settings.update_snapshots and not (settings.resume or settings.reuse)
        self._root = settings.recordings if wanted else None
        self._used: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def note(self, result: tuple[str, str], used: Mapping[str, Sequence[str]]) -> None:
        for name, ids in used.items():
            self._used[result][name].update(ids)

    def prune(self, manifest: Manifest) -> Iterator[str]:
        """Yield what the summary is to say of it."""
        if self._root is None or any(result.status == "incomplete" for result in manifest.results):
            return
        from pytest_memorybench.recordings.files import prune

        for result in manifest.results:
            used = self._used[result.key]
            # Without any call, it is likelier that the gateway was bypassed than that all replies are outdated.
            if result.status == "complete" and len(result.questions) == result.data.total and any(used.values()):
                whose = f"of {result.provider} on {result.dataset}"
                try:
                    if dropped := prune(self._root, *result.key, used):
                        yield f"Unused recorded replies {whose} were dropped: {dropped:,}."
                except UsageError as error:
                    yield f"The unused recorded replies {whose} could not be dropped. {error}"
