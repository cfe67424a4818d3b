"""Questions about a test's fixtures, which pytest answers only through private names."""

from collections.abc import Callable
from typing import Any, Literal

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


def factory_override(test: Any) -> Literal["replaces", "wraps"] | None:
    """Whether the project's `provider_factory` replaces ours, or wraps it by asking for it."""
    found = test.session._fixturemanager.getfixturedefs(_FACTORY, test) or ()
    overrides = [definition for definition in found if definition.func.__module__ != _OUR_FIXTURES]
    if not overrides:
        return None
    return "wraps" if all(_FACTORY in definition.argnames for definition in overrides) else "replaces"


def factory_of(test: Any) -> Callable[[str], Any]:
    """Asked for only now, so that a run of other providers does not start the project's database."""
    factory: Callable[[str], Any] = test._request.getfixturevalue(_FACTORY)
    return factory
