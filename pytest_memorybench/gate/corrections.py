"""Corrections of loaders, metrics and judges, after which older baselines no longer compare."""

from typing import NamedTuple

from pytest_memorybench.core.scored import Fingerprint


class Correction(NamedTuple):
    # The part of a fingerprint that holds the version, and the first version that is right.
    part: str
    version: int
    sentence: str
    # None where it touches every dataset.
    dataset: str | None = None


CORRECTIONS = (
    Correction("loader", 2, "BEAM's loader was corrected: the generator's notes in a turn are left out.", "beam"),
    Correction("loader", 2, "ConvoMem's loader was corrected: more quotations find their messages.", "convomem"),
    Correction(
        "loader", 2, "The loader was corrected: a list of answers in LoCoMo's layout is of accepted ones.", "custom"
    ),
    Correction(
        "judge_rules",
        2,
        "The judge was corrected: its rules now read a reply's conclusion, and leave unscored what they cannot judge. "
        "An update of the baseline reuses the cached answers.",
    ),
)


def corrections_between(label: str, before: Fingerprint, after: Fingerprint) -> list[str]:
    """A sentence for each correction that `after` has and `before` lacks. A dataset's label begins with its name."""
    return [
        correction.sentence
        for correction in CORRECTIONS
        if correction.dataset is None or f"{label}-".startswith(f"{correction.dataset}-")
        if isinstance(old := before.get(correction.part), int) and isinstance(new := after.get(correction.part), int)
        if old < correction.version <= new
    ]
