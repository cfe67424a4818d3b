"""MkDocs hooks: build the navigation, add the pages at the repository's top, and make search work from disk."""

import json
import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).parents[1]
SECTIONS = {"Start here": "start", "How-to": "how-to", "Reference": "reference", "Results": "results"}
PROJECT_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")

# A page opened from disk may not start a worker from a file, but it may from text.
WORKER_FROM_TEXT = """if (location.protocol === "file:") {
  const source = URL.createObjectURL(new Blob([%s], { type: "text/javascript" }));
  window.Worker = class extends Worker { constructor() { super(source); } };
}
"""


def on_config(config):
    """Order each section as the front page links to it. Pages that it does not link to follow, by name."""
    linked = re.findall(r"\]\(([^)#]+)", (DOCS / "README.md").read_text(encoding="utf-8"))
    sections = {}
    for title, folder in SECTIONS.items():
        pages = sorted(path.relative_to(DOCS).as_posix() for path in (DOCS / folder).rglob("*.md"))
        sections[title] = sorted(pages, key=(linked + pages).index)
    sections["Start here"].insert(0, "README.md")
    sections["Reference"].insert(0, "reference.md")
    sections["Project"] = list(PROJECT_PAGES)
    config.nav = [{title: pages} for title, pages in sections.items()]


def on_files(files, config):
    for name in PROJECT_PAGES:
        text = (DOCS.parent / name).read_text(encoding="utf-8")
        files.append(File.generated(config, name, content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, **_):
    """The project's pages are one folder deeper in the site than in the repository."""
    for name in PROJECT_PAGES:
        markdown = markdown.replace(f"../{name}", name)
    return markdown


def on_post_build(config):
    """Write the search's index and worker as scripts, since a page on disk can fetch nothing else.

    The theme's own `offline` plugin would load a script from another host.
    """
    site = Path(config.site_dir)
    index = (site / "search/search_index.json").read_text(encoding="utf-8")
    (site / "search/search_index.js").write_text(f"var __index = {index};\n", encoding="utf-8")
    (worker,) = site.glob("assets/javascripts/workers/search*.js")
    script = WORKER_FROM_TEXT % json.dumps(worker.read_text(encoding="utf-8"))
    (site / "search/from-disk.js").write_text(script, encoding="utf-8")
