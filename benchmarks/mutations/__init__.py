"""Bugs and harmless changes, planted in real memory systems, to see what the default gate makes of them."""

from benchmarks.mutations.bugs import BUGS
from benchmarks.mutations.extractor_changes import EXTRACTOR_CHANGES
from benchmarks.mutations.harmless import HARMLESS
from benchmarks.mutations.planting import Change, planted

__all__ = ["BUGS", "EXTRACTOR_CHANGES", "HARMLESS", "Change", "planted"]
