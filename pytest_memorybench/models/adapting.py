"""Changing a chat request into one that a particular server accepts, by what its refusals have said."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

Body = Mapping[str, Any]

LIMITS = ("max_tokens", "max_completion_tokens")
OWN_TEMPERATURE = "the model's own temperature"
NO_SCHEMA = "no JSON schema"
_UNSUPPORTED = "support|unrecognized|unknown|unexpected|not (permitted|allowed)|deprecated|extra"
_OPTIONAL = ("top_p", "top_k", "frequency_penalty", "presence_penalty", "seed", "reasoning_effort", "store")
_FORMAT_WORDS = r"response.format|json.?(schema|object|mode)|structured output|grammar"


class OptionalFormat(dict[str, Any]):
    """A `response_format` that the prompt can do without."""


@dataclass(frozen=True)
class _Rule:
    description: str
    parameter: str
    # Patterns that all have to be in the refusal.
    words: tuple[str, ...]
    change: Callable[[Body], Body]
    needed: Callable[[Any], bool] = lambda value: True
    # The parameter that it changes, where that is another than the one that calls for it.
    sets: str = ""

    def applies(self, body: Body) -> bool:
        return self.parameter in body and self.needed(body[self.parameter])


def _without(body: Body, parameter: str) -> dict[str, Any]:
    return {name: value for name, value in body.items() if name != parameter}


def _dropping(parameter: str, description: str = "") -> _Rule:
    return _Rule(description or f"no {parameter}", parameter, (rf"\b{parameter}\b",), lambda b: _without(b, parameter))


def _renaming(old: str, new: str) -> _Rule:
    return _Rule(f"{new} in place of {old}", old, (old, _UNSUPPORTED), lambda b: {**_without(b, old), new: b[old]})


def _has_type(kind: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and value.get("type") == kind


def _schema_in_words(body: Body) -> Body:
    if isinstance(body["response_format"], OptionalFormat):
        return _without(body, "response_format")
    wanted = body["response_format"].get("json_schema")
    schema = json.dumps(wanted.get("schema") if isinstance(wanted, dict) else {})
    *earlier, last = body["messages"]
    demand = f"Reply with one JSON object that follows this schema, and nothing else:\n{schema}"
    if last.get("role") == "user" and isinstance(last.get("content"), str):
        added = [{**last, "content": f"{last['content']}\n\n{demand}"}]
    else:
        added = [last, {"role": "user", "content": demand}]
    return {**body, "messages": [*earlier, *added], "response_format": {"type": "json_object"}}


def _only_the_chosen_tool(body: Body) -> Body:
    name = body["tool_choice"].get("function", {}).get("name")
    tools = [tool for tool in body.get("tools", ()) if tool.get("function", {}).get("name") == name]
    return {**body, "tools": tools, "tool_choice": "required"}


def _opens_with_system_text(messages: Any) -> bool:
    texts = [message.get("content") for message in messages[:2]]
    roles = [message.get("role") for message in messages[:2]]
    return roles in (["system", "user"], ["developer", "user"]) and all(isinstance(text, str) for text in texts)


def _system_text_as_the_users(body: Body) -> Body:
    system, user, *rest = body["messages"]
    return {**body, "messages": [{**user, "content": f"{system['content']}\n\n{user['content']}"}, *rest]}


_TOOLS_WITHOUT_REASONING = _Rule(
    'reasoning_effort "none" beside tools',
    "tools",
    (r"\btools?\b", "reasoning.effort", r"\bnone\b|function tools"),
    lambda body: {**body, "reasoning_effort": "none"},
    bool,
    sets="reasoning_effort",
)
# Of those that a refusal names, the first is taken: a server that allows top_p or temperature keeps the temperature.
_RULES = (
    _TOOLS_WITHOUT_REASONING,
    _renaming(*LIMITS),
    _renaming(*reversed(LIMITS)),
    *map(_dropping, (*_OPTIONAL, "parallel_tool_calls", "stream_options")),
    _dropping("temperature", OWN_TEMPERATURE),
    _Rule(NO_SCHEMA, "response_format", (_FORMAT_WORDS,), _schema_in_words, _has_type("json_schema")),
    _Rule(
        "no JSON mode",
        "response_format",
        (_FORMAT_WORDS,),
        lambda body: _without(body, "response_format"),
        _has_type("json_object"),
    ),
    _Rule(
        "one required tool in place of a choice",
        "tool_choice",
        ("tool.choice",),
        _only_the_chosen_tool,
        _has_type("function"),
    ),
    _Rule(
        "the system prompt in the user's message",
        "messages",
        (
            r"(system|developer)['\"]? (role|message|instruction|prompt)|support '(system|developer)'",
            "support|enabled|allowed",
        ),
        _system_text_as_the_users,
        _opens_with_system_text,
    ),
    # Again, since a rule in between drops reasoning_effort for a model that refused another value of it.
    _TOOLS_WITHOUT_REASONING,
)


class Adapter:
    def __init__(self, fixed: Collection[str]) -> None:
        """The parameters in `fixed` are the user's own choice, so a refusal of them is an error."""
        self._rules = [rule for rule in _RULES if (rule.sets or rule.parameter) not in fixed]
        # What has been changed so far, in words.
        self.changes: set[str] = set()

    def adapted(self, body: Body) -> Body:
        for rule in self._rules:
            if rule.description in self.changes and rule.applies(body):
                body = rule.change(body)
        return body

    def learn(self, sent: Body, refusal: str) -> bool:
        """Whether the refusal names something in the request that can be changed."""
        for rule in self._rules:
            if rule.applies(sent) and all(re.search(words, refusal, re.IGNORECASE) for words in rule.words):
                self.changes.add(rule.description)
                return True
        return False
