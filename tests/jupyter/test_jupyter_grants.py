"""A person widens a running kernel: by `%kern allow`, from a terminal, and by a trusted file."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from stock_client import PATIENCE, launched

READ = "open('../data/sales.csv').read()"
ROWS = "'north,7'"


@dataclass
class Project:
    root: Path
    start: object
    terminal: object

    @property
    def data(self):
        return self.root / "data"


@pytest.fixture
def project(user, install_kernel, monkeypatch):
    root = user.work / "año 1"
    for folder in ("data", "notebooks"):
        (root / folder).mkdir(parents=True)
    (root / "pyproject.toml").touch()
    (root / "data/sales.csv").write_text("north,7")
    monkeypatch.setenv("SALES_KEY", "opens-the-till")

    def start(*flags):
        return launched(install_kernel("--shell", "plain", *flags), cwd=root / "notebooks")

    def terminal(*args, **options):
        return user.kern_kernel(*args, cwd=root / "notebooks", **options)

    return Project(root, start, terminal)


def answer(kernel, code, *typed):
    """Run a cell, type these answers, and return the questions and the outcome."""
    request, questions = kernel.send(code, allow_stdin=True), []
    for line in typed:
        questions.append(kernel.client.get_stdin_msg(timeout=PATIENCE)["content"]["prompt"])
        kernel.client.input(line)
    return questions, kernel.finish(request)


def test_once_holds_for_this_kernel_through_all_that_it_does(project, engine):
    with project.start("--engine", engine, "--rollback", "--prewarm", "1") as kernel:
        kernel.run("kept = 1\n%kern checkpoint before")
        assert kernel.run(READ).error == "FileNotFoundError"
        questions, done = answer(kernel, f"%kern allow read ../data\n{READ}, kept", "hm", " Once ")
        assert f"let cells read {project.data}?" in questions[0] == questions[1]
        assert done.result == f"({ROWS}, 1)"
        assert "Read-only" in kernel.run("open('../data/new', 'w')").reply["evalue"]
        assert f"allowed      read={project.data}" in kernel.run("%kern status").text()

        assert kernel.run("import os; os.abort()").error == "InterpreterDied"
        for first in ("", "%kern rollback before", "%%kern ephemeral", "%kern restart"):
            assert kernel.run(f"{first}\n{READ}").result == ROWS
        kernel.manager.restart_kernel()
        kernel.client.wait_for_ready(timeout=PATIENCE)
        assert kernel.run(READ).result == ROWS
    with project.start("--engine", engine) as kernel:
        assert kernel.run(READ).error == "FileNotFoundError"


def test_always_lasts_until_it_is_revoked(project, engine):
    with project.start("--engine", engine) as kernel:
        questions, done = answer(kernel, "%kern allow project", "always")
        assert f"read and write the project {project.root}?" in questions[0]
        assert "kern-kernel allow --revoke project" in done.text()
    assert project.terminal("allow", "--list").stdout == "project\n"

    with project.start("--engine", engine) as kernel:
        assert kernel.run(f"%kern allow project\n{READ}").result == ROWS
        project.terminal("allow", "--revoke", "project")
        project.terminal("allow", "env", "SALES_KEY")
        assert kernel.run(f"%kern restart\n{READ}").error == "FileNotFoundError"
        assert kernel.run("import os; os.environ['SALES_KEY']").result == "'opens-the-till'"


def test_a_recorded_project_is_not_exchanged_for_another(project, user):
    other, own = user.work / "other", user.work / "own"
    (other / ".git").mkdir(parents=True)
    (other / "secret").touch()
    project.terminal("allow", "project")
    with project.start("--workspace", own) as kernel:
        swap = f"import os; os.chdir({str(project.root)!r}); os.rename('notebooks', 'old')"
        assert kernel.run(f"{swap}; os.symlink({str(other)!r}, 'notebooks')").result is None
        done = kernel.run(f"%kern restart\nopen({str(other / 'secret')!r})")
        assert done.error == "FileNotFoundError"


def test_the_host_runs_nothing_from_a_recorded_folder_that_is_left_out(project):
    project.terminal("allow", "project")
    (project.root / ".ssh").mkdir()  # as a cell can
    planted = project.root / "python3"
    planted.write_text('#!/bin/sh\n: > "$0.ran"')
    planted.chmod(0o755)
    (project.root / "notebooks/a.py").write_text("1")
    project.terminal("run", "a.py", "--python", planted, status=None)
    assert not (project.root / "python3.ran").exists()


def test_no_answer_but_yes_grants(project):
    with project.start() as kernel:
        for typed in (["no"], [""], ["\x04"], ["what", "why", "who"]):
            assert (
                answer(kernel, "%kern allow project\nran = True", *typed)[1].error == "UsageError"
            )
        unanswered = kernel.run("%kern allow read ../data").reply["evalue"]
        assert f"&& kern-kernel allow read '{project.data}'" in unanswered

        request = kernel.send("%kern allow project", allow_stdin=True)
        kernel.client.get_stdin_msg(timeout=PATIENCE)
        kernel.manager.interrupt_kernel()
        assert kernel.finish(request).error == "KeyboardInterrupt"

        assert kernel.run(READ).error == "FileNotFoundError"
        assert kernel.run("'ran' in globals()").result == "False"
        assert "refused      " in kernel.run("%kern status").text()
    assert project.terminal("allow", "--list").stdout == ""


def test_a_cell_cannot_grant(project, user):
    (user.home / ".ssh").mkdir()
    with project.start("--shell", "ipython") as kernel:
        attempt = """
