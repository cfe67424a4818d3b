"""One request to a model: its place within the run's limits, its cost, and its retries."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.runtime import Estimated, Runtime, account
from pytest_memorybench.models.spec import GATEWAY_TOKEN, GATEWAY_URL, Endpoint, Spec, terms_of
from pytest_memorybench.models.waiting import Watch
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.retries import Backoff, TransientError, retry
from pytest_memorybench.support.secrets import redact

T = TypeVar("T")

SERVER_FAULT = Backoff(tries=6, first_pause=0.5, longest_pause=30, longest_wait=600, jitter=0.25)
RATE_LIMITED = replace(SERVER_FAULT, tries=12)
_GATEWAY_TIMEOUT = 86_400.0
# What a cache write without a price costs, as a multiple of the input price. It errs high, so that a limit holds.
_WRITE_PREMIUM = 2


@dataclass(frozen=True)
class TokenUsage:
    """The tokens that a request took. None where the server did not say."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    # The cost as the model's own program reports it.
    cost: float | None = None
    # The model that wrote the reply, as the server names it.
    served: str | None = None
    # The parts of `input_tokens` that were read from the server's prompt cache, and written to it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def counts(self) -> Counter[str]:
        """The known counts by kind, in a form that can be added up."""
        plain = {"input": self.input_tokens or 0, "output": self.output_tokens or 0}
        return Counter({**plain, "cached": self.cached_tokens, "cache write": self.cache_write_tokens})

    def cost_at(self, prices: ModelTerms) -> float | None:
        """The cost in dollars. Where a count or a price is missing, it is the reported cost, if there is one."""
        plain, price = self.input_tokens, prices.input_price
        # Some servers leave the cache's tokens out of their count of the input.
        if plain is not None and plain >= (of_cache := self.cached_tokens + self.cache_write_tokens):
            plain -= of_cache
        cached_price, write_price = prices.cached_input_price, prices.cache_write_price
        total = 0.0
        for tokens, each in (
            (plain, price),
            (self.cached_tokens, price if cached_price is None else cached_price),
            (self.cache_write_tokens, price and _WRITE_PREMIUM * price if write_price is None else write_price),
            (self.output_tokens, prices.output_price),
        ):
            if tokens == 0 or each == 0:
                continue
            if tokens is None or each is None:
                return self.cost
            total += tokens * each / 1e6
        return total


class Failed(ModelError):
    """A request gave no reply. `billed` is its usage, where it may have been paid for all the same."""

    def __init__(self, cause: str, *, billed: TokenUsage | None = None) -> None:
        super().__init__(redact(cause))
        self.billed = billed


class Fatal(Failed):
    """Every other request would fail too."""


class TimedOut(Failed):
    """No reply came within the model's timeout."""


def quoted(text: str) -> str:
    """Someone else's words, fit for a message. Secrets go first, since a shortened key would not be found."""
    words = " ".join(redact(text[:100_000]).split())
    return repr(words if len(words) <= 300 else f"{words[:300]}...")


def as_count(value: object) -> int | None:
    """A server's token count, if it is one."""
    return value if type(value) is int and 0 <= value < 10**10 else None


def usage_in(counts: Mapping[str, Any]) -> TokenUsage:
    """Read token counts in the form of OpenAI's chat or Responses API, of Anthropic's, or of a provider's `usage()`."""
    details = counts.get("prompt_tokens_details") or counts.get("input_tokens_details")
    named = {**counts, **details} if isinstance(details, Mapping) else counts

    def first(*names: str) -> int | None:
        return next((count for name in names if (count := as_count(named.get(name))) is not None), None)

    def most(*names: str) -> int:
        return max(first(name) or 0 for name in names)

    read = first("prompt_tokens")
    if not read and (rest := first("input_tokens")) is not None:
        # Anthropic's `input_tokens` are only those that its cache had no part in.
        read = rest + most("cache_read_input_tokens") + most("cache_creation_input_tokens")
    return TokenUsage(
        read,
        first("completion_tokens", "output_tokens"),
        cached_tokens=most("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens"),
        cache_write_tokens=most("cache_write_tokens", "cache_creation_input_tokens"),
    )


