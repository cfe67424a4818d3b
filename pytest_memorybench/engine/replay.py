"""Replaying a run in a fresh process, to learn whether its system is deterministic given its model's replies."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_memorybench.config.options import ANSWERS, GATE, RUN, options_of
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import Row
from pytest_memorybench.storage.saved import SavedRun, open_run
from pytest_memorybench.support import variables
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count, listed

# What the replay leaves out: it pays for no answer, stores nothing, and is not gated.
LEFT_OUT = ["record", *options_of(ANSWERS, GATE, RUN, but=["shard", "snapshot-dir"])]
# From the folder that the replay is to write: its command, and what to add to its environment. Or why there is none.
Launch = Callable[[Path], tuple[Sequence[str], Mapping[str, str]] | str]


def check_replay(run: SavedRun, settings: Settings, launch: Launch, progress: Callable[[str], None]) -> None:
    """Note in the manifest which results a replay reproduces, if the run is an update, or a shard that may join one."""
    records = [each for each in run.manifest.results if each.status == "complete" and each.replies()]
    if not ((settings.update_snapshots or settings.shard) and records) or any(each.stopped_after for each in records):
        return
    with tempfile.TemporaryDirectory(prefix="memorybench-") as scratch:
        progress("Replaying the run in a fresh process, to learn whether it is deterministic.")
        replay = _replayed(Path(scratch, "run"), launch, settings.cwd)
        for record in records:
            record.replay_differs = replay if isinstance(replay, str) else _difference(record, run, replay)
            record.replays_exactly = record.replay_differs is None
    run.folder.write_manifest(run.manifest)


def _replayed(folder: Path, launch: Launch, cwd: Path) -> SavedRun | str:
    if isinstance(launched := launch(folder), str):
        return launched
    seed = os.environ.get("PYTHONHASHSEED", "")
    environment = {**variables.original(), **launched[1], "PYTHONHASHSEED": "2" if seed == "1" else "1"}
    done = subprocess.run(launched[0], cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    try:
        return open_run(folder)
    except UsageError:
        said = (done.stderr.strip() or done.stdout.strip()).decode("utf-8", "replace").rpartition("\n")[2]
        return f"the replay did not start: {one_line(redact(said), 300)}"


def _difference(record: ResultRecord, run: SavedRun, replay: SavedRun) -> str | None:
    again = next((each for each in replay.manifest.results if each.key == record.key), None)
    if again is None or again.status != "complete":
        return f"the replay did not finish: {again.reason if again else 'it ran other tests'}"
    changed = [row.id for row in run.rows_of(record) if _scores(row) != _scores(replay.rows.get(row.key))]
    if changed:
        return f"with the same replies, {count(len(changed))} scored otherwise: {listed(changed, most=3)}"
    return None


def _scores(row: Row | None) -> dict[str, float] | None:
    """What a replay must reproduce: a search's metrics, or a scenario's outcome."""
    if row is None:
        return None
    if row.state == "played":
        return {name: float(passed) for name, passed in row.tests.items()}
    return {name: value for name, value in row.metrics.items() if metric_named(name).of_retrieval}
