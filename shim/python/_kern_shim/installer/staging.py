"""A temporary environment of this interpreter, in which the real pip or uv works."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

from _kern_shim.core.distributions import Package
from _kern_shim.installer import environment

_VERSION = re.compile(r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-zA-Z\d.]+)?")
_NAME = re.compile(r"[a-z\d][a-z\d-]*")
# No URL or path: a cell may have written the record, and pip would fetch and build what it names.
_DEPENDENCY = re.compile(r"\w[\w.\-\[\], <>=!~*+()]*(;[\w.\-, <>=!~*+()'\"]*)?")
# pip builds a dependency that is named by its URL even under --only-binary. A build needs a
# second Python, so each one that pip starts ends at once. Python may read a .pth file twice.
_REFUSE_BUILDS = (
    "import os; os.environ.setdefault('_KERN_PIP', str(os.getpid())) == str(os.getpid()) or "
    "(os.write(2, b'This would build a package from source.\\n'), os._exit(1))\n"
)


def is_well_formed(package: Package) -> bool:
    """Tell whether pip can take the package's name and version."""
    return bool(_NAME.fullmatch(package.name) and _VERSION.fullmatch(package.version))


class Staging:
    """It starts empty. Its interpreter reads no `.pth` file but the one that `show` writes."""

    def __init__(self, folder: str) -> None:
        self.prefix = Path(folder, "env")
        self.python = self.prefix / "bin/python"
        self.site = self.prefix / "lib" / environment.LIBRARY / "site-packages"
        self._tools = Path(folder, "tools")
        self._stubs: dict[str, Path] = {}
        for part in (self.python.parent, self.site, self._tools):
            part.mkdir(parents=True)
        program = os.path.realpath(sys.executable)
        self.python.symlink_to(program)
        (self.prefix / "lib64").symlink_to("lib")
        home = environment.venv_settings().get("home") or os.path.dirname(program)
        settings = f"home = {home}\ninclude-system-site-packages = false\n"
        (self.prefix / "pyvenv.cfg").write_text(settings, "utf-8")
        if os.path.isfile(own_settings := f"{environment.PREFIX}/pip.conf"):
            shutil.copyfile(own_settings, self.prefix / "pip.conf")

    def show(self, folders: list[str], pip: str | None) -> None:
        """Make `folders` and that pip importable. pip never uninstalls from them."""
        if pip is not None and os.path.isdir(pip):
            (self._tools / "pip").symlink_to(pip)
        lines = [pip if pip and pip.endswith(".whl") else str(self._tools), *folders]
        # As code, since Python reads a .pth file in the locale's encoding.
        code = f"import sys; sys.path += {lines!a}\n"
        if pip is not None and "_KERN_WHEELS_ONLY" in os.environ:
            code += _REFUSE_BUILDS
        (self.site / "_kern_staging.pth").write_text(code)

    def add_stub(self, package: Package) -> None:
        """Record a package as installed here, with none of its files."""
        if not is_well_formed(package):
            return
        record = self.site / f"{package.name.replace('-', '_')}-{package.version}.dist-info"
        needs = filter(_DEPENDENCY.fullmatch, package.distribution.requires or [])
        metadata = ["Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {package.version}"]
        metadata += [f"Provides-Extra: {x}" for x in package.extras if re.fullmatch(r"[\w.-]+", x)]
        metadata += [f"Requires-Dist: {need}" for need in needs]
        tags = [f"Tag: {tag}" for tag in package.tags() or ["py3-none-any"]]
        files = {"METADATA": metadata, "WHEEL": ["Wheel-Version: 1.0", *tags], "STUB": []}
        files["RECORD"] = [f"{record.name}/{name},," for name in (*files, "RECORD")]
        record.mkdir()
        for name, lines in files.items():
            (record / name).write_text("".join(line + "\n" for line in lines), "utf-8")
        self._stubs[package.name] = record

    def clear(self) -> set[str]:
        """Leave only what the tool installed. Return the names whose stubs it uninstalled."""
        uninstalled = set()
        for name, record in self._stubs.items():
            if (record / "STUB").exists():
                shutil.rmtree(record)
            else:
                uninstalled.add(name)
        for own in ("pyvenv.cfg", "pip.conf", "lib64", "bin/python", ".lock"):
            (self.prefix / own).unlink(missing_ok=True)
        (self.site / "_kern_staging.pth").unlink()
        return uninstalled
