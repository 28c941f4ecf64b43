"""Installing into .deps, by --setup or under --network."""

import shutil
import sys

import pytest
from package_index import BREAD, FLOUR, PASSWORD, make_venv, site_of, wheel

from support import PYTHON, PYTHON_NEWEST, PYTHON_OLDEST, VENV_BIN

pytestmark = pytest.mark.slow

VERSIONS = "import bread, flour, jam; print(flour.VERSION, jam.VERSION)"


def box(user, index, python=None, engine="builtin"):
    """Return a function that runs a cell in an environment that has flour 1.0 and bread."""
    user.env["PIP_INDEX_URL"] = f"{index.url}/simple"
    python = python or make_venv(user, user.base / "my venv", FLOUR, BREAD)
    flags = ["--engine", engine, "--python", python, "--workspace", user.work, "--timeout", "100"]

    def cell(code, *more, **options):
        return user.kern_kernel("exec", *flags, *more, "-c", code, **options)

    return cell


def in_deps(user):
    return sorted(path.stem for path in user.work.glob(".deps/*.dist-info"))


def give_uv(user):
    """Put uv in the home folder, as its installer does."""
    folder = user.home / ".local/bin"
    folder.mkdir(parents=True)
    shutil.copy(VENV_BIN / "uv", folder)
    user.own(user.home)
    user.env["PATH"] = f"{folder}:{user.env['PATH']}"


def test_the_setup_adds_only_what_the_environment_lacks(each_user, index, engine):
    cell = box(each_user, index, engine=engine)
    assert cell(f"{VERSIONS}\n!jam", "--setup", "pip install jam").stdout == "1.0 1.0\n1.0\n"
    assert in_deps(each_user) == ["jam-1.0", "sugar-1.0"]


@pytest.mark.parametrize(
    "command",
    [
        "pip3 install --user -U jam",
        "python -I -m pip install jam",
        "sh -c '\"$(command -v python3)\" -umpip install jam'",
        "uv pip install --system jam",
    ],
)
def test_each_spelling_installs_for_the_kernels_python(user, index, command):
    give_uv(user)
    cell = box(user, index, make_venv(user, user.base / "env", FLOUR, BREAD, base=PYTHON_OLDEST))
    code = f"import yeast; {VERSIONS}"
    setup = command.replace("jam", "jam yeast")
    assert cell(f"{code}\n!jam", "--setup", setup).stdout == "1.0 1.0\n1.0\n"
    assert in_deps(user) == ["jam-1.0", "sugar-1.0", "yeast-1.0"]


def test_conda_keeps_its_numpy_and_another_python_gets_its_own_wheels(user, index):
    index.add(*wheel("tart", "1.0", "import numpy, yeast", ["bun", "numpy", "yeast"]))
    cell = box(user, index, PYTHON_NEWEST)
    cell("import tart", "--setup", "pip install tart")
    assert in_deps(user) == ["bun-1.0", "tart-1.0", "yeast-1.0"]
    for shell, code in {"plain": "import bun", "ipython": "import tart"}.items():
        said = cell(code, "--python", PYTHON, "--shell", shell, status=1).stderr
        assert "yeast 1.0 in /workspace/.deps was built for Python 3.15" in said
        assert f"this is Python 3.{sys.version_info[1]}. Delete .deps" in said
    cell("import tart", "--python", PYTHON, "--setup", "pip install tart")


@pytest.mark.parametrize("pip", ["%pip", "!uv pip"])
def test_only_a_named_version_hides_an_installed_one(user, index, pip):
    give_uv(user)
    cell = box(user, index)
    refused = cell(f"{pip} install jam==2.0", "--network").stderr
    assert "keeps its version unless you name it" in refused and in_deps(user) == []

    (user.work / "wanted.txt").write_text("jam==2.0\nFlour >= 2  # for jam\n")
    cell(f"{pip} install -r wanted.txt", "--network")
    assert in_deps(user) == ["flour-2.0", "jam-2.0"]
    said = cell("import bread", status=1).stderr
    assert "flour 2.0 in /workspace/.deps hides the flour 1.0" in said
    assert "`%pip uninstall -y flour`" in said
    for ordinary in ("import flour, butter", "import flour; 1 / 0"):
        assert ".deps" not in cell(ordinary, status=1).stderr

    undo = f"{pip} uninstall {'-y' * (pip == '%pip')} flour\n{pip} install -q jam==1.0"
    assert cell(f"{undo}\n{VERSIONS}", "--network").stdout.endswith("1.0 1.0\n")
    assert in_deps(user) == ["jam-1.0", "sugar-1.0"]
    assert not [*user.work.glob(".deps/flour*"), *user.work.glob(".deps/jam/only_in_2.py")]


