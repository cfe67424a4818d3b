"""What a provider's own `usage()` says that its models took."""

from collections.abc import Mapping
from typing import Any

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.runtime import Account
from pytest_memorybench.support.secrets import redact

_USAGE_NAMES = {
    "calls": ("calls",),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}


class ReportedUsage:
    """One instance's running totals, from which each phase is charged what it added."""

    def __init__(self, prices: Mapping[str, ModelTerms]) -> None:
        self._prices = prices
        self._totals = dict.fromkeys(_USAGE_NAMES, 0)

    def added(self, usage: Mapping[str, Any], account: Account) -> Spend | None:
        """None if nothing was used since the last call. Raises `ValueError` if `usage` holds no count that we know."""
        added: dict[str, int | None] = {}
        for name, spellings in _USAGE_NAMES.items():
            total = next((usage[key] for key in spellings if type(usage.get(key)) is int), None)
            added[name] = None if total is None else total - self._totals[name]
            self._totals[name] = total or 0
        if all(amount is None for amount in added.values()):
            raise ValueError("usage() gave none of calls, input_tokens and output_tokens, so it was ignored.")
        if not any(added.values()):
            return None
        model, read, written = (
            redact(str(usage.get("model") or "unknown")),
            added["input_tokens"],
            added["output_tokens"],
        )
        terms, cost = self._prices.get(model, ModelTerms()), None
        if not (read is None or written is None or terms.input_price is None or terms.output_price is None):
            cost = (read * terms.input_price + written * terms.output_price) / 1e6
        return Spend(*account, model, added["calls"] or 0, 0, read, written, cost)
