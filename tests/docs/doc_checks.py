"""What can be checked of a code block without running it, and of the output of one that ran."""

import ast
import functools
import json
import re
import shlex
import subprocess
import tomllib
from collections.abc import Iterator
from pathlib import Path

import yaml
from doc_pages import Block

from support import NODE_NEWEST, ROOT

FLAG = re.compile(r"(?<![\w-])--?[a-zA-Z][\w-]*")
SOURCE_FOLDERS = ("bench/", "clients/", "cmd/", "deploy/", "examples/", "scripts/", "tests/")

# The tests may run as root, so a block that could change or call anything but its own is never run.
OUTSIDE = re.compile(
    r"""https?://(?!127\.0\.0\.1:8\d{3}\b)\w | (?<![\w/.~])/(usr|etc|opt|var|srv|mnt)\b
    | --sys-prefix | 0\.0\.0\.0""",
    re.X,
)
HOST_TOOLS = {
    "apt-get",
    "docker",
    "helm",
    "kubectl",
    "loginctl",
    "make",
    "npm",
    "pip",
    "sudo",
    "systemctl",
}


@functools.cache
def flags(*command: str | Path) -> set[str]:
    """Return the flags that a command's help lists."""
    done = subprocess.run([*command, "--help"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    listed = re.findall(r"^ +((?:-\w, )?--?[\w-]+)", done.stdout + done.stderr, re.M)
    return set(FLAG.findall(" ".join(listed)))


def commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each simple command, less the variables that it sets."""
    script = re.sub(r"(?m)(^| )# .*", "", script).replace("\\\n", " ")
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words: list[str] = []
    for word in [*lexer, ";"]:
        if not word.strip("();|&\n"):
            if words:
                yield words
            words = []
        elif words or not re.match(r"\w+=", word):
            words.append(word)


def check_commands(script: str, programs: Path) -> None:
    """Our commands and their flags, make's targets and the checkout's files must exist."""
    for program, *words in commands(script):
        if program in ("kern-kernel", "kern-router"):
            own = words[: words.index("--")] if "--" in words else words
            command = [word for word in own[:1] if not word.startswith("-")]
            given = {word.split("=")[0] for word in own if FLAG.match(word)}
            unknown = given - flags(programs / program, *command) - {"--help"}
            assert not unknown, f"{program} {command} has no {unknown}"
        if program == "make":
            targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
            unknown = {word for word in words if "=" not in word} - set(targets)
            assert not unknown, f"make has no {unknown}"
        for word in (program, *words):
            path = word.removeprefix("./")
            if path.startswith(SOURCE_FOLDERS):
                assert list(ROOT.glob(path)), f"the checkout has no {path}"


def check_without_running(block: Block, programs: Path) -> None:
    checkers = {
        "sh": ["bash", "-n"],
        "js": [NODE_NEWEST, "--input-type=module", "--check"],
        "go": ["gofmt", "-e"],
    }
    parsers = {
        "python": ast.parse,
        "json": json.loads,
        "toml": tomllib.loads,
        "yaml": lambda code: list(yaml.safe_load_all(code)),
        "text": str,
    }
    if block.language in checkers:
        check = checkers[block.language]
        done = subprocess.run(check, input=block.code, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    else:
        assert block.language in parsers, f"there is no check for {block.language}"
        parsers[block.language](block.code)
    if block.language == "sh":
        check_commands(block.code, programs)


def check_stays_inside(block: Block) -> None:
    code = block.runnable()
    found = [match[0] for match in OUTSIDE.finditer(code)]
    if block.language == "sh":
        found += {Path(words[0]).name for words in commands(code)} & HOST_TOOLS
    assert not found, f"{found} would reach outside the test, so the block needs a mark"


def check_servers_return(block: Block) -> None:
    lines = block.runnable().replace("\\\n", " ").splitlines()
    for line in filter(re.compile(r"kern-kernel serve|kern-router --").search, lines):
        assert re.search(r" &( +#.*)?$", line), "start a server with &, or the block never ends"


def check_comments(code: str, output: str) -> None:
    """The text of each `prints` comment must be in the output, in order, and as whole words."""
    rest = output
    for text in re.findall(r"(?:#|//) prints (.+)", code):
        found = re.search(rf"(?<!\w){re.escape(text)}(?!(?<=\w)\w)", rest)
        assert found, f"it did not print {text}:\n{output}"
        rest = rest[found.end() :]


def check_output(language: str, shown: str, output: str) -> None:
    """The output must be what the page shows, but for spaces, durations and any `...`."""
    if language == "json":
        timeless = {"duration_ms": 0}
        assert json.loads(output) | timeless == json.loads(shown) | timeless, output
    else:
        pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
        assert re.fullmatch(pattern, " ".join(output.split())), f"it printed:\n{output}"
