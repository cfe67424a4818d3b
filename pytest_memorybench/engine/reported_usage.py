"""What a provider's own `usage()` says that its models took, less what the gateway has counted already."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.calls import TokenUsage, as_count, usage_in
from pytest_memorybench.models.runtime import Account
from pytest_memorybench.support.secrets import redact

# By the names that a model goes by: its calls through the gateway, replayed or paid, and their `TokenUsage.counts`.
Seen = Mapping[frozenset[str], Counter[str]]


class ReportedUsage:
    """One instance's running totals, from which each phase is charged what it added."""

    def __init__(self, settings: Settings) -> None:
        # Whether, by the latest totals, calls were made that the gateway did not see.
        self.bypassed = False
        self._settings, self._prices = settings, settings.models
        self._counts_calls = False
        self._charged: Counter[str] = Counter()

    def added(self, usage: Mapping[str, Any], account: Account, seen: Seen) -> Spend | None:
        """What was spent since the last call, if anything. Raises `ValueError` if `usage` has no known count."""
        calls, tokens = as_count(usage.get("calls")), usage_in(usage)
        if calls is None and tokens.input_tokens is None and tokens.output_tokens is None:
            raise ValueError("usage() gave none of calls, input_tokens and output_tokens, so it was ignored.")
        model = redact(str(usage.get("model") or ""))
        self._counts_calls = calls is not None
        totals = tokens.counts + Counter(calls=calls or 0)
        through = self._among(totals, model, seen)
        direct = totals - through
        if through and calls is not None and not direct["calls"]:
            direct.clear()  # the same calls, whose tokens the provider counts in its own way
        self.bypassed = bool(direct["calls"] if through else direct)
        added = direct - self._charged
        self._charged += added
        if not added:
            return None
        read = None if tokens.input_tokens is None else added["input"]
        written = None if tokens.output_tokens is None else added["output"]
        used = TokenUsage(read, written, cached_tokens=added["cached"], cache_write_tokens=added["cache write"])
        cost = used.cost_at(self._prices[model]) if model in self._prices else None
        return Spend(*account, model or "unknown", added["calls"], 0, read, written, cost)

    def unmeasured(self, spend: Spend) -> str | None:
        """What a limit needs to know of the latest spend and cannot, if anything."""
        if self._settings.max_cost is not None and spend.cost is None:
            return (
                f"--mb-max-cost needs the cost of the calls that the provider reports for the model {spend.model}. Let "
                "usage() give model, input_tokens and output_tokens, and set input-price and output-price, in dollars "
                f'for a million tokens, under [tool.memorybench.models."{spend.model}"] in pyproject.toml.'
            )
        if self._settings.max_calls is not None and not self._counts_calls:
            return "--mb-max-calls needs the number of the provider's model calls. Let usage() give calls."
        return None

    def _among(self, totals: Counter[str], model: str, seen: Seen) -> Counter[str]:
        """The gateway's calls that the totals include. Totals that name another model include none."""
        everything: Counter[str] = sum(seen.values(), Counter())
        # LiteLLM writes "openai/name", and LangChain "openai:name".
        spellings = {model, model.partition("/")[2], model.partition(":")[2]}
        of_model: Counter[str] = sum((counts for names, counts in seen.items() if names & spellings), Counter())
        if of_model or not model:
            # One total may cover an embedder's calls too.
            return of_model if model and 0 < totals["calls"] < everything["calls"] else everything
        # The very same numbers, under a name that has no table of its own, are the same calls under a nickname.
        for counts in (everything, *seen.values()) if model not in self._prices else ():
            if all(totals[name] == counts[name] for name in ("calls", "input", "output")):
                return counts
        return Counter()
