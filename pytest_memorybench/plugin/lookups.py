"""Questions about a test's fixtures, which pytest answers only through private names."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.variables import OF_A_TEST, outside_pytest

_OUR_FIXTURES = "pytest_memorybench.plugin.entry"
_FACTORY = "provider_factory"


def uses(test: Any, fixture: str) -> bool:
    """Whether a test asks for our fixture of this name, and not for a project's own that hides it."""
    for definition in reversed(test._fixtureinfo.name2fixturedefs.get(fixture, ())):
        if definition.func.__module__ == _OUR_FIXTURES:
            return True
        if fixture not in definition.argnames:
            break
    return False


class Override(NamedTuple):
    """The project's own `provider_factory`."""

    # It asks for ours, and so wraps the run's providers instead of being one.
    wraps: bool
    definition: Any


def factory_override(test: Any) -> Override | None:
    found = test.session._fixturemanager.getfixturedefs(_FACTORY, test) or ()
    overrides = [definition for definition in found if definition.func.__module__ != _OUR_FIXTURES]
    if any(definition.params for definition in overrides):
        raise UsageError("provider_factory cannot have params. Name several providers with --provider instead.")
    if not overrides:
        return None
    return Override(all(_FACTORY in definition.argnames for definition in overrides), overrides[-1])


def factory_of(test: Any) -> Callable[[str], Any]:
    """The test's `provider_factory`. It is set up only now, so that other providers do not start its database."""
    # xdist's variables stay, since a fixture may name its database after the worker.
    with outside_pytest(OF_A_TEST):
        factory: Callable[[str], Any] = test._request.getfixturevalue(_FACTORY)
    return factory
