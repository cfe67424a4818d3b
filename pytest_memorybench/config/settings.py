"""A run's settings: flags over `[tool.memorybench]` over defaults, all checked before anything starts."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytest_memorybench.config import values
from pytest_memorybench.config.model_table import READERS, ModelTerms, extra_body
from pytest_memorybench.config.options import OPTIONS, UNSET, Options
from pytest_memorybench.config.project import as_table, follow_pythonpath, project_root, read_table
from pytest_memorybench.support.errors import UsageError, unknown_name
from pytest_memorybench.support.secrets import redact, redact_data

_CLASHES = (
    ("shard", "update_snapshots", "A shard cannot write a baseline: pass --update-snapshots to `memorybench merge`."),
    ("resume", "out", "--mb-resume finishes a run in its own folder, so leave out --mb-out."),
    ("resume", "estimate", "--mb-estimate prices a new run, so leave out --mb-resume."),
    ("only", "update_snapshots", "Updating only the lost questions would bias the baseline: leave out --mb-only."),
)


class Settings(Options):
    """Each option's value is the attribute of its name."""

    # The project's folder, which paths in pyproject.toml are relative to, and the one that flags are relative to.
    root: Path
    cwd: Path
    # `[tool.memorybench.providers.NAME]` and `[tool.memorybench.models.NAME]`.
    providers: Mapping[str, Mapping[str, Any]] = {}
    models: Mapping[str, ModelTerms] = {}

    def __init__(self, root: Path, cwd: Path, **chosen: Any) -> None:
        vars(self).update({"root": root, "cwd": cwd, "snapshot_dir": root / self.snapshot_dir, **chosen})

    def changed(self, **chosen: Any) -> "Settings":
        return Settings(**{**vars(self), **chosen})


def settings_here(given: Mapping[str, Any], prefix: str = "--") -> Settings:
    """For the entrances other than pytest: those of the project around the working folder."""
    root = project_root(Path.cwd())
    settings = resolve(given, read_table(root), root, Path.cwd(), prefix)
    follow_pythonpath(root)
    return settings


def resolve(given: Mapping[str, Any], table: Mapping[str, Any], root: Path, cwd: Path, prefix: str = "--") -> Settings:
    fields: dict[str, Any] = {}
    for key, value in table.items():
        name = key.replace("_", "-")
        if name == "providers":
            named = as_table(value, "[tool.memorybench.providers]").items()
            fields[name] = {alias: as_table(entry, f"[tool.memorybench.providers.{alias}]") for alias, entry in named}
        elif name == "models":
            named = as_table(value, "[tool.memorybench.models]").items()
            fields[name] = {model: _terms(model, entry) for model, entry in named}
        elif name not in OPTIONS:
            known = [name for name, option in OPTIONS.items() if not option.flag_only]
            raise unknown_name("setting in [tool.memorybench]:", key, [*known, "providers", "models"])
        elif OPTIONS[name].flag_only:
            raise UsageError(f"{key!r} belongs to one run: remove it from [tool.memorybench], and pass --mb-{name}.")
        else:
            _set(fields, name, _read(OPTIONS[name].read, value, f"{key!r} in [tool.memorybench]"), root)
    if "update-snapshots" in given:
        fields.pop("stop_early", None)
    if "resume" in given:
        fields.pop("out", None)
    for name, value in given.items():
        if value is UNSET:
            fields.pop(OPTIONS[name].field, None)
        else:
            _set(fields, name, _read(OPTIONS[name].read, value, prefix + name), cwd)
    settings = Settings(root, cwd, **fields)
    # This also teaches `redact` the secrets among them, before any error could quote one.
    redact_data([settings.option, settings.sweep, settings.providers])
    redact_data([settings.answerer, settings.judge, settings.context_judge])
    for name in (name for name, value in given.items() if value is not UNSET and value is not False):
        if (needed := OPTIONS[name].needs) and getattr(settings, OPTIONS[needed].field) is None:
            raise UsageError(f"--mb-{name} does nothing without --mb-{needed}: pass --mb-{needed} too.")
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
        got = "" if reader in (values.pairs, extra_body) else f", not {redact(repr(value))}"
        raise UsageError(f"{what} must be {error}{got}.") from None


def _terms(model: str, entry: object) -> ModelTerms:
    where = f'[tool.memorybench.models."{model}"]'
    terms = {}
    for key, value in as_table(entry, where).items():
        reader = READERS.get(key.replace("_", "-"))
        if reader is None:
            raise unknown_name(f"setting in {where}:", key, READERS)
        terms[key.replace("-", "_")] = _read(reader, value, f"{key!r} in {where}")
    redact_data(terms.get("extra_body"))
    return ModelTerms(**terms)


def _check_together(settings: Settings) -> None:
    for one, other, message in _CLASHES:
        if getattr(settings, one) and getattr(settings, other):
            raise UsageError(message)
    if settings.repeats > 1 and (settings.reuse or settings.keep):
        raise UsageError("--mb-repeats ingests afresh each time, so it cannot go with --mb-keep or --mb-reuse.")
