"""Any system with a JSON API. With only a URL it speaks the protocol in docs/http-and-mcp.md."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar

from pytest_memorybench.core.errors import Unavailable, UsageError, unknown_name
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.providers.remote.configured import Configured, request_headers
from pytest_memorybench.providers.remote.errors import Refused
from pytest_memorybench.providers.remote.http_client import HttpClient, check_url, segment, unless_status
from pytest_memorybench.providers.remote.replies import Reply
from pytest_memorybench.providers.remote.steps import STEPS, Keys, Step, check_steps, given_steps
from pytest_memorybench.providers.remote.templates import as_text, fill, fill_text, placeholders

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_NAMESPACE = {"namespace": "{namespace}"}
_PROTOCOL: Mapping[str, Step] = {
    "add": {"path": "/add", "body": {**_NAMESPACE, "session_id": "{session_id}", "time": "{time}", "turns": "{turns}"}},
    "search": {"path": "/search", "body": {**_NAMESPACE, "query": "{query}", "k": "{k}", "time": "{time}"}},
    "ready": {"path": "/ready", "body": _NAMESPACE},
    "delete": {"path": "/delete", "body": _NAMESPACE},
    "namespaces": {"path": "/namespaces"},
    "version": {"path": "/version"},
}
_NOT_OFFERED = (404, 405, 501)


class GenericHttp(Configured):
    name = "http"
    request_keys: ClassVar[Keys] = {"method": (str,), "path": (str,), "params": (dict,), "body": (dict, list, str)}

    def __init__(
        self,
        namespace: str,
        *,
        url: str | None = None,
        key_env: str | None = None,
        headers: dict[str, str] | None = None,
        create: dict[str, Any] | None = None,
        add: dict[str, Any] | None = None,
        ready: dict[str, Any] | None = None,
        search: dict[str, Any] | None = None,
        delete: dict[str, Any] | None = None,
        namespaces: dict[str, Any] | None = None,
        version: dict[str, Any] | None = None,
    ) -> None:
        tables = dict(zip(STEPS, (create, add, ready, search, delete, namespaces, version), strict=True))
        self.preflight(url=url, key_env=key_env, headers=headers, **tables)
        super().__init__(namespace, _steps(tables))
        self._optional = {name for name in STEPS if tables[name] is None} - {"add", "search"}
        self.details = {"url": redact(str(url))}
        sent = request_headers(self.name, headers, key_env, namespace)
        with self._connecting():
            client = HttpClient(self.name, str(url), sent, key_env, self._note)
            self._http = self._resources.enter_context(contextlib.closing(client))
            if "version" not in self._steps:
                with contextlib.suppress(Refused):  # any answer shows that the server is there
                    self._http.request("GET", "", repeatable=False)
            self._read_version()

    @classmethod
    def preflight(cls, **options: Any) -> None:
        if not options.get("url"):
            raise Unavailable("http needs the address of a server. Pass --mb-option url=URL, or see its settings.")
        check_url(cls.name, options["url"])
        steps = _steps(options)
        by_header = "namespace" in placeholders(options.get("headers"), "headers")
        check_steps(cls.name, steps, cls.request_keys, set(STEPS) if by_header else set())
        for name, step in steps.items():
            path = step.get("path", "")
            if not path.startswith("/") or "?" in path or "#" in path or not path.isprintable():
                raise UsageError(
                    f'The table `{name}` of http needs a path such as "/{name}". A query goes in `params`.'
                )
            if _method(step) not in _METHODS:
                raise unknown_name(f"method in the table `{name}` of http:", step["method"], _METHODS)
        request_headers(cls.name, options.get("headers"), options.get("key_env"), "")

    def _send(self, name: str, values: Mapping[str, Any]) -> Reply | None:
        step = self._steps[name]
        params = fill(step.get("params", {}), values)
        # After a write there is something to delete, so a 404 then means a wrong path.
        may_be_gone = name == "delete" and not self._has_written
        with unless_status(*(_NOT_OFFERED if name in self._optional else (404,) if may_be_gone else ())):
            return self._http.request(
                _method(step),
                fill_text(step["path"], values, segment),
                fill(step.get("body"), values),
                params={key: as_text(value) for key, value in params.items()},
                repeatable=name not in ("create", "add"),
            )
        return None


def _method(step: Step) -> str:
    return str(step.get("method", "POST" if "body" in step else "GET")).upper()


def _steps(options: Mapping[str, Any]) -> dict[str, Step]:
    """A table without a path amends the protocol's step. A system with paths of its own gets no step unasked."""
    tables = given_steps("http", options)
    own_api = any("path" in tables.get(name, {}) for name in ("add", "search"))
    steps = {name: step for name, step in _PROTOCOL.items() if not own_api or name in ("add", "search")}
    return steps | {name: t if "path" in t else {**_PROTOCOL.get(name, {}), **t} for name, t in tables.items()}
