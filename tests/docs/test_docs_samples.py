"""Every code block of the README and the manual runs, or says why it cannot."""

import fnmatch
import re

import pytest
from doc_checks import check_commands, flags
from doc_pages import MANUAL, OTHERS, blocks, inline, parse, tokens
from doc_reader import Reader

from support import program

pytestmark = pytest.mark.slow

COMMANDS = ["allow", "exec", "install", "kernel", "repl", "run", "serve", "trust"]
OTHER_PROGRAMS_FLAGS = {
    "--ExecutePreprocessor",
    "--init",
    "--no-sandbox",
    "--privileged",
    "--values",
    "--security-opt",
}


@pytest.fixture(scope="module")
def programs(binary, router_binary, tmp_path_factory):
    """The folder that has the programs which the manual runs."""
    program("curl"), program("openssl")
    folder = tmp_path_factory.mktemp("programs")
    for built in (binary, router_binary):
        (folder / built.name).symlink_to(built)
    return folder


@pytest.mark.parametrize("name", MANUAL)
def test_a_reader_can_follow_the_page(name, user, programs):
    with Reader(user, programs) as reader:
        reader.follow(blocks(name, tokens(name)))


def test_commands_and_flags_in_the_text_exist(programs):
    known = OTHER_PROGRAMS_FLAGS.union(*(flags(programs / "kern-kernel", c) for c in COMMANDS))
    for name in MANUAL + OTHERS:
        for code in (token.content for token in inline(name) if token.type == "code_inline"):
            if code.startswith(("kern-kernel ", "kern-router ", "make ")):
                check_commands(code, programs)
            elif code.startswith("--"):
                pattern = re.match(r"[\w*-]+", code)[0]
                assert fnmatch.filter(known, pattern), f"{name}: no command has {code}"


def test_pages_that_are_wrong_fail(user, programs):
    wrong = {
        "    true": "fence this block",
        "```toml\na = 1\n```": "needs a mark",
        "<!-- not run -->\n```sh\ntrue\n```": "lacks its value",
        "```sh\nfalse\ntrue\n```": "succeeded=False",
        "<!-- fails -->\n```sh\ntrue\n```": "succeeded=True",
        "```sh\necho 420  # prints 42\n```": "did not print 42",
        "```sh\necho a b\n```\n<!-- output -->\n```text\na\n```": "it printed",
        "```sh\necho --prefix /usr/local\n```": "outside the test",
        "```sh\nfalse && pip list\n```": "outside the test",
        "```python\n'https://example.org'\n```": "outside the test",
        "```sh\nkern-kernel serve\n```": "never ends",
        "```python\n1 / 0\n```": "ZeroDivisionError",
        "<!-- not run: why -->\n```sh\nif true\n```": "syntax error",
        "<!-- not run: why -->\n```sh\nA=1 kern-kernel run x --listen y\n```": "has no .*--listen",
        "<!-- not run: why -->\n```sh\nkern-kernel walk\n```": "unknown command",
        "<!-- not run: why -->\n```sh\ncat deploy/nothing\n```": "has no deploy/nothing",
        '<!-- not run "make": why -->\n```sh\nmake nothing\n```': "make has no",
        "<!-- run by: tests/conftest.py -->\n```sh\ntrue\n```": "does not read it",
    }
    with Reader(user, programs) as reader:
        for text, complaint in wrong.items():
            with pytest.raises(AssertionError, match=complaint):
                reader.follow(blocks("wrong.md", parse(text)))
