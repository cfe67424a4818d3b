"""Running a run's histories again in a fresh process, to learn whether its system varies.

With recorded replies, all of it is replayed. Without, a small part is repeated, or the histories that fell. Either way
the process gets no new reply from a model, another hash seed, and another date.
"""

import contextlib
import errno
import functools
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from pytest_memorybench.config.options import ANSWERS, GATE, RUN, options_of
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.scored import LACKS_MODEL
from pytest_memorybench.hosting.loading import load_target
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import Row
from pytest_memorybench.storage.saved import SavedRun, open_run
from pytest_memorybench.support import variables
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.grouping import grouped
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count, listed

# What the replay leaves out: it pays for no answer, stores nothing, and is not gated.
LEFT_OUT = ["record", *options_of(ANSWERS, GATE, RUN, but=["shard", "snapshot-dir"])]
# Set in a replay's process. It names a file with the dataset, provider and id of each question to ask.
_QUESTIONS = "MEMORYBENCH_REPLAY_OF"
# Set in a repeat that has no recorded replies.
_SEALED = "MEMORYBENCH_REPLAY_SEALED"
_WAYS_OUT = ("socket.connect", "subprocess.Popen", "os.system", "os.posix_spawn")
# The part that is repeated for a baseline is the first histories that have this many questions.
_SMALL_PART = 20
# Back, since a store that lets memories expire might act on a later date. It is no whole number of days or weeks.
_CLOCK_SHIFT_SECONDS = 400.4 * 86_400


class Replay(NamedTuple):
    """The folder that a replay is to write, and the recordings that are all it gets of a model."""

    folder: Path
    recordings: Path


# A replay's command, and what to add to its environment. Or why there is none.
Launch = Callable[[Replay], tuple[Sequence[str], Mapping[str, str]] | str]
_Key = tuple[str, str]


def check_replay(
    run: SavedRun,
    settings: Settings,
    fallen: Mapping[_Key, Collection[str]],
    launch: Launch,
    progress: Callable[[str], None],
) -> None:
    """Note in the manifest which results a fresh process reproduces.

    That is asked of an update, of a shard that may join one, and of the `fallen` histories of any run.
    """
    records = [each for each in run.manifest.results if each.status == "complete"]
    if any(each.stopped_after for each in records):
        return
    for_baseline = settings.update_snapshots or settings.shard
    replayed: dict[_Key, list[Row]] = {}
    repeated: dict[_Key, list[Row]] = {}
    for record in records:
        record.varies, record.repeated, record.loss_repeats = None, None, False
        rows, fell = run.rows_of(record), fallen.get(record.key, ())
        if for_baseline and record.replies():
            replayed[record.key] = rows
        elif fell or (for_baseline and not record.system.deterministic):
            if obstacle := _obstacle(record, settings):
                record.repeated = _not_known(obstacle)
            else:
                histories = {*fell, *(small_part(rows) if for_baseline else ())}
                repeated[record.key] = [row for row in rows if row.history in histories]
    for chosen in filter(None, (replayed, repeated)):
        progress(f"Running {count(sum(map(len, chosen.values())))} again in a fresh process, to see if they vary.")
        with tempfile.TemporaryDirectory(prefix="memorybench-") as scratch, _offline() as offline:
            replay = _replayed(Path(scratch), chosen, launch, settings, offline if chosen is repeated else {})
            for record in (each for each in records if each.key in chosen):
                _note(record, chosen[record.key], replay, record.key in fallen)
    if replayed or any(record.repeated for record in records):
        run.folder.write_manifest(run.manifest)


def questions_to_replay() -> list[tuple[str, str, str]] | None:
    """The dataset, provider and id of each question that this process is to ask. None unless it is a replay."""
    if (path := os.environ.get(_QUESTIONS)) is None:
        return None
    return msgspec.json.decode(Path(path).read_bytes(), type=list[tuple[str, str, str]])


def set_clock_back() -> None:
    """Give a replay's process another date, so that a ranking by the real clock shows as varying."""
    import time_machine

    time_machine.travel(time.time() - _CLOCK_SHIFT_SECONDS).start()


def is_sealed_repeat() -> bool:
    return _SEALED in os.environ


@contextlib.contextmanager
def sealed() -> Iterator[None]:
    """Refuse connections and new processes, through which an agent could reach a model that the gateway never saw."""
    _open_seals().append(None)
    try:
        yield
    finally:
        _open_seals().pop()


@functools.cache
def _open_seals() -> list[None]:
    seals: list[None] = []

    def refuse(event: str, arguments: object) -> None:
        if seals and event in _WAYS_OUT:
            raise PermissionError(errno.EACCES, "a repeat lets an agent reach no server or process, which may charge")

    sys.addaudithook(refuse)
    return seals


