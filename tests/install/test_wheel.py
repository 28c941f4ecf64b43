"""Installing with pip, up to the tour running in a new environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import nbformat
import pytest

from support import EXAMPLES, ROOT, VENV_BIN, program

pytestmark = pytest.mark.xdist_group("wheel")

PINS = ROOT / "scripts/requirements.txt"
# Nothing of the checkout, no Go, no KERN_BIN, and the new environment is not on PATH.
BARE = {"PATH": "/usr/bin:/bin", "KERN_BIN": None}


def host(*argv, status=0, env=None, **options):
    """Run with the developer's own environment, which has Go, its caches and the package index."""
    env = {**os.environ, **(env or {})}
    done = subprocess.run(argv, capture_output=True, text=True, env=env, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def new_environment(user):
    prefix = user.base / "my env"
    user.run(user.python, "-m", "venv", "--without-pip", prefix)
    install = [VENV_BIN / "uv", "pip", "install", "--link-mode=copy", "-c", PINS]
    host(*install, "--python", prefix / "bin/python", "pip", "nbconvert", "matplotlib")
    return user.own(prefix)


def execute(user, prefix, notebook):
    """Run a notebook with the environment's nbconvert, and return its cells' outputs."""
    nbconvert = [prefix / "bin/jupyter", "nbconvert", "--to=notebook", "--execute", "--stdout"]
    done = user.run(*nbconvert, "--ExecutePreprocessor.kernel_name=kern-python", notebook, env=BARE)
    cells = nbformat.reads(done.stdout, 4).cells
    return [output for cell in cells for output in cell.get("outputs", [])]


def check_tour(user, prefix, engine):
    tour = nbformat.read(EXAMPLES / "tour.ipynb", 4)
    for cell in tour.cells:
        if cell.cell_type == "code":
            cell.outputs = []
    where = "import os, sys, nbconvert; print(sys.prefix, os.getcwd())"
    tour.cells += [nbformat.v4.new_code_cell(code) for code in (where, "%kern status")]
    nbformat.write(tour, user.work / "tour.ipynb")
    *outputs, place, status = execute(user, prefix, "tour.ipynb")
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert "text/html" in kinds and kinds & {"image/png", "image/svg+xml"}
    assert place.text == f"{prefix} {user.work}\n"
    assert re.search(rf"engine +{engine}\b", str(status))


def check_library(user, prefix):
    readme = (ROOT / "README.md").read_text()
    [example] = re.findall(r"```python\n(import kern_kernel\n.*?)```", readme, re.S)
    assert len(example.splitlines()) == 5
    user.run(prefix / "bin/python", "-c", example, env=BARE)
    assert (user.work / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert list(prefix.glob("lib/*/site-packages/kern_kernel/py.typed"))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository that holds the checkout as it is now, uncommitted changes included."""
    git = program("git")
    copy = tmp_path_factory.mktemp("source") / "kern-kernel"
    generated = shutil.ignore_patterns(".git", ".tools", ".*_cache", "node_modules", "bin", "dist")
    shutil.copytree(ROOT, copy, ignore=generated, symlinks=True)
    host(git, "init", "-q", cwd=copy)
    host(git, "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=0"]
    host(git, *identity, "commit", "-qm", "Copy the checkout", cwd=copy)
    return copy


@pytest.mark.slow
def test_wheel_installs_without_go_and_runs_the_tour(source, ordinary_user):
    user = ordinary_user
    host(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", user.work, ".", cwd=source)
    [wheel] = user.work.glob("*.whl")
    prefix = new_environment(user)
    pip = [prefix / "bin/python", "-m", "pip"]
    user.run(*pip, "install", "--no-index", wheel, env={"PATH": str(user.tmp)})

    version = wheel.name.split("-")[1]
    assert version in user.run(prefix / "bin/kern-kernel", "version").stdout
    [licences] = prefix.glob("lib/*/site-packages/kern_kernel-*.dist-info/licenses")
    assert (licences / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    notices = (licences / "THIRD-PARTY-NOTICES.txt").read_text()
    built_from = host("go", "version", "-m", prefix / "bin/kern-kernel").stdout
    modules = re.findall(r"\tdep\t(\S+)", built_from)
    assert modules and all(f"===== {module} " in notices for module in modules)
    assert "The Go Authors" in notices
    assert "===== acorn: LICENSE" in notices
    for library in ["katex", "plotly.js-dist-min", "vega", "vega-lite", "vega-embed"]:
        assert f": LICENSE.{library} =====" in notices
    listed = user.run(prefix / "bin/jupyter", "kernelspec", "list", "--json", env=BARE).stdout
    specs = json.loads(listed)["kernelspecs"]
    assert sorted(specs) == ["kern-bash", "kern-node", "kern-python", "kern-python-untrusted"]
    assert "--untrusted" in specs["kern-python-untrusted"]["spec"]["argv"]
    check_tour(user, prefix, "builtin")
    check_library(user, prefix)

    assert "pip uninstall" in user.run(prefix / "bin/kern-kernel", "uninstall", env=BARE).stdout
    assert (prefix / "share/jupyter/kernels/kern-python/logo-64x64.png").exists()
    user.run(*pip, "uninstall", "-y", "kern-kernel")
    assert not list(prefix.glob("share/jupyter/kernels/*/*"))


@pytest.mark.full
def test_git_url_with_the_kern_extra_runs_the_tour_in_kern(source, ordinary_user):
    prefix = new_environment(ordinary_user)
    pip = [prefix / "bin/python", "-m", "pip"]
    host(*pip, "install", "-c", PINS, f"kern-kernel[kern] @ git+file://localhost{source}")
    check_tour(ordinary_user, ordinary_user.own(prefix), "kern")
    check_library(ordinary_user, prefix)


def test_the_kern_extra_starts_at_the_version_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [extra] = project["optional-dependencies"]["kern"]
    assert extra.replace(">=", "==") in PINS.read_text().splitlines()


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("sys.platform = 'darwin'", "WSL2"),
        ("os.environ['GOARCH'] = 'mips'", "x86_64 and aarch64"),
        ("os.environ['PATH'] = '/nowhere'", "needs Go"),
    ],
)
def test_pip_says_what_is_missing(tmp_path, setup, message):
    build = f"import os, sys, hatchling.builders.wheel as w; {setup}; "
    build += f"list(w.WheelBuilder('.').build(directory={str(tmp_path)!r}))"
    assert message in host(sys.executable, "-c", build, cwd=ROOT, status=1).stderr


@pytest.mark.parametrize("system", ["darwin", "windows"])
@pytest.mark.slow
def test_go_points_other_systems_to_linux(system):
    build = ["go", "build", "-o", os.devnull, "./cmd/kern-kernel"]
    errors = host(*build, env={"GOOS": system}, cwd=ROOT, status=1).stderr
    assert "WSL2" in errors and "undefined" not in errors
