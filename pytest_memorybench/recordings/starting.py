"""Starting the gateway, which is imported only if a run asks for it."""

import contextlib

from pytest_memorybench.config.settings import Settings


def gateway_for(settings: Settings) -> contextlib.AbstractContextManager[object]:
    """Enter it before the provider is imported, since that may make a client."""
    if settings.recordings is None:
        return contextlib.nullcontext()
    from pytest_memorybench.recordings.gateway import serving

    return serving(settings)
