"""Links to the manual, from its own pages and from the source, lead somewhere."""

import itertools
import os
import re
from pathlib import Path

from doc_pages import MANUAL, OTHERS, inline, tokens

from support import ROOT

GENERATED = {"node_modules", "bin", "dist", "__pycache__", "testdata"}


def anchors(name: str) -> set[str]:
    """Return the ids that GitHub gives a page's headings."""
    pairs = itertools.pairwise(tokens(name))
    titles = (title.content for start, title in pairs if start.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(name: str) -> list[str]:
    targets = (token.attrGet("href") or token.attrGet("src") for token in inline(name))
    return [target for target in targets if target and "://" not in target]


def leads_somewhere(start: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchor in anchors(str(target)))


def test_links_in_the_pages():
    pages = [*MANUAL, *OTHERS, "shim/PROTOCOL.md"]
    every = [(name, link) for name in pages for link in links(name)]
    assert [(name, link) for name, link in every if not leads_somewhere(ROOT / name, link)] == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - set(links("README.md")) == {"README.md"}


def test_pages_that_the_source_names():
    named = set()
    for folder, folders, files in os.walk(ROOT):
        folders[:] = [name for name in folders if name[0] != "." and name not in GENERATED]
        for file in (Path(folder, name) for name in files if Path(folder, name).is_file()):
            found = re.findall(rb"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", file.read_bytes())
            named |= {(file, link.decode()) for link in found}
    assert named
    assert [pair for pair in named if not leads_somewhere(ROOT / "README.md", pair[1])] == []
