"""Pointing this process, and those that it starts, at the gateway."""

import contextlib
import gc
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_memorybench.models.spec import GATEWAY_TOKEN, GATEWAY_URL, OPENAI_URL
from pytest_memorybench.support import variables
from pytest_memorybench.support.secrets import register_secret

# Tells an xdist worker what the controller's variables were. The worker removes it before it loads any provider.
_HANDED_DOWN = "MEMORYBENCH_GATEWAY_SECRETS"


class Vendor(NamedTuple):
    """Whose API it is, and where its clients look for the server and the key."""

    # The class in the maker's SDK.
    client: str
    default_url: str
    # What follows the host in a base URL.
    path: str
    # The SDK's own, then those of LangChain and LiteLLM.
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]

    @property
    def url(self) -> str:
        """The server that the user named, or else the maker's."""
        return next(filter(None, map(variables.get, self.url_variables)), self.default_url)


OPENAI = Vendor("OpenAI", OPENAI_URL, "/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",))
ANTHROPIC = Vendor(
    "Anthropic",
    "https://api.anthropic.com",
    "",
    ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
)
_REPLACED = [name for vendor in (OPENAI, ANTHROPIC) for name in (*vendor.url_variables, *vendor.key_variables)]
_REPLACED += ["OPENAI_COMPAT_API_KEY", "NO_PROXY", "no_proxy", GATEWAY_URL, GATEWAY_TOKEN]


@contextlib.contextmanager
def pointing_at(url: str, token: str) -> Iterator[None]:
    before = dict(os.environ)
    changes: dict[str, str | None] = {"OPENAI_COMPAT_API_KEY": None, GATEWAY_URL: url, GATEWAY_TOKEN: token}
    for vendor in (OPENAI, ANTHROPIC):
        changes |= dict.fromkeys(vendor.url_variables, url + vendor.path)
        changes |= {**dict.fromkeys(vendor.key_variables), vendor.key_variables[0]: token}
    # `redact` finds keys by the variables that hold them, which these no longer will.
    for name in changes:
        register_secret(before.get(name, "").strip() if name.endswith(("KEY", "TOKEN")) else "")
    if any(name.lower() in ("http_proxy", "all_proxy") for name in before):
        host = url.removeprefix("http://").rpartition(":")[0].strip("[]")
        for name in ("NO_PROXY", "no_proxy"):
            changes[name] = ",".join(filter(None, (before.get("no_proxy") or before.get("NO_PROXY"), host)))
    with variables.replaced(changes), contextlib.ExitStack() as undo:
        for vendor in (OPENAI, ANTHROPIC):
            for client in _clients(vendor, vendor.url):
                undo.callback(_point, client, client.base_url, client.api_key)
                _point(client, url + vendor.path, token)
        yield


def for_worker() -> dict[str, str]:
    """The variables with which a worker that inherits ours starts a gateway of its own."""
    before = variables.original()
    return {_HANDED_DOWN: json.dumps({name: before.get(name) for name in _REPLACED})}


def as_worker() -> None:
    variables.update(json.loads(os.environ.pop(_HANDED_DOWN, "{}")))


def _clients(vendor: Vendor, url: str) -> list[Any]:
    """The SDK's clients for this server that exist already, as in a module imported before `run` was called."""
    sdk = sys.modules.get(vendor.client.lower())
    kinds = [getattr(sdk, name) for name in (vendor.client, f"Async{vendor.client}") if hasattr(sdk, name)]
    found = [thing for thing in gc.get_referrers(*kinds) if type(thing) in kinds] if kinds else []
    return [client for client in found if str(getattr(client, "base_url", "")).rstrip("/") == url.rstrip("/")]


def _point(client: Any, url: Any, key: str) -> None:
    client.base_url, client.api_key = url, key
