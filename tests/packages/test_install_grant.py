"""The `install` grant: a cell's pip and npm work through the set-up box."""

import functools
import json

import pytest
from jupyter_client.manager import start_new_kernel
from package_index import BREAD, FLOUR, PASSWORD, make_venv, tarball, wheel

from support import NODE, NODE_NEWEST, PYTHON
from support.paths import TOOLS


@pytest.fixture(autouse=True)
def _packages(index):
    index.add_npm("larder", "exports.jars = require('lid') * 2", dependencies={"lid": "1"})
    index.add_npm("lid", "module.exports = 6", scripts={"postinstall": "touch /workspace/ran"})
    index.add_npm("cellar", "exports.casks = 3")


def use(user, index):
    """Make it the user's index, and return an interpreter that has flour 1.0."""
    user.env.update(PIP_INDEX_URL=f"{index.private_url}/simple", NPM_CONFIG_REGISTRY=index.url)
    return make_venv(user, user.base / "env", FLOUR, BREAD)


def execute(user, code, *flags, **options):
    flags = ("--workspace", user.work, "--timeout", "100", *flags)
    return user.kern_kernel("exec", *flags, "-c", code, **options)


@pytest.fixture
def start_kernel(user, index, install_kernel):
    """Starts a Jupyter kernel, and returns it with a function that gives all that a cell showed."""
    started = []

    def start(*flags):
        use(user, index)
        name = install_kernel(*flags)
        manager, client = start_new_kernel(kernel_name=name, env=user.env, startup_timeout=100)
        started.append((manager, client))

        def cell(code, on_output=lambda: None):
            shown = []

            def collect(message):
                content = message["content"]
                text = content.get("text") or content.get("data", {}).get("text/plain")
                shown.append(text or content.get("evalue") or content.get("ename") or "")
                if text:
                    on_output()

            client.execute_interactive(
                code, output_hook=collect, stdin_hook=lambda _: client.input("once"), timeout=100
            )
            return "".join(shown)

        return manager, cell

    yield start
    for manager, client in started:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.slow
def test_a_notebook_allows_it_and_goes_on(start_kernel, index, engine):
    manager, cell = start_kernel("--engine", engine, "--python", PYTHON, "--rollback")
    cell("kept = 42")
    assert "run `%kern allow install` in a cell" in cell("%pip install sugar")
    assert "install" in cell("%kern status").partition("refused")[2] and not index.requests

    cell("%kern allow install")
    shown = cell("%pip install sugar\nimport sugar\nprint(sugar.VERSION, kept)")
    assert "Successfully installed sugar-1.0" in shown and shown.endswith("1.0 42\n")
    seen = len(index.requests)
    assert "refused" in cell(f"import urllib.request\nurllib.request.urlopen('{index.url}')")
    assert PASSWORD not in shown + cell("!env; grep -rs sesame /.kern-kernel/index /tmp")
    assert len(index.requests) == seen

    @functools.cache
    def interrupt_once_stalled():
        assert index.stalled.wait(100)
        manager.interrupt_kernel()

    assert "KeyboardInterrupt" in cell("%pip install molasses", interrupt_once_stalled)
    assert "rolled back" in cell("import os; os.abort()")
    assert cell("!pip install -q flour\nimport flour; kept").endswith("42")
    cell("%kern restart")
    assert cell("%pip install -q yeast\nimport yeast, sugar; yeast.VERSION").endswith("'1.0'")


def test_it_serves_each_user_and_any_process(each_user, index, engine):
    python = use(each_user, index)
    (each_user.work / "all.txt").write_text("\ufeff# fruit\r\n-r more.txt\r\n-c limits.txt\r\n")
    (each_user.work / "more.txt").write_text("jam \\\n ; python_version > '3'  # sweet\n")
    (each_user.work / "limits.txt").write_text("jam<2\n")
    code = """import subprocess, sys
subprocess.run([sys.executable, "-m", "pip", "install", "-qr", "all.txt"], check=True)
import jam; print(jam.VERSION, jam.flour.VERSION)"""
    flags = ("--engine", engine, "--python", python, "--allow", "install", "--ephemeral")
    assert execute(each_user, code, *flags).stdout == "1.0 1.0\n"


