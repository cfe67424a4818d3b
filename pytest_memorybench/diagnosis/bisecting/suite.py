"""Working out how to measure a loss again: which provider, suite and data. Only the user's own files say what runs."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_memorybench.config.options import DATA, OPTIONS, command_options
from pytest_memorybench.config.project import read_table
from pytest_memorybench.config.request import flags_of
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.datasets.registry import dataset_names
from pytest_memorybench.diagnosis.bisecting.loss import ResultLoss
from pytest_memorybench.diagnosis.bisecting.worktree import CannotRun, Project, Worktree
from pytest_memorybench.hosting.isolated.process import find_python
from pytest_memorybench.hosting.registry import DEFAULT, FROM_FIXTURE, ProviderSpec, find_provider
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_text
from pytest_memorybench.support.text import one_line

DATA_FLAGS = command_options(DATA)
_STANDARD_SUITE = """import pytest

pytestmark = pytest.mark.memorybench({!r})

def test_retrieval(retrieval):
    assert retrieval.found_evidence

def test_answer(answer):
    assert answer.correct
"""


def provider_for(measured: str, settings: Settings, flagged: bool) -> tuple[str, ProviderSpec]:
    """The user's name for the provider that a run called `measured`. The run only chooses among the user's own."""
    named = {name: _spec(name, settings) for name in settings.provider or (DEFAULT, FROM_FIXTURE)}
    for name, spec in named.items():
        if spec.name == measured:
            return name, spec
    if not flagged and (measured in settings.providers or measured == FROM_FIXTURE):
        return measured, _spec(measured, settings)
    if flagged and len(settings.provider) == 1:
        return next(iter(named.items()))
    raise UsageError(
        f"The run measured {one_line(measured, 100)!r}, which your settings do not name. A run's folder never chooses "
        "what is run: name the provider with --provider, and its options with --option."
    )


def _spec(name: str, settings: Settings) -> ProviderSpec:
    from_fixture = name == FROM_FIXTURE and name not in settings.providers
    return ProviderSpec(name, "", settings.root) if from_fixture else find_provider(name, settings)


class Suite:
    def __init__(self, project: Project, loss: ResultLoss, flags: Mapping[str, Any], files: Sequence[Path]) -> None:
        """`flags` are those that the user gave, and `files` the suite's, if the user named them."""
        settings, repository = project.settings, project.repository
        self._project, self._dataset = project, loss.record.data.name
        swept, plus, arm = loss.record.provider.partition("+") if settings.sweep else (loss.record.provider, "", "")
        self.name, self.spec = provider_for(swept, settings, flagged="provider" in flags)
        # What a trial calls the result. Of a sweep, only the arm that lost the questions is run.
        self.result_name = self.spec.name + plus + arm
        paths = {name: getattr(settings, OPTIONS[name].field) for name in flags}
        self._flags: dict[str, Any] = {
            name: path if isinstance(path, Path) else flags[name] for name, path in paths.items()
        }
        self._flags.pop("provider", None)
        self._files = [path.absolute() for path in files]
        for path in self._files:
            if not path.is_file():
                raise UsageError(f"--suite takes a test file, and {path} is none.")
        outside_submodules = [*repository.files("HEAD"), *repository.uncommitted_files()]
        self._files = self._files or self._marked(repository.top, outside_submodules)
        needed = [*self._files, *(folder / "conftest.py" for file in self._files for folder in file.parents)]
        for path in (*needed, Path(self.spec.target.rpartition(":")[0]), settings.root / "pyproject.toml"):
            name = repository.relative(path)
            if name and path.is_file() and name.as_posix() not in project.committed:
                project.lent.add(name)
        # An environment that is kept in the checkout is not in a worktree.
        key = f"{self.spec.name}.python"
        if python := settings.option.get(key) or {**self.spec.options, **settings.option}.get("python"):
            self._flags["option"] = [*self._flags.get("option", ()), f"{key}={find_python(python, settings.root)}"]
        self.data_flags = _data_flags_of(loss, project)
        self.data_flags |= {name: self._flags.pop(name) for name in DATA_FLAGS if name in flags}

    def provider_in(self, worktree: Worktree) -> str:
        where, _, attribute = self.spec.target.rpartition(":")
        is_file = ":" in self.name and where.endswith(".py") and self.name not in self._project.settings.providers
        return f"{worktree.place_of(Path(where))}:{attribute}" if is_file else self.name

    def needs_our_settings(self, bad: Worktree) -> bool:
        """Whether the provider's entry in pyproject.toml has not been committed."""
        entries = read_table(bad.root).get("providers", ())
        return self.name in self._project.settings.providers and self.name not in entries

    def arguments(self, more: Mapping[str, Any]) -> list[str]:
        """The user's flags and these, as pytest takes them."""
        return flags_of({**self._flags, **more})

    def files_in(self, worktree: Worktree) -> list[Path]:
        """The suite as this commit has it: in the same place, or in another, or else the standard one."""
        same = [path for path in map(worktree.place_of, self._files) if path.is_file()]
        if found := same or self._marked(worktree.top, self._project.repository.files(worktree.commit)):
            return found
        if self._dataset not in dataset_names():
            raise CannotRun(f"no test file has a marker for {one_line(self._dataset, 80)!r}. Name one with --suite.")
        standard = worktree.root / "test_memorybench_bisect.py"
        write_text(standard, _STANDARD_SUITE.format(self._dataset))
        return [standard]

    def _marked(self, top: Path, names: Iterable[str]) -> list[Path]:
        marker = re.compile(rf"""mark\.memorybench\(\s*(?:dataset\s*=\s*)?["']{re.escape(self._dataset)}["']""")
        root = top / (self._project.repository.relative(self._project.settings.root) or "")
        tests = (
            top / name for name in sorted(names) if re.fullmatch(r"test_.*\.py|.*_test\.py", PurePosixPath(name).name)
        )
        ours = (path for path in tests if path.is_relative_to(root) and path.is_file())
        return [path for path in ours if marker.search(path.read_text("utf-8", "replace"))]


def _data_flags_of(loss: ResultLoss, project: Project) -> dict[str, Any]:
    """The data that the run records. A file counts only if it is in the checkout."""
    data = loss.record.data
    repository = project.repository
    name = repository.relative(project.settings.root / data.file) if data.file and data.file.isprintable() else None
    is_here = name and (name.as_posix() in project.committed or (repository.top / name).exists())
    flags = {
        "data": repository.top / name if name and is_here else None,
        "variant": data.variant if data.variant and data.variant.isprintable() else None,
        "data-option": [f"{key}={json.dumps(value)}" for key, value in data.options.items() if key.isprintable()],
    }
    return {name: value for name, value in flags.items() if value}
