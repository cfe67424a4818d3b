"""A scratch copy of the recordings, so that a bisection replays them and never writes to the user's."""

from collections.abc import Sequence
from pathlib import Path

from pytest_memorybench.recordings.files import UNTIED, Recording, file_name, folder_of
from pytest_memorybench.support.errors import UsageError


def gather_recordings(
    sources: Sequence[Path], scratch: Path, dataset: str, provider: str, histories: Sequence[str] | None
) -> None:
    """Add what the sources have of these histories, or of all. Of two replies to one request, the later one counts."""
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
