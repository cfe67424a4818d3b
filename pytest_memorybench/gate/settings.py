"""What the user asked of the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_memorybench.core.scored import DEFAULT
from pytest_memorybench.scoring.metrics import metric_named

DEFAULT_THRESHOLD = 0.004


@dataclass(frozen=True)
class SlowdownLimit:
    """The limit of --mb-max-slowdown, with the saved timings that it applies to."""

    factor: float
    # By `latency.timing_name`: an earlier run's median, its workers, and whether its model calls were live.
    saved: Mapping[str, tuple[float, int | None, str]]


@dataclass(frozen=True)
class GateSettings:
    """The settings that decide a verdict."""

    snapshot_dir: Path
    update: bool = False
    # Only what the user set: by metric, with "default" for the rest. The baseline's own settings fill the gaps.
    thresholds: Mapping[str, float] = field(default_factory=dict)
    fail_on: frozenset[str] = frozenset()
    baseline_ref: str | None = None
    # Lets a drop against `baseline_ref` pass, if the run passes against the working tree's baseline.
    accept_drop: bool = False
    # Printed in advice.
    update_command: str = ""
    # The metrics of --mb-gate. Without them, the baseline's choice holds.
    chosen: tuple[str, ...] = ()
    # One missed question fails the run.
    strict: bool = False
    slowdown: SlowdownLimit | None = None


def threshold_for(metric: str, thresholds: Mapping[str, float]) -> float:
    """A metric's noise threshold: the one set for it, else its own. For most scores, a larger default wins."""
    known, default = metric_named(metric), thresholds.get(DEFAULT, DEFAULT_THRESHOLD)
    if known.threshold is not None:
        default = known.threshold if known.relative or known.strict else max(known.threshold, default)
    return thresholds.get(metric, default)


def overriding(stored: Mapping[str, float], chosen: Mapping[str, float]) -> dict[str, float]:
    """The thresholds that the user chose, and the stored ones for every metric that those do not reach."""
    return dict(chosen) if DEFAULT in chosen else {DEFAULT: DEFAULT_THRESHOLD, **stored, **chosen}


def stricter(one: Mapping[str, float], other: Mapping[str, float]) -> dict[str, float]:
    return {name: min(threshold_for(name, one), threshold_for(name, other)) for name in {DEFAULT, *one, *other}}
