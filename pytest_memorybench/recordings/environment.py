"""Pointing this process, and those that it starts, at the gateway."""

import contextlib
import gc
import importlib.util
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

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
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
_VENDORS = (OPENAI, ANTHROPIC)
_REPLACED = [name for vendor in _VENDORS for name in (*vendor.url_variables, *vendor.key_variables)]
_REPLACED += ["OPENAI_COMPAT_API_KEY", "NO_PROXY", "no_proxy", GATEWAY_URL, GATEWAY_TOKEN, _AZURE_KEYS[0]]


@contextlib.contextmanager
def pointing_at(url: str, token: str) -> Iterator[None]:
    """For recordings: the token takes the place of the keys, so that a replay needs none."""
    changes: dict[str, str | None] = {"OPENAI_COMPAT_API_KEY": None, GATEWAY_URL: url, GATEWAY_TOKEN: token}
    for vendor in _VENDORS:
        changes |= dict.fromkeys(_url_variables(vendor), url + vendor.path)
        changes |= {**dict.fromkeys(vendor.key_variables), vendor.key_variables[0]: token}
    # LangChain's clients for Azure fall back on OpenAI's variable, and their calls do not come here.
    if variables.get("AZURE_OPENAI_ENDPOINT") and not any(map(variables.get, _AZURE_KEYS)):
        changes[_AZURE_KEYS[0]] = variables.get(OPENAI.key_variables[0]) or None
    # `redact` finds keys by the variables that hold them, which these no longer will.
    for name in changes:
        register_secret(os.environ.get(name, "").strip() if name.endswith(("KEY", "TOKEN")) else "")
    with variables.replaced(changes | _past_the_proxy(url)), _redirecting_clients(url, token):
        yield


@contextlib.contextmanager
def listening_at(url: str, token: str, folders: Iterable[Path]) -> Iterator[None]:
    """For an agent without recordings. The keys stay, since it may use them at an address of its own too."""
    address, later = _with_token(url, token), _named_in_dotenv(folders) - os.environ.keys()
    changes: dict[str, str | None] = {}
    # A `.env` file would not replace our value, and the agent's calls would go to another server than its own.
    for vendor in (vendor for vendor in _VENDORS if later.isdisjoint(vendor.url_variables)):
        changes |= dict.fromkeys(_url_variables(vendor), address + vendor.path)
        # The SDKs insist on a key, which a server of the user's own may not need.
        if vendor.url != vendor.default_url and not any(variables.get(n) or n in later for n in vendor.key_variables):
            changes[vendor.key_variables[0]] = token
    with variables.replaced(changes | _past_the_proxy(url)), _redirecting_clients(address, None):
        yield


@contextlib.contextmanager
def importing_with(url: str, token: str) -> Iterator[None]:
    """For an agent's import. A module may set these variables itself, so only those that the user set are changed."""
    address = _with_token(url, token)
    changes = {name: address + each.path for each in _VENDORS for name in _url_variables(each) if variables.get(name)}
    changes |= _past_the_proxy(url)
    with variables.replaced(changes):
        yield
        its_own = {name: os.environ.get(name) for name in changes if os.environ.get(name) != changes[name]}
    variables.update(its_own)


def for_worker() -> dict[str, str]:
    """The variables with which a worker that inherits ours starts a gateway of its own."""
    before = variables.original()
    return {_HANDED_DOWN: json.dumps({name: before.get(name) for name in _REPLACED})}


def as_worker() -> None:
    variables.update(json.loads(os.environ.pop(_HANDED_DOWN, "{}")))


def _url_variables(vendor: Vendor) -> list[str]:
    """Those to set. LangChain's clients for Azure raise if OPENAI_API_BASE is set, and LlamaIndex reads no other."""
    if old := variables.get("OPENAI_API_BASE"):
        may_be_azure = ".azure." in old and "/openai/v1" not in old
    elif any(map(variables.get, (*_AZURE_KEYS, "AZURE_OPENAI_ENDPOINT"))):
        may_be_azure = True
    else:
        may_be_azure = _is_installed("langchain_openai") and not _is_installed("llama_index")
    return [name for name in vendor.url_variables if not (may_be_azure and name == "OPENAI_API_BASE")]


def _is_installed(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None


def _with_token(url: str, token: str) -> str:
    return f"{url}/{quote(token, safe='')}"


def _named_in_dotenv(folders: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for folder in folders:
        with contextlib.suppress(OSError):
            text = (folder / ".env").read_text("utf-8-sig", "replace")
            names.update(re.findall(r"(?m)^[ \t]*(?:export +)?(\w+) *= *\S", text))
    return names


def _past_the_proxy(url: str) -> dict[str, str]:
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in variables.current()):
        return {}
    host = url.removeprefix("http://").rpartition(":")[0].strip("[]")
    hosts = filter(None, (variables.get("no_proxy") or variables.get("NO_PROXY"), host))
    return dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(hosts))


@contextlib.contextmanager
def _redirecting_clients(url: str, key: str | None) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for vendor in _VENDORS:
            for client in _clients(vendor, vendor.url):
                undo.callback(_point, client, client.base_url, client.api_key)
                _point(client, url + vendor.path, key or client.api_key)
        yield


def _clients(vendor: Vendor, url: str) -> list[Any]:
    """The SDK's clients for this server that exist already, as in a module imported before `run` was called."""
    sdk = sys.modules.get(vendor.client.lower())
    kinds = [getattr(sdk, name) for name in (vendor.client, f"Async{vendor.client}") if hasattr(sdk, name)]
    found = [thing for thing in gc.get_referrers(*kinds) if type(thing) in kinds] if kinds else []
    return [client for client in found if str(getattr(client, "base_url", "")).rstrip("/") == url.rstrip("/")]


def _point(client: Any, url: Any, key: str) -> None:
    client.base_url, client.api_key = url, key
