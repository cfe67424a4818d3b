"""What a trend is made from: each result's measurements, in the order of their commits."""

from dataclasses import dataclass, field

from pytest_memorybench.core.scored import Result


@dataclass(frozen=True)
class Commit:
    """A git commit. The id is empty for a run outside git, and the subject for a commit that git does not have."""

    id: str
    # In ISO 8601. For a commit that git does not have, the start of its run.
    date: str
    subject: str = ""


@dataclass(frozen=True)
class Point:
    """One result at one commit. Where its baseline was deleted or is corrupt, there is only a note."""

    commit: Commit
    # The run's folder, or the baseline's path in the repository.
    source: str
    result: Result | None
    # The run had uncommitted edits on top of its commit.
    dirty: bool = False
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.commit.id[:7] + "+" * self.dirty if self.commit.id else self.source


@dataclass
class Timelines:
    """The points of each provider on each dataset, oldest first. The notes say what was left out."""

    lines: list[list[Point]]
    notes: list[str] = field(default_factory=list)
