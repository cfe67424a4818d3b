"""Starting the gateway, which is imported only if a run asks for it or has an agent."""

import contextlib
import os

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.hosting.loading import load_target
from pytest_memorybench.hosting.registry import find_provider
from pytest_memorybench.hosting.sources import defines_an_agent
from pytest_memorybench.models.spec import GATEWAY_TOKEN
from pytest_memorybench.support.errors import UsageError

TAKE_TURNS = "With a fixed address for the gateway, histories take turns in one process. Pass -n0."


def lasts_the_run(settings: Settings) -> bool:
    """Whether the gateway is up for the whole run. Otherwise it is up only while an agent is open."""
    return settings.recordings is not None or bool(settings.gateway and os.environ.get(GATEWAY_TOKEN))


def gateway_for(settings: Settings) -> contextlib.AbstractContextManager[object]:
    """Enter it before the provider is imported, since that may make a client."""
    import_agents(settings)
    if not lasts_the_run(settings):
        return contextlib.nullcontext()
    from pytest_memorybench.recordings.gateway import serving

    return serving(settings)


def import_agents(settings: Settings) -> None:
    """Import each provider whose source shows an agent, so that an address which it reads at once is the gateway's."""
    for name in () if settings.recordings else settings.provider or ():
        # The run's own checks report what is wrong.
        with contextlib.suppress(UsageError):
            spec = find_provider(name, settings)
            options = {*spec.options, *(key.removeprefix(f"{spec.name}.") for key in settings.option)}
            if "python" not in options and defines_an_agent(spec.target, spec.root):
                from pytest_memorybench.recordings.gateway import importing

                with importing():
                    load_target(spec.target, spec.root)