class Meter:
    """Makes one model's requests within a run's limits, and charges them to the current account."""

    def __init__(self, spec: Spec, runtime: Runtime) -> None:
        self.spec, self.runtime = spec, runtime
        self.terms = terms_of(spec, runtime.terms)
        # Where the user sets the terms.
        self.table = f'[tool.memorybench.models."{spec.name}"]'
        self.watch = Watch(spec.name, self.terms.timeout, runtime.progress)
        self.has_replied = False
        # Whether a request may be billed as a write to the server's prompt cache.
        self.writes_cache = spec.kind == "claude" or self.terms.cache_write_price is not None

    @property
    def via_gateway(self) -> bool:
        return self.runtime.via_gateway and self.spec.endpoint is not None and GATEWAY_URL in os.environ

    @property
    def caches(self) -> bool:
        return self.runtime.cache and not (self.runtime.via_gateway and self.spec.endpoint)

    @property
    def endpoint(self) -> Endpoint:
        """Where a served model's requests go."""
        if self.via_gateway:
            return Endpoint(f"{os.environ[GATEWAY_URL]}/v1", os.environ[GATEWAY_TOKEN], GATEWAY_TOKEN)
        assert self.spec.endpoint is not None
        return self.spec.endpoint

    @property
    def timeout(self) -> float:
        """For one request. The gateway's reply may take all of its retries."""
        return _GATEWAY_TIMEOUT if self.via_gateway else self.terms.timeout

    def require_key(self) -> None:
        """A replay needs none, and the gateway says so where a call does."""
        spec = self.spec
        if spec.kind == "openai" and spec.endpoint and not spec.endpoint.key and not self.runtime.via_gateway:
            raise UsageError(f"openai:{spec.model} needs a key. Set {spec.endpoint.key_variable}.")

    def cost_of(self, usage: TokenUsage) -> float | None:
        return 0.0 if self.spec.kind == "local" else usage.cost_at(self.terms)

    def require_price(self, *, writes: bool) -> None:
        if self.runtime.cost_limited and self.cost_of(TokenUsage(1, int(writes))) is None:
            names = "input-price and output-price" if writes else "input-price"
            raise UsageError(
                f"--mb-max-cost needs the price of {self.spec.name}. Set {names}, in dollars for a million tokens, "
                f"under {self.table} in pyproject.toml."
            )

    def charge_cached(self, served: str | None = None) -> None:
        self.runtime.ledger.settle(
            None, Spend(*account(), self.spec.name, cached=1, served=(served,) if served else ())
        )

    def charge_estimate(self, *requests: TokenUsage) -> NoReturn:
        for usage in requests:
            self._settle(None, usage)
        raise Estimated(self.spec.name)

    def call(self, most: TokenUsage, request: Callable[[], tuple[T, TokenUsage]]) -> T:
        """Make a request that uses at most `most`, and repeat it while it raises `TransientError`."""
        if self.via_gateway:
            try:
                return request()[0]
            except (Failed, TransientError) as failure:
                raise ModelError(f"{self.spec.name}: {failure}") from None
        self.require_price(writes=most.output_tokens != 0)
        faults: list[TransientError] = []
        try:
            return retry(lambda: self._with_ticket(most, request, faults), self._report_wait)
        except Failed as failure:
            cause, asked = f"{self.spec.name}: {failure}", None
            if faults and failure is faults[-1].error:
                asked = faults[-1].asked
                cause += f" (gave up at try {len(faults)}{f'; the server asks to wait {asked:.0f} s' if asked else ''})"
            if isinstance(failure, TimedOut):
                cause += f". If it is only slow, raise timeout under {self.table}, or lower --mb-concurrency."
            never_replies = isinstance(failure, TimedOut) and not self.has_replied
            if isinstance(failure, Fatal) or never_replies or (asked or 0) > SERVER_FAULT.longest_wait:
                self.stop(cause)
            failure.args = (cause,)
            raise failure from None

    def _report_wait(self, cause: str) -> None:
        self.watch.report(f"{cause}; trying again")

    def _with_ticket(
        self, most: TokenUsage, request: Callable[[], tuple[T, TokenUsage]], faults: list[TransientError]
    ) -> T:
        usage = None
        written = replace(most, cache_write_tokens=most.input_tokens or 0) if self.writes_cache else most
        ticket = self.runtime.ledger.acquire(max(self.cost_of(most) or 0.0, self.cost_of(written) or 0.0))
        try:
            with self.watch.request():
                result, usage = request()
            self.has_replied = True
            return result
        except TransientError as fault:
            faults.append(fault)
            usage = fault.error.billed if isinstance(fault.error, Failed) else None
            raise
        except Failed as failure:
            usage = failure.billed
            if isinstance(failure, Fatal):
                # Before the ticket goes back, or a waiting call would start with it.
                self.stop(f"{self.spec.name}: {failure}")
            raise
        finally:
            self._settle(ticket, usage)

    def _settle(self, ticket: int | None, usage: TokenUsage | None) -> None:
        spend = None
        if usage is not None:
            self.writes_cache |= usage.cache_write_tokens > 0
            amounts = usage.input_tokens, usage.output_tokens, self.cost_of(usage)
            spend = Spend(*account(), self.spec.name, 1, 0, *amounts, (usage.served,) if usage.served else ())
        self.runtime.ledger.settle(ticket, spend)

    def stop(self, cause: str) -> NoReturn:
        """Let no further call of the run start."""
        self.runtime.ledger.stop(cause)
        raise RunStopped(cause) from None
