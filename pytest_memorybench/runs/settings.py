"""A run's settings: flags over `[tool.memorybench]` over defaults, all checked before anything starts."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_memorybench.core.errors import UsageError, unknown_name
from pytest_memorybench.core.secrets import redact, redact_data
from pytest_memorybench.models.budget import Budget, Ledger
from pytest_memorybench.models.runtime import ModelTerms, Runtime
from pytest_memorybench.runs import values

if TYPE_CHECKING:
    from pytest_memorybench.runs.examiner import AnswerSettings

_READERS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(("variant", "baseline-ref", "answerer", "judge", "context-judge"), values.text),
    **dict.fromkeys(("data", "out", "resume", "reuse", "snapshot-dir", "prompts"), values.path),
    **dict.fromkeys(
        ("keep", "strict", "update-snapshots", "accept-drop", "similarity", "no-cache", "estimate"), values.switch
    ),
    "provider": values.names,
    "option": values.pairs,
    "sweep": values.sweep,
    "k": values.whole(1, 100_000),
    "timeout": values.positive,
    "rate-limit": values.positive,
    "data-option": values.pairs,
    "sample": values.whole(1),
    "seed": values.whole(0, 2**63 - 1),
    "shard": values.shard,
    "only": values.choice("lost"),
    "repeats": values.whole(1, 100),
    "noise-threshold": values.thresholds,
    "fail-on": values.choices("inconclusive", "no-baseline", "partial"),
    "max-slowdown": values.factor,
    "rubric": values.choice("strict", "lenient"),
    "votes": values.whole(1, 15),
    "context": values.choice("dated", "grouped", "sources"),
    "concurrency": values.whole(1, 1024),
    "max-cost": values.amount,
    "max-calls": values.whole(0),
}
# These belong to one run. Fixed in a project, most would disarm its gate for good.
_FLAG_ONLY = frozenset({"resume", "reuse", "shard", "only", "sweep", "update-snapshots", "accept-drop", "estimate"})
_TERMS: dict[str, Callable[[object], Any]] = {
    "input-price": values.amount,
    "output-price": values.amount,
    "context-window": values.whole(1),
}
_CLASHES = (
    ("shard", "update_snapshots", "A shard cannot write a baseline: pass --update-snapshots to `memorybench merge`."),
    ("resume", "out", "--mb-resume finishes a run in its own folder, so leave out --mb-out."),
    ("resume", "estimate", "--mb-estimate prices a new run, so leave out --mb-resume."),
    ("only", "update_snapshots", "Updating only the lost questions would bias the baseline: leave out --mb-only."),
)


@dataclass(frozen=True)
class Settings:
    """Each flag is the field of its name."""

    # The project's folder, which paths in pyproject.toml are relative to, and the one that flags are relative to.
    root: Path
    cwd: Path
    snapshot_dir: Path
    provider: tuple[str, ...] = ()
    option: Mapping[str, Any] = field(default_factory=dict)
    sweep: tuple[str, tuple[str, ...]] | None = None
    k: int = 30
    timeout: float | None = None
    rate_limit: float | None = None
    data: Path | None = None
    variant: str | None = None
    data_option: Mapping[str, Any] = field(default_factory=dict)
    sample: int | None = None
    seed: int = 0
    shard: tuple[int, int] | None = None
    only: str | None = None
    out: Path | None = None
    resume: Path | None = None
    keep: bool = False
    reuse: Path | None = None
    repeats: int = 1
    strict: bool = False
    update_snapshots: bool = False
    noise_threshold: Mapping[str, float] = field(default_factory=dict)
    fail_on: frozenset[str] = frozenset()
    baseline_ref: str | None = None
    accept_drop: bool = False
    max_slowdown: float | None = None
    answerer: str | None = None
    judge: str = "rules"
    rubric: str = "strict"
    votes: int = 1
    context: str = "dated"
    prompts: Path | None = None
    context_judge: str | None = None
    similarity: bool | None = None
    concurrency: int = 8
    no_cache: bool = False
    estimate: bool = False
    max_cost: float | None = None
    max_calls: int | None = None
    # `[tool.memorybench.providers.NAME]` and `[tool.memorybench.models.NAME]`.
    providers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    models: Mapping[str, ModelTerms] = field(default_factory=dict)

    def budget(self) -> Budget:
        return Budget(self.concurrency, self.max_calls, self.max_cost)

    def runtime(self, ledger: Ledger, workers: int = 1) -> Runtime:
        return Runtime(
            ledger=ledger,
            cache=not self.no_cache and self.repeats == 1,
            estimate=self.estimate,
            terms=self.models,
            cost_limited=self.max_cost is not None,
            workers=workers,
            rate_limit=self.rate_limit / workers if self.rate_limit else None,
        )

    def answering(self, answerer: str) -> "AnswerSettings":
        from pytest_memorybench.runs.examiner import AnswerSettings

        return AnswerSettings(
            answerer=answerer,
            judge=self.judge,
            rubric=self.rubric,
            votes=self.votes,
            context=self.context,
            prompts=self.prompts,
            context_judge=self.context_judge,
            similarity=self.similarity,
        )


def project_root(start: Path) -> Path:
    """The nearest folder with a pyproject.toml, else `start`."""
    return next((folder for folder in (start, *start.parents) if (folder / "pyproject.toml").is_file()), start)


def read_table(root: Path) -> dict[str, Any]:
    """`[tool.memorybench]` of the project in `root`."""
    path = root / "pyproject.toml"
    if not path.is_file():
        return {}
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        tools = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {})
    except (ValueError, OSError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    return _table(_table(tools, "[tool]").get("memorybench", {}), "[tool.memorybench]")


def resolve(given: Mapping[str, Any], table: Mapping[str, Any], root: Path, cwd: Path, prefix: str = "--") -> Settings:
    fields: dict[str, Any] = {"snapshot_dir": root / "snapshots"}
    for key, value in table.items():
        name = key.replace("_", "-")
        if name == "providers":
            named = _table(value, "[tool.memorybench.providers]").items()
            fields[name] = {alias: _table(entry, f"[tool.memorybench.providers.{alias}]") for alias, entry in named}
        elif name == "models":
            named = _table(value, "[tool.memorybench.models]").items()
            fields[name] = {model: _terms(model, entry) for model, entry in named}
        elif name in _FLAG_ONLY:
            raise UsageError(f"{key!r} belongs to one run: remove it from [tool.memorybench], and pass --mb-{name}.")
        elif name in _READERS:
            _set(fields, name, _read(_READERS[name], value, f"{key!r} in [tool.memorybench]"), root)
        else:
            raise unknown_name("setting in [tool.memorybench]:", key, {*_READERS, "providers", "models"} - _FLAG_ONLY)
    if "resume" in given:
        fields.pop("out", None)
    for name, value in given.items():
        _set(fields, name, _read(_READERS[name], value, prefix + name), cwd)
    settings = Settings(root=root, cwd=cwd, **fields)
    # This also teaches `redact` the secrets among them, before any error could quote one.
    redact_data([settings.option, settings.providers, settings.answerer, settings.judge, settings.context_judge])
    _check_together(settings)
    return settings


def _set(fields: dict[str, Any], name: str, value: Any, base: Path) -> None:
    key = name.replace("-", "_")
    if isinstance(value, dict):
        value = {**fields.get(key, {}), **value}
    fields[key] = base / value if isinstance(value, Path) else value


def _read(reader: Callable[[object], Any], value: object, what: str) -> Any:
    try:
        return reader(value)
    except ValueError as error:
        # A malformed option may be a key that lost its name.
        got = "" if reader is values.pairs else f", not {redact(repr(value))}"
        raise UsageError(f"{what} must be {error}{got}.") from None


def _table(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{what} in pyproject.toml must be a table.")
    return value


def _terms(model: str, entry: object) -> ModelTerms:
    where = f'[tool.memorybench.models."{model}"]'
    terms = {}
    for key, value in _table(entry, where).items():
        reader = _TERMS.get(key.replace("_", "-"))
        if reader is None:
            raise unknown_name(f"setting in {where}:", key, _TERMS)
        terms[key.replace("-", "_")] = _read(reader, value, f"{key!r} in {where}")
    return ModelTerms(**terms)


def _check_together(settings: Settings) -> None:
    for one, other, message in _CLASHES:
        if getattr(settings, one) and getattr(settings, other):
            raise UsageError(message)
    if settings.repeats > 1 and (settings.reuse or settings.keep):
        raise UsageError("--mb-repeats ingests afresh each time, so it cannot go with --mb-keep or --mb-reuse.")
    if settings.accept_drop and not settings.baseline_ref:
        raise UsageError("--mb-accept-drop accepts a drop against a git ref: pass --mb-baseline-ref too.")
