"""MkDocs hooks: build the navigation from the folders, and add the two pages that live at the repository's top."""

import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).parents[1]
SECTIONS = {"Start here": "start", "How-to": "how-to", "Reference": "reference", "Results": "results"}
PROJECT_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")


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
