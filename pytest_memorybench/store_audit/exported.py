"""An export as every reader gives it: its memories in order, and what a reader of the audit should know."""

from dataclasses import dataclass, field
from datetime import datetime

# What stands for the user of a memory that names only an agent or a run.
AGENT, RUN = "agent ", "run "


@dataclass(slots=True)
class Exported:
    """One memory of an export. Its index is its place in `Export.memories`."""

    # Empty for a record without text.
    text: str
    # Empty where the export does not say.
    user: str = ""
    time: datetime | None = None
    # The store's own id, or a note's file and line.
    id: str = ""
    # Whether the store has marked it as expired or no longer valid.
    retired: bool = False
    # Of a structured value, whose `text` spells out its fields: the values, without the fields' names.
    values: tuple[str, ...] = ()


@dataclass
class Export:
    memories: list[Exported] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Whether the ids are places in files, which a reader needs in order to find a memory.
    has_places: bool = False
