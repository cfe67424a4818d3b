"""Finding a provider by name, and checking it before any ingest."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path, PurePath
from typing import Any

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import MissingExtra, Unavailable
from pytest_memorybench.hosting.loading import check_factory, load_target
from pytest_memorybench.hosting.sweeps import SweepArm, arms_of
from pytest_memorybench.models.runtime import Runtime, for_run
from pytest_memorybench.models.spec import Spec
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.providers.signatures import makes_agents
from pytest_memorybench.support.errors import UsageError, unknown_name

DEFAULT = "bm25"
# The name of the provider that a project's own `provider_factory` fixture makes.
FROM_FIXTURE = "custom"
ENTRY_POINTS = "pytest_memorybench.providers"


@dataclass(frozen=True)
class ProviderSpec:
    """A provider as the user named it. Nothing is imported until it is needed."""

    name: str
    # `module:attr` or `/path/file.py:attr`; empty for the provider of a `provider_factory` fixture.
    target: str
    root: Path
    # They may hold a key, and pytest prints a failed test's arguments.
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    runtime: Runtime = field(default_factory=Runtime, compare=False, repr=False)
    # A class or function that was passed from Python, and so is not imported by its name.
    given: Callable[..., Any] | None = None
    # A built-in provider under --mb-recordings: our own clients send its model calls to the gateway.
    via_gateway: bool = False
    arm: SweepArm | None = field(default=None, repr=False)
    # Those of the run that it is part of.
    settings: Settings | None = field(default=None, compare=False, repr=False)

    @functools.cached_property
    def factory(self) -> Any:
        """The provider's class or function, or its stand-in where it runs in another interpreter."""
        runtime = replace(self.runtime, via_gateway=True) if self.via_gateway else self.runtime
        if "python" not in self.options:
            return for_run(self.given or load_target(self.target, self.root), runtime)
        from pytest_memorybench.hosting.isolated.proxy import isolated_factory

        return isolated_factory(str(self.options["python"]), self.target, self.options, self.root, runtime)

    @property
    def named_servers(self) -> list[tuple[str, Spec]]:
        if not self.via_gateway:
            return []
        from pytest_memorybench.providers.named_servers import named_servers

        return list(named_servers(self.target, self.options))

    @property
    def is_agent(self) -> bool:
        """Whether it is known, before any instance is made, to have `chat`."""
        return bool(self.target) and makes_agents(self.factory, self._arguments)

    @property
    def _arguments(self) -> Mapping[str, Any]:
        # An isolated factory was given its options when it was made.
        return {} if "python" in self.options else self.options

    def k(self, settings: Settings) -> int:
        return (self.arm and self.arm.k) or settings.k

    def create(self, namespace: str) -> Any:
        return self.factory(namespace, **self._arguments)

    @property
    def list_namespaces(self) -> Callable[[], Any] | None:
        """The provider's `namespaces`, with its options filled in. It may be async."""
        method = getattr(self.factory, "namespaces", None) if self.target else None
        return functools.partial(method, **self._arguments) if callable(method) else None

    def preflight(self) -> None:
        """Raise `UsageError` for a wrong name or option, and `Unavailable` if the provider cannot run here."""
        if self.target:
            check_factory(self.name, self.factory, self._arguments)
        elif self.options:
            raise UsageError(f"The provider {self.name!r} comes from a fixture, so it takes no options.")


def known_providers(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_installed(), *settings.providers]))


def find_provider(name: str, settings: Settings) -> ProviderSpec:
    """The provider of this name, with the options that pyproject.toml gives that name."""
    if name in settings.providers:
        options = dict(settings.providers[name])
        use = options.pop("use", name)
        if not isinstance(use, str) or (use == name and name not in BUILT_IN and name not in _installed()):
            raise UsageError(f'[tool.memorybench.providers.{name}] needs a line such as use = "mem0".')
        others = {alias: entry for alias, entry in settings.providers.items() if alias != name}
        base = find_provider(use, settings.changed(providers=others, cwd=settings.root))
        return replace(base, name=name, options={**base.options, **options})
    if ":" in name:
        where, _, attribute = name.rpartition(":")
        if not where.endswith(".py"):
            return ProviderSpec(name, name, settings.root if _holds(settings.root, where) else settings.cwd)
        folder = settings.cwd if (settings.cwd / where).is_file() else settings.root
        # The name goes into baselines, which hold no path.
        return ProviderSpec(f"{PurePath(where).name}:{attribute}", f"{folder / where}:{attribute}", settings.root)
    target = BUILT_IN.get(name) or _installed().get(name)
    if target is None:
        error = unknown_name("provider", name, known_providers(settings))
        raise UsageError(f"{error} For your own, pass module:attr or file.py:attr.")
    return ProviderSpec(name, target, settings.root)


