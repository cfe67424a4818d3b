"""Write the reference pages that come from the code: flags, commands, the Python API and the list of them.

They are committed, so that they can be read in the repository too. `make docs` runs this.
"""

import argparse
import dataclasses
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path
from textwrap import fill

import pytest_memorybench.conformance
import pytest_memorybench.datasets
import pytest_memorybench.plugin.studies
from pytest_memorybench.cli.main import COMMANDS
from pytest_memorybench.config.options import OPTIONS

DOCS = Path(__file__).parents[1]
MODULES = (
    pytest_memorybench,
    pytest_memorybench.datasets,
    pytest_memorybench.conformance,
    pytest_memorybench.plugin.studies,
)
NOTICE = "<!-- Written by docs/tools/generate.py. Change the code, and run `make docs`. -->"

ABOUT_FLAGS = """\
One option has four spellings: `--mb-max-cost` in pytest, `--max-cost` in a `memorybench` [command](commands.md),
`max-cost` under `[tool.memorybench]` in `pyproject.toml`, and `max_cost=` in [Python](api.md). A flag overrides a
setting. Paths in the file are relative to it. A short flag gives way where a conftest or plugin has taken its name.

```toml
[tool.memorybench]
provider = ["mine", "bm25"]
noise-threshold = { default = 0.004, accuracy = 0.02 }
fail-on = ["no-baseline"]
```"""

ABOUT_COMMANDS = """\
`memorybench` is also `python -m pytest_memorybench`. It reads the same settings as pytest. Exit codes are pytest's:
1 for a failure, 2 for Ctrl-C, and 4 for a wrong flag, name or file."""


def pages() -> dict[str, str]:
    parts = {"flags.md": flags(), "commands.md": commands(), "api.md": api()}
    whole = {f"reference/{name}": "\n\n".join([*filter(None, part), NOTICE]) + "\n" for name, part in parts.items()}
    before, _, after = (DOCS / "reference.md").read_text(encoding="utf-8").split(NOTICE)
    return {**whole, "reference.md": f"{before}{NOTICE}\n\n{public_names()}\n\n{NOTICE}{after}"}


def public_names():
    """The list that stands between the two notices in reference.md."""
    short = [f"--{name}" for name, option in OPTIONS.items() if option.short]
    groups = {
        "[Flags and settings](reference/flags.md)": [*(f"--mb-{name}" for name in OPTIONS), *short],
        "[Commands](reference/commands.md)": COMMANDS,
        **{f"[From {code(module.__name__)}](reference/api.md)": module.__all__ for module in MODULES},
    }
    return "\n".join(f"- {title}:" + ",".join(f"\n  {code(name)}" for name in names) for title, names in groups.items())


def flags():
    yield from ("# Flags and settings", ABOUT_FLAGS)
    rows = []
    for name, option in OPTIONS.items():
        spellings = [f"--mb-{name}", f"--{name}"] if option.short else [f"--mb-{name}"]
        first = f"{spellings[0]} {option.takes or ''}".strip()
        meaning = option.argument()["help"] % {}
        meaning += " Repeatable." * option.repeatable + " Not a setting." * option.flag_only
        rows.append((", ".join(map(code, [first, *spellings[1:]])), prose(meaning)))
    yield table(("flag", "meaning"), rows)


def commands():
    yield from ("# Commands", ABOUT_COMMANDS)
    shared = {option.destination for option in OPTIONS.values()}
    for name, summary in COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"pytest_memorybench.cli.{name.replace('-', '_')}").configure(parser)
        actions = [action for action in parser._actions if action.help != argparse.SUPPRESS]
        yield f"## {code(name)}"
        yield f"{prose(summary[0].upper() + summary[1:])}."
        if own := [action for action in actions if action.dest not in shared]:
            yield "\n".join(map(argument_item, own))
        if common := [code(action.option_strings[0]) for action in actions if action.dest in shared]:
            yield f"[Flags](flags.md): {', '.join(common)}."


def argument_item(action):
    value = action.metavar or ("{" + ",".join(action.choices) + "}" if action.choices else action.dest.upper())
    shown = {0: "", "?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}.get(action.nargs, value)
    required = " (required)" if action.required and action.option_strings else ""
    usage = f"{', '.join(action.option_strings)} {shown}".strip()
    return f"- `{usage}`{required}" + (f": {prose(action.help % vars(action))}" if action.help else "")


def api():
    yield "# Python API"
    yield "The names under a module's heading are imported from that module."
    for module in MODULES:
        yield f"## {code(module.__name__)}"
        exported = {name: getattr(module, name) for name in module.__all__}
        for name, value in {**exported, **returned_types(exported.values())}.items():
            yield f"### {code(name)}"
            yield "Returned by the functions above, and not imported." * (name not in exported)
            yield from described(name, value, constructed=name in exported)


def returned_types(values):
    """The package's classes that these functions return, since their members are public too."""
    found = {}
    for function in filter(inspect.isfunction, values):
        returned = function.__annotations__.get("return")
        kind = function.__globals__.get(returned) if isinstance(returned, str) else returned
        if inspect.isclass(kind) and kind.__module__.startswith("pytest_memorybench"):
            found[kind.__name__] = kind
    return found


def described(name, value, constructed):
    if constructed and (inspect.isfunction(value) or dataclasses.is_dataclass(value)):
        yield f"```python\n{signature(name, value, wrap=True)}\n```"
    yield docstring(value) if callable(value) else f"A dict with the keys {', '.join(map(code, value))}."
    if inspect.isclass(value) and (rows := list(members(value, with_fields=not constructed))):
        yield table(("member", "meaning"), rows)


def members(kind, with_fields):
    if with_fields or not dataclasses.is_dataclass(kind):
        yield from ((code(name), "") for name in inspect.get_annotations(kind) if not name.startswith("_"))
    for name, member in vars(kind).items():
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, (property, cached_property))):
            yield code(signature(name, member) if callable(member) else name), docstring(member)


def signature(name, value, wrap=False):
    """Without annotations, whose spelling differs between Python versions."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    text = re.sub(r"=<[^>]*>+", "=...", str(inspect.Signature(parameters)))
    return name + (
        text if len(text) < 90 or not wrap else "(\n    " + fill(text[1:-1], 90, subsequent_indent="    ") + "\n)"
    )


def docstring(value):
    # A dataclass without a docstring is given its signature as one.
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if inspect.isclass(value) and text.startswith(f"{value.__name__}(") else text


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in line)} |" for line in lines)


def code(text):
    # GitHub and MkDocs disagree on how a bar is escaped in a table's code span.
    return " or ".join(f"`{part.strip()}`" for part in text.split("|"))


def prose(text):
    return text.replace("<", "&lt;").replace("|", "&#124;")


if __name__ == "__main__":
    for page, content in pages().items():
        (DOCS / page).write_text(content, encoding="utf-8", newline="\n")