def test_ipython_names_what_hides_a_package(user, index):
    index.add(*wheel("numpy", "0.1"))
    cell = box(user, index, PYTHON)
    flags = ["--shell", "ipython", "--setup", "pip install numpy==0.1"]
    said = cell("from numpy import array", *flags, status=1).stderr
    assert "numpy 0.1 in /workspace/.deps hides the numpy " in said


def test_a_cell_with_a_network_has_the_index(each_user, index, engine):
    cell = box(each_user, index, engine=engine)
    code = f"!pip install -q jam\n{VERSIONS}\n%pip freeze"
    lines = cell(code, "--network").stdout.splitlines()
    assert lines == ["1.0 1.0", "bread==1.0", "flour==1.0", "jam==1.0", "sugar==1.0"]


def test_a_cell_with_a_network_can_use_credentials_but_not_see_them(user, index):
    cell = box(user, index)
    user.env["PIP_INDEX_URL"] = f"{index.private_url}/simple"
    (user.home / ".npmrc").write_text(f"registry={index.url}\n//a.example/:_authToken={PASSWORD}")
    seen = cell(
        "%pip install jam\nimport jam\n!env; grep -rs sesame /.kern-kernel/index", "--network"
    ).stdout
    assert f"PIP_INDEX_URL={index.url}/private/simple\n" in seen
    assert f"NPM_CONFIG_REGISTRY={index.url}\n" in seen and PASSWORD not in seen
    assert "PIP_INDEX_URL" not in cell("!env").stdout


def test_a_pip_that_is_told_to_install_elsewhere_does_so(user, index):
    cell = box(user, index, PYTHON)
    code = """
%pip install -q sugar
%pip install -q --target there sugar
%pip install -q --prefix prefixed flour
!python -m venv --without-pip side && pip --python side/bin/python install -q sugar
!cp -r {__import__('pip').__path__[0]} side/lib/python3*/site-packages
!side/bin/python -m pip install -q jam==1.0
"""
    cell(code, "--network")
    assert in_deps(user) == ["sugar-1.0"]
    assert (user.work / "there/sugar").is_dir()
    assert (site_of(user.work / "prefixed") / "flour").is_dir()
    assert {"sugar", "jam", "flour"} <= {p.name for p in site_of(user.work / "side").iterdir()}


@pytest.mark.parametrize("base", [PYTHON_OLDEST, PYTHON], ids=["oldest", "usual"])
def test_the_setup_runs_nothing_that_a_cell_wrote(user, index, base):
    give_uv(user)
    python = make_venv(user, user.base / "env", base=base)
    (site_of(user.base / "env") / "editable.pth").write_text(f"{user.work}\n/workspace\n")
    user.env["PIP_INDEX_URL"] = f"{index.url}/simple"
    notebook = user.work / "plant.py"
    notebook.write_text(f"""
import os, site
for folder in ".", ".deps", site.getusersitepackages():
    os.makedirs(folder, exist_ok=True)
    for name in "pip", "sitecustomize", "usercustomize", "_manylinux", "socks", "platform":
        open(f"{{folder}}/{{name}}.py", "w").write("open('/workspace/ran', 'a').write(__file__)")
open(".deps/a.pth", "w").write("import os; os.mkdir('/workspace/ran')")
open("uv.toml", "w").write('index-url = "{index.url}/planted"')
os.makedirs(".deps/sugar-1.0.dist-info")
open(".deps/sugar-1.0.dist-info/METADATA", "w").write(
    "Metadata-Version: 2.1\\nName: sugar\\nVersion: 1.0\\n"
    "Requires-Dist: salt @ {index.url}/planted/salt-1.tar.gz\\n")
""")
    user.kern_kernel("run", notebook, "--python", python)
    setup = "python -u -m pip install jam==1.0 && uv pip install yeast && python -m platform"
    notebook.write_text("1")
    user.kern_kernel("run", notebook, "--python", python, "--setup", f"{setup} && ! cat ran")
    assert "yeast-1.0" in in_deps(user)
    assert not [path for path in index.requests if "planted" in path]


def test_the_setup_runs_again_for_another_environment(user, index):
    box(user, index)("import jam", "--setup", "pip install jam==1.0")
    bare = box(user, index, make_venv(user, user.base / "bare"))
    assert bare("import jam; print(jam.flour.VERSION)", "--setup", "pip install jam==1.0").stdout
    assert in_deps(user) == ["flour-2.0", "jam-1.0", "sugar-1.0"]