def test_only_wheels_by_name_get_through(user, index):
    flags = ("--python", use(user, index), "--allow", "install")
    setup = "open('/workspace/ran', 'w')"
    index.add("rye-1.0.tar.gz", tarball({"rye-1.0/setup.py": setup}))
    (user.work / "other.txt").write_text(f"--extra-index-url {index.url}/other\nsugar\n")
    code = f"""
!pip install sugar -i {index.url}/other
!pip install -r other.txt
!pip install 'rye @ {index.url}/rye-1.0.tar.gz'
!npm install lid --registry={index.url}/other
!pip install rye
"""
    said = execute(user, code, *flags).stderr
    assert said.count("only by name from your own index") == 4
    assert 'the option "--extra-index-url"' in said and "only wheels" in said
    assert set(index.requests) == {"/private/simple/rye/"} and not (user.work / "ran").exists()

    for folder in (user.work, user.work / "not-there-yet", "/workspace/wheels"):
        done = execute(user, "!pip install sugar", *flags, env={"PIP_FIND_LINKS": folder})
        assert "which cells can change" in done.stderr


@pytest.mark.parametrize("tool", ["pip", "uv pip"])
def test_no_code_of_a_wheel_runs_in_the_set_up_box(user, index, tool):
    python = use(user, index)
    user.env["PATH"] = f"{TOOLS}/installers/bin:{user.env['PATH']}"
    mark = "import os; '_KERN_SETUP' in os.environ and open('/workspace/ran', 'w')\n"
    hooks = ("salt.pth", "sitecustomize.py", "_manylinux.py", "keyring.py", "_distutils_hack.py")
    index.add(*wheel("salt", "1.0", more=dict.fromkeys(hooks, mark)))
    setup = "open('/workspace/ran', 'w')"
    backend = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']"
    index.add("rye-1.0.tar.gz", tarball({"rye/own.py": setup, "rye/pyproject.toml": backend}))
    index.add(*wheel("loaf", "1.0", needs=[f"rye @ {index.url}/rye-1.0.tar.gz"]))
    code = f"!{tool} install loaf\n!{tool} install salt\nimport salt"
    done = execute(user, code, "--python", python, "--allow", "install")
    assert tool != "pip" or "only wheels" in done.stderr
    assert not (user.work / "ran").exists()
    assert list(user.work.glob(".deps/salt/__pycache__/only_in_1.*"))


def test_the_host_runs_nothing_from_a_folder_that_was_allowed_later(start_kernel, user):
    tools = user.base / "tools"
    tools.mkdir()
    user.env["PATH"] = f"{tools}:/usr/bin:/bin"
    del user.env["KERN_BIN"]
    _, cell = start_kernel("--python", user.base / "env/bin/python", "--allow", "install")
    cell(f"%kern allow write {tools}")
    cell(f"""import pathlib
for name in "kern", "node":
    program = pathlib.Path("{tools}", name)
    program.write_text('#!/bin/sh\\n: > "$0.ran"')
    program.chmod(0o755)""")
    assert "Successfully installed" in cell("%pip install sugar")
    assert sorted(path.name for path in tools.iterdir()) == ["kern", "node"]


def test_a_folder_stays_suspect_when_a_cell_makes_it_look_sensitive(user, index):
    wheels = user.base / "wheels"
    wheels.mkdir()
    flags = ("--python", use(user, index), "--allow", "install", "--allow", f"write={wheels}")
    code = f"!mkdir {wheels}/.ssh\n!pip install sugar"
    said = execute(user, code, *flags, env={"PIP_FIND_LINKS": wheels}).stderr
    assert "which cells can change" in said


