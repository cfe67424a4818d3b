"""What a study leaves behind: its rows, its plot and its tables."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from pytest_memorybench.models.budget import Spend, spending_note
from pytest_memorybench.reports.layout import Block, as_markdown, signed
from pytest_memorybench.scoring.aggregate import Score
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.support.files import write_json, write_text

STUDY_FORMAT = 1


def save_study(folder: Path, name: str, study: object, blocks: Sequence[Block], plot: str) -> None:
    with RunFolder(folder).writable():
        write_json(folder / f"{name}.json", {"format": STUDY_FORMAT, **msgspec.to_builtins(study)})
        write_text(folder / f"{name}.svg", plot)
        write_text(folder / f"{name}.md", as_markdown(blocks))


def model_notes(spends: Sequence[Spend], counters: Mapping[str, int]) -> Iterator[str]:
    yield from spending_note("The whole study", spends)
    if fallbacks := counters.get("fallbacks"):
        yield f"Warning: {fallbacks:,} of the method's {counters['model_steps']:,} model steps fell back."


def share(score: Score | None) -> str:
    return "-" if score is None else f"{score.value:.3f}"


def interval(score: Score | None) -> str:
    return "-" if score is None or score.low is None else f"{score.low:.3f} to {score.high:.3f}"


def gain(score: Score | None) -> str:
    if score is None:
        return "-"
    if score.low is None or score.high is None:
        return signed(score.value)
    return f"{signed(score.value)} ({signed(score.low)} to {signed(score.high)})"
