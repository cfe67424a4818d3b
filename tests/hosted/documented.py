"""The settings that the manual shows, so that the tests run those very settings."""

import re
import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DOCS = Path(__file__).parents[2] / "docs" / "how-to"


def documented_options(name):
    blocks = re.findall(r"```toml\n(.*?)```", (DOCS / "http-and-mcp.md").read_text(encoding="utf-8"), re.DOTALL)
    options = tomllib.loads("\n".join(blocks))["tool"]["memorybench"]["providers"][name]
    del options["use"]
    return options
