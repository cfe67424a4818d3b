"""How a CI job uses recordings, and when a pull request's changes to them need the label."""

from collections.abc import Iterator

from pytest_memorybench.cli.ci.changes import changed_files, settings_at
from pytest_memorybench.cli.ci.job import GateJob
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.errors import UsageError

# The settings that choose which reply a request gets.
_SETTINGS = ("recordings", "record-ignore")


def recording_flags(job: GateJob) -> list[str]:
    """Committed recordings are only replayed: a reply that CI paid for and nobody committed would fail every fork."""
    folder = job.recordings_cache or job.recordings
    if folder is None:
        if job.record:
            raise UsageError("`record` needs recordings. Name their folder as `recordings` in pyproject.toml.")
        return []
    mode = "none" if job.fork else job.record or ("new" if job.recordings_cache else "none")
    # A new recording goes into the artifact, and leaves the one that pull requests replay as it is.
    return [f"recordings={job.out / 'recordings' if mode == 'all' else folder}", f"record={mode}"]


def recording_changes(job: GateJob, base: str) -> list[str]:
    """The files and settings by which the pull request changes what is replayed."""
    old, new = ({key.replace("_", "-"): value for key, value in settings_at(at).items()} for at in (base, None))
    keys = [key for name in _SETTINGS if old.get(key := f"tool.memorybench.{name}") != new.get(key)]
    folders = (job.recordings, job.recordings.resolve()) if job.recordings else ()
    return [*keys, *changed_files(base, [f":(literal){folder}" for folder in folders])]


def recording_problems(job: GateJob, run: SavedRun, changed: list[str]) -> Iterator[str]:
    if changed and job.fork and not job.labelled:
        yield (
            "This pull request comes from a fork and changes recordings, where hand-written replies could buy a pass. "
            f"Review them or record them anew, and add the label {job.label}."
        )
    replayed = any(history.calls for record in run.manifest.results for history in record.histories.values())
    if replayed and not (job.recordings or job.recordings_cache):
        yield (
            "The run used recordings that this job was not told of, so it cannot show changes to them. "
            "Name their folder as `recordings`, in pyproject.toml or in the action's inputs."
        )
