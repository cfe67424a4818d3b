"""A trial: one pytest run of some lost questions, on one commit's code."""

import contextlib
import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pytest_memorybench.config.options import OPTIONS
from pytest_memorybench.diagnosis.bisecting.in_worktree import Data, Report, Task
from pytest_memorybench.diagnosis.bisecting.loss import ResultLoss, Selection, Values, values_in
from pytest_memorybench.diagnosis.bisecting.suite import DATA_FLAGS, Suite
from pytest_memorybench.diagnosis.bisecting.worktree import CannotRun, Project, Worktree
from pytest_memorybench.diagnosis.explaining import BISECT_OPTIONS
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.recordings.files import UNTIED, Recording, file_name, folder_of
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.storage.resume import write_selection
from pytest_memorybench.storage.saved import open_run
from pytest_memorybench.support.errors import MemorybenchError, UsageError

_SET_BY_TRIALS = ("only", "out", "k", "sample", "seed", "snapshot-dir")
# A commit's settings may not gate a trial, keep its memories, or change what it asks.
_UNSET = [name for name in OPTIONS if name not in (*BISECT_OPTIONS, *_SET_BY_TRIALS)]


class Undecided(MemorybenchError):
    """The bisection cannot name a commit. The message says why."""


class Trials(contextlib.ExitStack):
    """A context manager. It holds one worktree at a time, so that a server from --setup is always the right one."""

    def __init__(self, project: Project, loss: ResultLoss, suite: Suite, most: int, say: Callable[[str], None]) -> None:
        super().__init__()
        self.project, self.loss, self.suite = project, loss, suite
        self.made = 0
        self.spending: list[Spend] = []
        # Known once the bad commit, which comes first, has run. All other commits get the same.
        self.data: Data | None = None
        self.deterministic = True
        self._most, self._say = most, say
        self._worktree: Worktree | None = None
        self._values: dict[tuple[str, Selection, int], Values] = {}

    def values(self, commit: str, selection: Selection, number: int) -> Values:
        """What the commit's trial of this number finds. Raises `CannotRun`."""
        if (commit, selection, number) not in self._values:
            if self.made >= self._most:
                raise Undecided(f"The {self._most} trials are used up. Go on with a --good and --bad from above.")
            self._values[commit, selection, number] = self._measure(self._at(commit), selection, number)
        return self._values[commit, selection, number]

    def task(self, worktree: Worktree, unset: Iterable[str] = ()) -> Task:
        report = Path(tempfile.mkdtemp(dir=worktree.folder), "report.json")
        without = ["answerer"] * (not self.loss.needs_answers) + ["recordings"] * (not self.project.settings.recordings)
        places = {"worktree": str(worktree.top), "checkout": str(self.project.repository.top)}
        return Task(self.suite.provider_in(worktree), str(report), [*_UNSET, *without, *unset], None, None, **places)

    def flags(self, worktree: Worktree, number: int, histories: Sequence[str] = (), share: float = 1) -> dict[str, Any]:
        """For any run in the worktree: its recordings, and its share of what is left to spend."""
        settings = self.project.settings
        flags: dict[str, Any] = {"snapshot-dir": worktree.folder / "no-baselines"}
        if settings.max_cost is not None:
            flags["max-cost"] = share * max(0.0, settings.max_cost - sum(each.cost or 0 for each in self.spending))
        if settings.max_calls is not None:
            flags["max-calls"] = math.floor(share * max(0, settings.max_calls - sum(s.calls for s in self.spending)))
        if settings.recordings:
            # Trials of one number share what they pay for. A repeat must not replay it, or noise would go unseen.
            flags["recordings"] = scratch = self.project.scratch / "recordings" / str(number)
            sources = [settings.recordings, worktree.place_of(settings.recordings)]
            # A scenario's recordings are named after its test and its users.
            wanted = None if any(row.state == "played" for row in self.loss.rows.values()) else histories
            _gather_recordings(sources, scratch, self.loss.record.dataset, self.suite.result_name, wanted)
        return flags

    def close(self) -> None:
        self._worktree = None
        super().close()

    def _at(self, commit: str) -> Worktree:
        if self._worktree is None or self._worktree.commit != commit:
            self.close()
            worktree = self.enter_context(Worktree(self.project, commit))
            worktree.check_out()
            settings = self.project.repository.relative(self.project.settings.root / "pyproject.toml")
            may_lend = not self._values and settings not in self.project.lent
            if settings and may_lend and self.suite.needs_our_settings(worktree):
                self.project.lent.add(settings)
                return self._at(commit)
            self._worktree = worktree
        return self._worktree

    def _measure(self, worktree: Worktree, selection: Selection, number: int) -> Values:
        manifest, record = self.loss.run.manifest, self.loss.record
        task = self.task(worktree, [*(DATA_FLAGS if self.data else ()), *["sample"] * (not manifest.sample)])
        task.dataset, task.data = record.data.name, self.data
        only, out = Path(task.report).with_name("only"), Path(task.report).with_name("run")
        write_selection(only, record.dataset, self.suite.result_name, selection.questions)
        flags = {"only": only, "out": out, "k": manifest.k, "sample": manifest.sample, "seed": manifest.seed}
        flags |= self.flags(worktree, number, selection.histories) | ({} if self.data else self._data_flags(worktree))
        with worktree.pytest([*map(str, self.suite.files_in(worktree)), *self.suite.arguments(flags)], task) as process:
            process.wait()
        worktree.check_imports()
        if not RunFolder(out).holds_run():
            raise CannotRun(worktree.last_words())
        self.made += 1
        try:
            run = open_run(out)
        except UsageError as error:
            raise CannotRun(worktree.shown(str(error))) from None
        result = run.manifest.results[0]
        self.spending += result.spending
        if result.status != "complete":
            reason = worktree.shown(result.reason or "")
            raise Undecided(reason) if run.manifest.reached_limit else CannotRun(reason)
        values = values_in(run, result, selection.signals)
        if absent := set(selection.questions).difference(result.questions):
            raise CannotRun(worktree.shown(f"it has no question {min(absent)}"))
        # A metric of retrieval may be absent because of what came back, and then counts as 0.
        if not values and not any(metric_named(metric).of_retrieval for _, metric in selection.signals):
            raise CannotRun(worktree.shown(f"it does not measure {selection.signals[0][1]}"))
        self.deterministic &= bool(result.system.deterministic)
        if not self._values:
            self._keep_data(worktree, read_report(task).data.get(record.dataset))
            if result.data.data_hash != record.data.data_hash:
                self._say("The data differs from the run's, so it may not show the loss. See --data.")
        return values

    def _data_flags(self, worktree: Worktree) -> dict[str, Any]:
        """For the bad commit. Its own copy of a data file is the one that the run read, if the run was of it."""
        flags, manifest = {"data": self.project.settings.data, **self.suite.data_flags}, self.loss.run.manifest
        is_the_runs = manifest.git_commit == worktree.commit and not manifest.git_dirty
        if flags["data"] and (is_the_runs or not flags["data"].exists()) and worktree.place_of(flags["data"]).exists():
            flags["data"] = worktree.place_of(flags["data"])
        return flags

    def _keep_data(self, worktree: Worktree, data: Data | None) -> None:
        if data and data.data and (path := Path(data.data).resolve()).is_relative_to(worktree.top):
            copy = Path(tempfile.mkdtemp(dir=self.project.scratch), Path(data.data).name)
            data.data = str(shutil.copytree(path, copy) if path.is_dir() else shutil.copy(path, copy))
        self.data = data


def read_report(task: Task) -> Report:
    path = Path(task.report)
    return msgspec.json.decode(path.read_bytes(), type=Report) if path.exists() else Report()


def _gather_recordings(
    sources: Sequence[Path], scratch: Path, dataset: str, provider: str, histories: Sequence[str] | None
) -> None:
    """Copy the recordings of these histories, or of all, to `scratch`, so that a trial never writes to the user's.

    Of two replies to one request, the later one counts.
    """
    folder = folder_of(Path(), dataset, provider)
    found = {path.name for source in sources for path in (source / folder).glob("*.jsonl")}
    wanted = found if histories is None else {file_name(history, 1) for history in histories}
    for name in (Path(UNTIED), *(folder / each for each in wanted)):
        joined = Recording(scratch, scratch / name)
        for source in sources:
            try:
                joined.take_over(Recording(source, source / name))
            except UsageError:
                # A commit's copy may be damaged, or a pointer to a large file. The user's own must be sound.
                if source == sources[0]:
                    raise