def _obstacle(record: ResultRecord, settings: Settings) -> str | None:
    """Why a result without replies to replay cannot be repeated for free."""
    calls = [each.calls for each in record.histories.values() if each.calls]
    if any(c.digest or c.untied or c.bypassed for c in calls) or any(
        spend.phase in ("ingest", "search") for spend in record.spending
    ):
        return "its model calls would be paid for twice. With --mb-recordings for all of them, they can be replayed"
    target = record.system.target
    if target.startswith("pytest_memorybench.") and not _is_free(target):
        return "the service or the model behind it may charge for that"
    if settings.reuse:
        return "--mb-reuse leaves out the ingest"
    return None


def _is_free(target: str) -> bool:
    return target in BUILT_IN.values() and getattr(load_target(target, Path.cwd()), "free_to_repeat", False)


def small_part(rows: Sequence[Row]) -> Iterator[str]:
    """The histories that are repeated for a baseline."""
    asked = 0
    for history, its_rows in grouped(rows, lambda row: row.history).items():
        if asked < _SMALL_PART:
            yield history
        asked += len({row.id for row in its_rows})


@contextlib.contextmanager
def _offline() -> Iterator[dict[str, str]]:
    """Variables that keep HTTP clients on this machine, for a system that calls a paid service without saying so."""
    with socket.socket() as closed:
        # While it is bound and does not listen, every connection to this proxy is refused.
        closed.bind(("127.0.0.1", 0))
        proxies = dict.fromkeys(
            ("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{closed.getsockname()[1]}"
        )
        proxies["no_proxy"] = "localhost,127.0.0.1,::1"
        yield {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "HF_HUB_OFFLINE": "1",
            _SEALED: "1",
        }


def _replayed(
    scratch: Path, chosen: Mapping[_Key, Sequence[Row]], launch: Launch, settings: Settings, added: Mapping[str, str]
) -> SavedRun | str:
    # Where the run has no recordings, empty ones make the gateway refuse every call.
    replay = Replay(scratch / "run", settings.recordings or scratch / "recordings")
    if isinstance(launched := launch(replay), str):
        return launched
    questions = scratch / "questions.json"
    questions.write_bytes(msgspec.json.encode([(*key, row.id) for key, rows in chosen.items() for row in rows]))
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    environment = {**variables.original(), **launched[1], **added}
    environment |= {"PYTHONHASHSEED": seed, _QUESTIONS: str(questions)}
    done = subprocess.run(launched[0], cwd=settings.cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    try:
        return open_run(replay.folder)
    except UsageError:
        said = (done.stderr.strip() or done.stdout.strip()).decode("utf-8", "replace").rpartition("\n")[2]
        return f"the replay did not start: {one_line(redact(said), 300)}"


def _note(record: ResultRecord, rows: Sequence[Row], replay: SavedRun | str, fell: bool) -> None:
    """Put into the record what became of these rows in the replay."""
    failure = replay if isinstance(replay, str) else _failure(record, replay)
    changed = [] if isinstance(replay, str) else [row.id for row in rows if _differs(row, replay.rows.get(row.key))]
    otherwise = f"{count(len(set(changed)))} scored otherwise: {listed(list(dict.fromkeys(changed)), most=3)}"
    if record.replies():
        differs = f"with the same replies and another date, {otherwise}" if changed else None
        record.replay_differs = failure or differs
        record.replays_exactly = record.replay_differs is None
    elif failure:
        record.repeated = _not_known(failure)
    else:
        record.varies, record.loss_repeats = bool(changed), fell and not changed
        histories = listed(list(dict.fromkeys(row.history for row in rows)), most=3)
        ran = f"Ran {count(len({row.id for row in rows}))} of {histories} again in a fresh process, with another date"
        same = "the loss repeated exactly, so it is no chance" if fell else "all scored the same"
        record.repeated = f"{ran}: {otherwise}. So the gate allows for chance." if changed else f"{ran}: {same}."


def _not_known(why: str) -> str:
    return f"Nothing was repeated to learn whether the system varies, since {why.rstrip('.')}."


def _failure(record: ResultRecord, replay: SavedRun) -> str | None:
    again = next((each for each in replay.manifest.results if each.key == record.key), None)
    if again is None or again.status != "complete":
        return f"the replay did not finish: {again.reason if again else 'it ran other tests'}"
    return None


def _differs(row: Row, again: Row | None) -> bool:
    if again is None:
        return True
    # A replay runs no test that uses an answer.
    if LACKS_MODEL in again.tags:
        return False
    return _scores(row) != _scores(again) or any(row.tests.get(name, ok) != ok for name, ok in again.tests.items())


def _scores(row: Row) -> dict[str, float]:
    """What a replay must reproduce: a search's metrics, or a scenario's outcome."""
    if row.state == "played":
        return {name: float(passed) for name, passed in row.tests.items()}
    return {name: value for name, value in row.metrics.items() if metric_named(name).of_retrieval}