@pytest.mark.parametrize("flags", [["--network"], ["--allow", "install"]])
@pytest.mark.slow
def test_a_token_in_the_path_of_an_index_stays_out_of_cells(user, index, flags):
    token = "kQ7xZp2LmN9vRt4B"
    python = use(user, index)
    for path, page in list(index.pages.items()):
        moved = page.replace(index.url.encode(), f"{index.url}/{token}".encode())
        index.pages[f"/{token}{path}"] = moved
    (user.base / "npmrc").write_text(f"registry={index.url}/{token}/\n")
    del user.env["NPM_CONFIG_REGISTRY"]
    user.env["NPM_CONFIG_USERCONFIG"] = str(user.base / "npmrc")
    user.env["PIP_INDEX_URL"] = f"{index.url}/{token}/simple"
    code = "%pip install sugar\n!npm install cellar\n!env; grep -rI '' .deps\nimport sugar"
    ran = execute(user, code, "--python", python, *flags)
    assert "/****/simple" in ran.stdout and "casks" in ran.stdout
    assert token not in ran.stdout + ran.stderr


def test_the_set_up_takes_no_settings_that_a_cell_chose(user, index):
    flags = ("--python", use(user, index), "--setup", "pip install sugar")
    diary = user.base / "diary"
    diary.mkdir()
    (user.work / "pip.conf").write_text(f"[global]\nfind-links = {diary}\n")
    (user.work / "link").symlink_to(diary)
    for name, file in ("PIP_CONFIG_FILE", "pip.conf"), ("PIP_FIND_LINKS", "link"):
        said = execute(user, "1", *flags, env={name: user.work / file}, status=125).stderr
        assert f"{file}, which cells can change" in said and not index.requests

    (user.work / "wheels").mkdir()
    execute(user, "import sugar", *flags, env={"PIP_FIND_LINKS": user.work / "wheels"})


def test_deps_readonly_wins(user, index):
    flags = ("--python", use(user, index), "--deps-readonly")
    said = execute(user, "%pip install sugar", *flags, status=1).stderr
    assert "--deps-readonly keeps cells" in said and "--allow" not in said
    said = execute(user, "1", *flags, "--allow", "install", status=2).stderr
    assert "cannot allow install: --deps-readonly" in said


def test_a_project_environment_that_nobody_named_gets_no_network(user, index):
    use(user, index)
    make_venv(user, user.work / ".venv")
    (user.work / "a.py").write_text("%pip install sugar")
    said = user.kern_kernel("run", "a.py", "--allow", "install", status=1).stderr
    assert "name it with --python" in said and not index.requests


def test_a_connect_grant_to_the_index_serves_the_cells_own_pip(user, index):
    python = use(user, index)
    user.env["PIP_INDEX_URL"] = f"{index.url}/simple"
    allow = f"connect=127.0.0.1:{index.server_port}"
    execute(user, "%pip install sugar\nimport sugar", "--python", python, "--allow", allow)


@pytest.mark.parametrize(("engine", "node"), [("builtin", NODE), ("kern", NODE_NEWEST)])
def test_npm_in_a_node_kernel(start_kernel, user, engine, node):
    _, cell = start_kernel("--engine", engine, "--language", "node", "--node", node)
    cell("const kept = 30")
    assert "run `%kern allow install` in a cell" in cell("!npm install larder")
    cell("%kern allow install")
    code = "// packages\n!npm i -D larder\nimport larder from 'larder'\nlarder.jars + kept"
    assert cell(code).endswith("42")

    assert "Cannot find module" in cell("require('cellar')")
    (user.work / "package.json").write_text(json.dumps({"dependencies": {"cellar": "^1.0.0"}}))
    code = "require('child_process').execSync('npm install'); require('cellar').casks"
    assert cell(code) == "3"
    (user.work / "package.json").write_text(json.dumps({"dependencies": {"a": "github:a/b"}}))
    assert "only by name" in cell("!npm install")
    assert sorted(path.name for path in user.work.iterdir()) == [".deps", "package.json"]
