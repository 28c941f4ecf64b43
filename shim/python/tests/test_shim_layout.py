"""Which part of the shim may import which, and where patches to other libraries live."""

import ast
import graphlib
import re

import pytest
from shim_host import SHIM

PACKAGE = "_kern_shim"
SETTINGS = {"sys", "logger"}
MAY_IMPORT = {
    "": {"core", "compat", "plain", "ipython", "debug"},  # the entry point
    "core": {"core"},
    "compat": {"core", "compat"},
    "plain": {"core", "compat", "plain"},
    "ipython": {"core", "compat", "ipython"},
    "debug": {"core", "compat", "debug"},
    "installer": {"core", "installer"},
    "childsite": set(),
}
TREES = {
    ".".join(path.relative_to(SHIM).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in (SHIM / PACKAGE).rglob("*.py")
}


def part_of(module):
    return [*module.split("."), ""][1]


def nodes(module, *kinds):
    return [node for node in ast.walk(TREES[module]) if isinstance(node, kinds)]


def imports_of(module):
    """The shim's modules that one imports: also inside functions, and for types alone."""
    found = {alias.name for node in nodes(module, ast.Import) for alias in node.names}
    for node in nodes(module, ast.ImportFrom):
        assert node.level == 0, f"{module} has a relative import"
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        found |= {name if name in TREES else node.module for name in names}
    return {name for name in found if name.partition(".")[0] == PACKAGE}


def test_each_part_imports_only_those_below_it():
    assert set(map(part_of, TREES)) == set(MAY_IMPORT)
    for module in TREES:
        for imported in imports_of(module):
            assert imported in TREES, f"{module} imports {imported}, which does not exist"
            assert part_of(imported) in MAY_IMPORT[part_of(module)], f"{module} imports {imported}"


def test_there_is_no_import_cycle():
    graphlib.TopologicalSorter({module: imports_of(module) for module in TREES}).prepare()


def test_core_names_no_other_part_in_a_string():
    """That would be an import by `importlib` or `sys.modules`."""
    for module in (name for name in TREES if part_of(name) == "core"):
        for node in nodes(module, ast.Constant):
            assert not re.search(rf"{PACKAGE}\.(compat|plain|ipython)", str(node.value)), module


def test_only_compat_changes_a_library():
    """Outside compat, only the settings of `sys` and of a logger are assigned to."""
    for module in (name for name in TREES if part_of(name) not in ("compat", "childsite")):
        statements = nodes(module, ast.Import, ast.ImportFrom)
        imported = {alias.asname or alias.name for node in statements for alias in node.names}
        for node in nodes(module, ast.Attribute):
            if isinstance(node.ctx, ast.Store):
                assert ast.unparse(node).partition(".")[0] not in imported - SETTINGS, module
        for call in nodes(module, ast.Call):
            if ast.unparse(call.func).endswith("hooks.after"):
                is_ours = ast.unparse(call.args[0]).startswith("BACKEND")
                assert is_ours or ".patch_" in ast.unparse(call.args[1]), ast.unparse(call)


PATCHES = [
    node
    for module in sorted(TREES)
    for node in nodes(module, ast.FunctionDef)
    if node.name.startswith("patch_") and part_of(module) == "compat"
]


@pytest.fixture(scope="module")
def test_names():
    conformance = SHIM.parents[1] / "tests/conformance"
    files = [
        *conformance.glob("cases/python/*"),
        *SHIM.glob("tests/*.py"),
        *conformance.parent.glob("*/*.py"),
        *SHIM.parents[1].glob("cellrunner/*_test.go"),
    ]
    text = "".join(file.read_text() for file in files)
    return set(re.findall(r'(?m)^(?:name = "|def (?=test_)|func (?=Test))([\w-]+)', text))


def test_each_patch_gives_its_reason_and_its_test(test_names):
    assert PATCHES
    for patch in PATCHES:
        reason, _, test = (ast.get_docstring(patch) or "").partition("\n\nTest: ")
        assert reason and test in test_names, patch.name
