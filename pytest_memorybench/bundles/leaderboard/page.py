"""The leaderboard as one HTML page, with no script and nothing to fetch."""

import html
import sys
from collections.abc import Iterable, Sequence

from pytest_memorybench.reports.layout import Block, Heading, Table, as_text
from pytest_memorybench.support.text import one_line

TITLE = "Memory benchmark leaderboard"
_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{TITLE}</title>
<style>
:root {{ color-scheme: light dark; --line: #8884; --stripe: #8881; }}
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 84rem; margin: 2rem auto; padding: 0 1rem; }}
h1 {{ font-size: 1.7rem; }}
h2 {{ font-size: 1.2rem; margin: 2.5rem 0 0.25rem; }}
h2, p {{ overflow-wrap: anywhere; }}
p {{ max-width: 52rem; margin: 0.5rem 0; opacity: 0.8; }}
div {{ overflow-x: auto; margin: 0.75rem 0; border: 1px solid var(--line); border-radius: 8px; }}
table {{ border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 0.5rem; text-align: left; }}
th {{ font-size: 0.8rem; vertical-align: bottom; border-bottom: 1px solid var(--line); }}
tbody tr:nth-child(even) {{ background: var(--stripe); }}
.r {{ text-align: right; }}
.short {{ white-space: nowrap; }}
.long {{ min-width: 8rem; overflow-wrap: anywhere; }}
</style>
<main>
<h1>{TITLE}</h1>
"""
_WRAPS_FROM = 18


def as_html(blocks: Iterable[Block]) -> str:
    return _HEAD + "\n".join(map(_element, blocks)) + "\n</main>\n</html>\n"


def _element(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h2>{_text(block.text)}</h2>"
    if isinstance(block, Table):
        head, body = _row("th", block.headers, block.align), (_row("td", row, block.align) for row in block.rows)
        # A table that scrolls must be reachable by keyboard.
        return f'<div tabindex="0"><table><thead>{head}</thead><tbody>{"".join(body)}</tbody></table></div>'
    return f"<p>{_text(as_text(block, sys.maxsize))}</p>"


def _row(tag: str, cells: Sequence[str], align: str) -> str:
    kinds = (
        "long" if tag == "td" and len(cell) >= _WRAPS_FROM else f"{side} short" if tag == "td" else side
        for cell, side in zip(cells, align, strict=True)
    )
    marked = (f'<{tag} class="{kind}">{_text(cell)}</{tag}>' for cell, kind in zip(cells, kinds, strict=True))
    return f"<tr>{''.join(marked)}</tr>\n"


def _text(text: str) -> str:
    return html.escape(one_line(text))
