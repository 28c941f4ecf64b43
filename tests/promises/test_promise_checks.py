"""The comparisons with a release notice a break, and are left out only for want of the release."""

import subprocess
import warnings

import pytest
from promise_checks import BUILT, LISTED, incompatible_changes, losses

from support import ROOT, TOOLS


@pytest.mark.parametrize("commit", LISTED)
def test_a_release_is_built_unless_the_clone_lacks_it(commit):
    if commit not in BUILT:
        look = subprocess.run(
            f"git cat-file -e {commit}", shell=True, cwd=ROOT, capture_output=True
        )
        assert look.returncode != 0, "run `make tools` to build the release"
        warnings.warn(f"not compared with release {commit}: this clone lacks it", stacklevel=1)


def test_only_additions_and_varying_values_pass():
    old = {"files": [{"size": 1}], "success": True, "duration_ms": 1}
    assert losses(old, {**old, "files": [{"size": 1, "mode": 0}], "duration_ms": 2.5}) == []
    for change in [{"files": []}, {"files": [{}]}, {"success": 1}, {"duration_ms": "1"}]:
        assert len(losses(old, {**old, **change})) == 1, change


def test_a_changed_go_function_is_reported(tmp_path):
    (tmp_path / "go.mod").write_text("module example.test/m\n")
    (tmp_path / "m.go").write_text("package m\nfunc F() {}\n")
    write = [TOOLS / "apidiff/apidiff", "-m", "-w", "api", "example.test/m"]
    subprocess.run(write, cwd=tmp_path, check=True)
    (tmp_path / "m.go").write_text("package m\nfunc F(int) {}\n")
    assert "F: changed" in incompatible_changes(tmp_path / "api", tmp_path)