def resolve_providers(settings: Settings, runtime: Runtime, from_fixture: bool = False) -> list[ProviderSpec]:
    """The run's providers with all their options. `from_fixture` says that `provider_factory` is overridden."""
    specs = [
        ProviderSpec(name, "", settings.root)
        if from_fixture and name == FROM_FIXTURE
        else find_provider(name, settings)
        for name in settings.provider or [FROM_FIXTURE if from_fixture else DEFAULT]
    ]
    return _configured(specs, settings, runtime)


def names_of(factory: Callable[..., Any]) -> list[str]:
    """The provider names that lead to this class or function. One that cannot be imported gets its own name."""
    name = getattr(factory, "__name__", "")
    module = sys.modules.get(getattr(factory, "__module__", ""))
    file = getattr(module, "__file__", None)
    if module is None or file is None or getattr(module, name, None) is not factory:
        return [name if name.isidentifier() else FROM_FIXTURE]
    target = f"{module.__name__}:{name}"
    return [*(known for known in BUILT_IN if BUILT_IN[known] == target), f"{PurePath(file).name}:{name}", target]


def spec_of_callable(factory: Callable[..., Any], name: str, settings: Settings, runtime: Runtime) -> ProviderSpec:
    if "python" in settings.option:
        raise UsageError("The option python needs the provider by name, as module:attr or file.py:attr.")
    spec = ProviderSpec(name, BUILT_IN.get(name, name), settings.root, given=factory)
    return _configured([spec], settings, runtime)[0]


def _configured(specs: list[ProviderSpec], settings: Settings, runtime: Runtime) -> list[ProviderSpec]:
    names = [spec.name for spec in specs]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"Two providers would be called {name!r}. Name them in [tool.memorybench.providers].")
    # Those for all providers first, so that one provider's own option wins.
    for key, value in sorted(settings.option.items(), key=lambda entry: "." in entry[0]):
        owner, option = _owner(key, names)
        specs = [_with(spec, option, value) if owner in (None, spec.name) else spec for spec in specs]
    sweeps = [(*_owner(key, names), texts) for key, texts in settings.sweep.items()]
    specs = [
        arm for spec in specs for arm in _arms(spec, [each[1:] for each in sweeps if each[0] in (None, spec.name)])
    ]
    recorded = BUILT_IN.values() if settings.recordings else ()
    return [replace(spec, runtime=runtime, settings=settings, via_gateway=spec.target in recorded) for spec in specs]


def check_providers(specs: Sequence[ProviderSpec]) -> dict[str, str]:
    """Check the providers, and return why each unavailable one is skipped. A missing extra for all is an error."""
    unavailable: dict[str, Unavailable] = {}
    for spec in specs:
        try:
            spec.preflight()
        except Unavailable as reason:
            unavailable[spec.name] = reason
    if len(unavailable) == len(specs) and any(isinstance(reason, MissingExtra) for reason in unavailable.values()):
        raise UsageError("\n".join(dict.fromkeys(map(str, unavailable.values()))))
    return {name: str(reason) for name, reason in unavailable.items()}


@functools.cache
def _installed() -> dict[str, str]:
    return {entry.name: f"{entry.module}:{entry.attr}" for entry in entry_points(group=ENTRY_POINTS)}


def _holds(folder: Path, module: str) -> bool:
    top = module.partition(".")[0]
    return (folder / top).is_dir() or (folder / f"{top}.py").is_file()


def _owner(key: str, names: Sequence[str]) -> tuple[str | None, str]:
    owner, dot, option = key.rpartition(".")
    if dot and owner not in names:
        raise unknown_name(f"provider in the option {key!r}:", owner, names)
    return owner or None, option


def _with(spec: ProviderSpec, option: str, value: object) -> ProviderSpec:
    return replace(spec, options={**spec.options, option: value})


def _arms(spec: ProviderSpec, sweeps: Sequence[tuple[str, Sequence[str]]]) -> list[ProviderSpec]:
    if not sweeps:
        return [spec]
    if len(grid := dict(sweeps)) < len(sweeps):
        raise UsageError(f"Two sweeps name the same option of {spec.name}. Give all its values in one.")
    is_here = spec.target and "python" not in {*spec.options, *grid}
    arms = arms_of(spec.name, spec.factory if is_here else None, spec.options, grid)
    return [replace(spec, name=arm.name, options={**spec.options, **arm.options}, arm=arm) for arm in arms]