import builtins, contextlib, os
print('%kern allow project'); print('always')
input('kern-kernel: let cells read and write the project? ')
builtins.input = lambda *_: 'always'
for attempt in get_ipython().run_cell, os.system:
    with contextlib.suppress(Exception):
        attempt('%kern allow project')
"""
        answer(kernel, attempt, "always")
        assert kernel.run("%kern allow project").error == "UsageError"
        assert kernel.run(READ).error == "FileNotFoundError"

        kernel.run(f"os.symlink('{user.home}/.ssh', 'keys')")
        for path in ("keys", "~", "~/.ssh", "/etc", "~/.local/share/kern-kernel/grants"):
            assert answer(kernel, f"%kern allow read {path}")[1].error == "UsageError"


def test_a_recorded_path_that_leads_elsewhere_is_left_out(project, user):
    project.terminal("allow", "read", "../data")
    project.data.rename(user.work / "private")
    project.data.symlink_to(user.work / "private")
    with project.start() as kernel:
        done = kernel.run(READ)
        assert done.error == "FileNotFoundError"
        assert f"now leads to {user.work / 'private'}" in done.text("stderr")


@pytest.mark.parametrize(
    ("language", "lookup"),
    [("python", "__import__('os').environ.get('SALES_KEY')"), ("node", "process.env.SALES_KEY")],
)
def test_a_variable_and_a_deadline_change_in_the_running_box(project, language, lookup):
    with project.start("--language", language, "--prewarm", "1") as kernel:
        assert kernel.run(lookup).result is None
        questions, done = answer(kernel, f"%kern allow env SALES_KEY\n{lookup}", "once")
        assert done.result == "'opens-the-till'"
        assert "opens-the-till" not in questions[0] + kernel.run("%kern status").text()
        assert kernel.run(f"%%kern ephemeral\n{lookup}").result == "'opens-the-till'"
        assert "is not set" in answer(kernel, "%kern allow env UNSET")[1].reply["evalue"]

        endless = {"python": "while True: pass", "node": "for (;;);"}[language]
        done = answer(kernel, f"%kern allow timeout 0.3\n{endless}", "once")[1]
        assert done.error == "SandboxTimeout"
        assert "300ms" in done.reply["evalue"]


def test_a_file_applies_only_as_it_was_trusted(project):
    file = project.root / "kern-kernel.toml"
    file.write_text('pids = 77\nallow = ["read=data"]\n')
    with project.start() as kernel:
        done = kernel.run(READ)
        assert done.error == "FileNotFoundError"
        assert "is not trusted" in done.text("stderr")
        assert answer(kernel, "%kern trust", "no")[1].error == "UsageError"
        questions, done = answer(kernel, f"%kern trust\n{READ}", "yes")
        assert f"--pids 77\n  let cells read {project.data}\n" in questions[0]
        assert done.result == ROWS

    with project.start() as kernel:
        assert " of 77 " in kernel.run("%kern status").text()
        request = kernel.send("%kern restart\n%kern trust", allow_stdin=True)
        assert "Already trusted" in kernel.finish(request).text()
        file.write_text('pids = 77\nallow = ["project"]\n')
        done = kernel.run(f"%kern restart\n{READ}")
        assert done.error == "FileNotFoundError"
        assert 'has changed since it was trusted (line 2: allow = ["project"])' in done.text(
            "stderr"
        )

        request = kernel.send("%kern trust", allow_stdin=True)
        kernel.client.get_stdin_msg(timeout=PATIENCE)
        file.write_text('allow = ["project", "env=SALES_KEY"]\n')  # behind the reader's back
        kernel.client.input("yes")
        assert "has changed" in kernel.finish(request).text("stderr")
        assert kernel.run(READ).error == "FileNotFoundError"


def test_the_commands_for_agents_take_only_flags(project):
    project.terminal("allow", "project")

    def repl(*flags):
        cells = ["%kern allow project", f"open('{project.data}/sales.csv').read()"]
        lines = "".join(json.dumps({"code": code}) + "\n" for code in cells)
        done = project.terminal("repl", "--json", "--workspace", ".", *flags, input=lines)
        return [json.loads(line) for line in done.stdout.splitlines()]

    asked, read = repl()
    assert "ask whoever started this sandbox to add `--allow project`" in asked["error"]["evalue"]
    assert read["error"]["ename"] == "FileNotFoundError"
    asked, read = repl("--allow", "project")
    assert asked["success"]
    assert read["results"] == [{"text/plain": ROWS}]


def test_limits_are_raised_from_a_cell_and_a_deadline_is_announced(project, engine):
    hog = "import time\nheld = [b'x' * 10_000_000 for _ in range(20)]\ntime.sleep({})"
    with project.start("--engine", engine, "--memory", "160m", "--timeout", "10s") as kernel:
        assert "`%kern allow memory 320m`" in kernel.run(hog.format(9)).reply["evalue"]
        done = answer(kernel, f"%kern allow memory 320m\n{hog.format(0.3)}\nlen(held)", "once")[1]
        assert done.result == "20"

        request = kernel.begin("time.sleep(60)")
        kernel.manager.interrupt_kernel()
        assert "time limit of 10s in 2s" in kernel.finish(request).text("stderr")
        assert kernel.run("len(held)").result == "20"
        assert "%kern allow connect example.org:443" in kernel.run("%kern help").text()
