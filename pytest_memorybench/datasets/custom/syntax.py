"""Telling a file's syntax from its content. Its name matters only where JSON and YAML look alike."""

import re
from pathlib import Path

from pytest_memorybench.datasets.custom.findings import Findings
from pytest_memorybench.datasets.custom.from_csv import find_header, parse_csv
from pytest_memorybench.datasets.custom.from_json import parse_json
from pytest_memorybench.datasets.custom.from_yaml import parse_yaml
from pytest_memorybench.datasets.custom.records import Record, records_in

_JSON_START = re.compile(r'\s*(?:\{\s*["}/]|\[\s*[\[{\]/]|//|/\*)')
_TOP_KEYS = "conversations|histories|sessions|turns|messages|questions|qa"
_YAML_FIELD = re.compile(rf"""^[ \t]*(?:-[ \t]+\{{?["']?\w+|["']?(?:{_TOP_KEYS}))["']? *:""", re.I | re.M)


def parse(text: str, path: Path, findings: Findings) -> tuple[str, list[Record]]:
    """The syntax's name, and the top-level objects or the rows."""
    header = find_header(text)
    above = text if header is None else "\n".join(text.split("\n", header.line + 1)[: header.line + 1])
    bracketed = text.lstrip().startswith(("{", "["))
    yaml_name = bool({".yaml", ".yml"} & {suffix.lower() for suffix in path.suffixes})
    if bracketed and yaml_name:
        syntax, values = "YAML", parse_yaml(text, findings)
    elif _JSON_START.match(text) or (bracketed and header is None):
        values = parse_json(text, findings)
        syntax = "JSON" if len(values) == 1 else "JSON Lines"
    elif _YAML_FIELD.search(above) or (yaml_name and header is None):
        syntax, values = "YAML", parse_yaml(text, findings)
    elif header is not None:
        syntax, values = "CSV", [parse_csv(text, header, findings)]
    else:
        raise findings.fatal(
            "",
            "this is not JSON, YAML with `conversations:`, or a table with a header such as "
            "conversation,session,date,speaker,text,question,answer,evidence.",
        )
    return syntax, [record for value in values for record in records_in(value, "", findings)]
