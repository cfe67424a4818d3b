"""Every flag, once: pytest gets it as `--mb-NAME`, `memorybench` as `--NAME`, and pyproject.toml as `NAME`.

Every pytest run imports this file, so it holds nothing but the table.
"""

from typing import Any

# name: (what it takes, or None for a switch; help)
FLAGS: dict[str, tuple[str | None, str]] = {
    "provider": ("NAME", "a built-in or configured name, module:attr or file.py:attr; several by comma (bm25)"),
    "option": ("KEY=VALUE", "an option for the providers, or NAME.KEY=VALUE for one of them"),
    "sweep": ("KEY=A,B", "run the provider once for each value of an option"),
    "k": ("N", "memories to ask for (30)"),
    "timeout": ("SECONDS", "the longest that one call to a provider may take (search 120, add and ready 1800)"),
    "rate-limit": ("N", "the most requests a second to a hosted provider, over all workers"),
    "data": ("FILE", "this file in place of the suite's own"),
    "variant": ("NAME", "a named variant of the dataset"),
    "data-option": ("KEY=VALUE", "an option for the dataset"),
    "sample": ("N", "a seeded sample of N questions, stratified by category"),
    "seed": ("S", "the sample's seed (0)"),
    "shard": ("I/N", "the I-th of N shares of the histories; gated once merged"),
    "only": ("lost", "only the questions that the last run lost"),
    "out": ("DIR", "the run's folder (a new one under .memorybench/runs)"),
    "resume": ("DIR", "finish that run, in its own folder"),
    "keep": (None, "leave a persistent provider's memories in place"),
    "reuse": ("RUN", "search the memories that this run kept, without ingesting"),
    "repeats": ("N", "repeat the run from ingest on, past the cache, and report the spread (1)"),
    "strict": (None, "a missed question fails the run"),
    "snapshot-dir": ("DIR", "where baselines live (snapshots)"),
    "update-snapshots": (None, "write this run's scores as the baseline"),
    "noise-threshold": ("[METRIC=]X", "the largest fall that is always put down to noise (0.004)"),
    "fail-on": ("LIST", "also fail on inconclusive, no-baseline or partial"),
    "baseline-ref": ("REF", "read the baseline and its gate settings from this git ref"),
    "accept-drop": (None, "with a baseline ref: accept a drop that the updated baseline records"),
    "max-slowdown": ("FACTOR", "fail if median latency is over this many times that of a pytest-benchmark save"),
    "answerer": ("SPEC", "the model that answers, or 'provider'; turns on the answer tests"),
    "judge": ("SPEC", "the model that judges answers (rules)"),
    "rubric": ("NAME", "a model judge's rubric: strict or lenient (strict)"),
    "votes": ("N", "a model judge's votes on each answer (1)"),
    "context": ("FORMAT", "how the answerer sees memories: dated, grouped or sources (dated)"),
    "prompts": ("DIR", "a folder of prompt files that replace the built-in ones"),
    "context-judge": ("SPEC", "a model that says whether the retrieved text holds the answer"),
    "similarity": ("on|off", "score answers by embedding similarity too (on where the extra is installed)"),
    "concurrency": ("N", "model calls in flight, over all workers (8)"),
    "no-cache": (None, "neither read nor write cached replies and embeddings"),
    "estimate": (None, "give the run's cost without calling a model"),
    "max-cost": ("DOLLARS", "stop before model calls cost more than this"),
    "max-calls": ("N", "stop after this many model calls"),
}
REPEATABLE = frozenset({"provider", "option", "data-option", "noise-threshold", "fail-on"})
# pytest also gets these without the prefix, unless the project has taken the name.
SHORT = ("provider", "update-snapshots", "noise-threshold")


def destination(name: str) -> str:
    return f"memorybench_{name.replace('-', '_')}"


def argument(name: str) -> dict[str, Any]:
    """The keywords for argparse's `add_argument` or pytest's `addoption`."""
    takes, text = FLAGS[name]
    keywords: dict[str, Any] = {"dest": destination(name), "default": None, "help": text}
    if takes is None:
        return {**keywords, "action": "store_true"}
    return {**keywords, "action": "append" if name in REPEATABLE else "store", "metavar": takes}


def given(namespace: object) -> dict[str, Any]:
    """The flags that were set, by name."""
    values = {name: getattr(namespace, destination(name), None) for name in FLAGS}
    return {name: value for name, value in values.items() if value is not None}
