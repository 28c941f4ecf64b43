"""The manual's pages, and their code blocks. tests/README.md describes the marks on a block."""

import functools
import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from support import ROOT

MANUAL = ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
OTHERS = ["CONTRIBUTING.md", "SECURITY.md", "clients/node/README.md", "tests/README.md"]

MARK = re.compile(r'<!-- (?P<name>[a-z ]+?)(?: "(?P<lines>[^"]+)")?(?:: (?P<value>.+))? -->')
BARE_MARKS = {"output", "cell", "fails", "mcp"}
MARKS_WITH_VALUE = {"cell", "answer", "file", "python", "not run", "run by"}


@dataclass
class Block:
    page: str
    line: int
    language: str
    code: str
    marks: dict[str, str]
    left_out: tuple[str, ...]  # the beginnings of the lines that are not run

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"

    def runnable(self) -> str:
        lines = self.code.splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith(self.left_out))


def parse(text: str) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(text)


@functools.cache
def tokens(page: str) -> list[Token]:
    return parse((ROOT / page).read_text())


def inline(page: str) -> list[Token]:
    return [child for token in tokens(page) for child in token.children or []]


def blocks(page: str, parsed: list[Token]) -> list[Block]:
    found, comments = [], []
    for token in parsed:
        if token.type == "html_block":
            comments += token.content.splitlines()
            continue
        if token.type in ("fence", "code_block"):
            found.append(_block(page, token, comments))
        comments = []
    return found


def _block(page: str, token: Token, comments: list[str]) -> Block:
    block = Block(page, token.map[0] + 1, token.info.strip(), token.content, {}, ())
    assert block.language, f"{block}: fence this block, and name its language"
    for comment in comments:
        mark = MARK.fullmatch(comment.strip())
        known = mark and mark["name"] in (MARKS_WITH_VALUE if mark["value"] else BARE_MARKS)
        assert known, f"{block}: {comment} is not a mark, or lacks its value"
        if mark["lines"]:
            block.left_out += (mark["lines"],)
        else:
            block.marks[mark["name"]] = mark["value"] or ""
    return block
