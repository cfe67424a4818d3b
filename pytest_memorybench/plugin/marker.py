"""Reading the marker `memorybench`."""

import inspect
from pathlib import PurePath

import pytest

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.question import Question
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.engine.plan import dataset_request
from pytest_memorybench.support.errors import UsageError


def marked_dataset(marker: pytest.Mark, metafunc: pytest.Metafunc, settings: Settings) -> tuple[DatasetRequest, bool]:
    options = dict(marker.kwargs)
    names = [*marker.args, *([options.pop("dataset")] if "dataset" in options else [])]
    if len(names) != 1 or not isinstance(names[0], str):
        raise UsageError(f'The marker on {metafunc.definition.nodeid} needs one dataset: memorybench("locomo").')
    strict, variant, data = options.pop("strict", False), options.pop("variant", None), options.pop("data", None)
    if not isinstance(data, str | PurePath | None) or not isinstance(variant, str | None):
        raise UsageError(f"In the marker on {metafunc.definition.nodeid}, data must be a path and variant a name.")
    marked = DatasetRequest(names[0], metafunc.definition.path.parent / data if data else None, variant, options)
    return dataset_request(names[0], settings, marked), bool(strict) or settings.strict


def scored_scenario(marker: pytest.Mark, metafunc: pytest.Metafunc) -> tuple[str, Question]:
    """The label of the result that the scenario counts towards, and the scenario as one of its questions."""
    ability = marker.kwargs["ability"]
    if len(marker.args) != 1 or not all(isinstance(each, str) and each for each in (*marker.args, ability)):
        raise UsageError(
            f'The marker on {metafunc.definition.nodeid} needs two names: memorybench("behaviour", ability="dates").'
        )
    name = metafunc.definition.name.removeprefix("test_")
    text = inspect.getdoc(metafunc.function) or name.replace("_", " ").capitalize()
    return marker.args[0], Question(f"{ability}-{name}", f"{ability}-{name}", ability, text)
