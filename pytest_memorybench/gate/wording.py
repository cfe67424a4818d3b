"""The pieces that the gate's messages share."""

from collections.abc import Iterable, Sequence

from pytest_memorybench.core.scored import Fingerprint
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.verdict import Finding

_MOST_NAMED = 10


def count(number: int, thing: str = "question") -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], separator: str = ", ") -> str:
    names = list(names)
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return separator.join(names[:_MOST_NAMED]) + rest


def move(finding: Finding) -> str:
    digits = 3 if abs(finding.delta) >= 0.0005 else 6
    way = "fell" if finding.delta < 0 else "rose"
    return (
        f"{finding.slice} {finding.metric} {way} from {finding.baseline:.{digits}f} to {finding.value:.{digits}f} "
        f"({finding.delta:+.{digits}f}, n={finding.n:,})"
    )


def move_and_losses(finding: Finding) -> str:
    chance = "" if finding.p_value is None else f", p={finding.p_value:.2g}"
    return f"{move(finding)}{chance}. Won {len(finding.won):,}, lost {len(finding.lost):,}: {listed(finding.lost)}."


def what_moved(findings: Sequence[Finding]) -> list[str]:
    """A sentence for each slice in which something changed."""
    by_slice: dict[str, list[str]] = {}
    for f in findings:
        if f.lost or f.won:
            by_slice.setdefault(f.slice, []).append(
                f"{f.metric} {f.baseline:.3f} to {f.value:.3f} (won {len(f.won):,}, lost {len(f.lost):,})"
            )
    sentences = [f"In {name}: {listed(moves, '; ')}." for name, moves in by_slice.items()]
    if len(sentences) > _MOST_NAMED:
        sentences[_MOST_NAMED:] = [f"Scores moved in {count(len(sentences) - _MOST_NAMED, 'more slice')}."]
    return sentences


def differences(before: Fingerprint, after: Fingerprint) -> list[str]:
    """Each part of a fingerprint that differs, with both its values."""
    return [
        f"{part} ({before.get(part)!r} against {after.get(part)!r})"
        for part in sorted({*before, *after})
        if before.get(part) != after.get(part)
    ]


def advice(purpose: str, settings: GateSettings) -> str:
    if settings.update_command:
        return f"{purpose}, run: {settings.update_command}"
    return f"{purpose}, run again with --update-snapshots."
