"""Dropping the recorded replies that a run under `--update-snapshots` shows to be outdated."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.storage.manifest import Manifest, ResultRecord
from pytest_memorybench.support.errors import UsageError


class Pruning:
    """Collects the replies that a run uses, and drops the others once it has ended."""

    def __init__(self, settings: Settings) -> None:
        # A resumed run, or one that reuses memories, does not make all of its calls.
        wanted = settings.update_snapshots and not (settings.resume or settings.reuse)
        self._root = settings.recordings if wanted else None
        self._used: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def note(self, result: tuple[str, str], used: Mapping[str, Sequence[str]]) -> None:
        for name, ids in used.items():
            self._used[result][name].update(ids)

    def prune(self, manifest: Manifest) -> Iterator[str]:
        """Drop the unused replies, and yield what the summary is to say of it."""
        if self._root is None or any(result.status == "incomplete" for result in manifest.results):
            return
        for result in manifest.results:
            used = self._used[result.key]
            # A drawn run has hashes of the questions that it drew, and of all that its baselines hold.
            asked_all = result.data.hashes.questions.keys() <= result.questions.keys()
            # Without any call, it is likelier that the gateway was bypassed than that all replies are outdated.
            if result.status == "complete" and asked_all and any(used.values()):
                whose = f"of {result.provider} on {result.dataset}"
                try:
                    if dropped := _drop(self._root, result, used):
                        yield f"Unused recorded replies {whose} were dropped: {dropped:,}."
                except UsageError as error:
                    yield f"The unused recorded replies {whose} could not be dropped. {error}"


def _drop(root: Path, result: ResultRecord, used: Mapping[str, Collection[str]]) -> int:
    """Drop the unused replies, but not those of work that this run left out. Return how many were dropped."""
    from pytest_memorybench.recordings.files import Recording, folder_of, recorded_in
    from pytest_memorybench.recordings.tap import ANSWER_STEP

    is_sample = len(result.questions) < result.data.total

    def was_left_out(step: str) -> bool:
        if step.removesuffix(ANSWER_STEP) in result.questions:
            # Without an answerer, the baseline keeps its answers.
            return step not in result.questions and result.answers is None
        return is_sample and bool(step)

    dropped = 0
    for path in recorded_in(root, folder_of(root, *result.key)):
        if path.name in used or not is_sample:
            recording = Recording(root, path)
            spared = {entry.id for entry in recording if was_left_out(entry.step)}
            dropped += recording.keep_only(spared.union(used.get(path.name, ())))
    return dropped
