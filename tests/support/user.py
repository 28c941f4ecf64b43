"""A user with private folders, who runs commands."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

from .paths import KERN, NODE, PYTHON, PYTHON_NEWEST, VENV_BIN
from .processes import stop

NOBODY = 65534
MOUNTED = ".local/share/kern-kernel/mounted"


class User:
    """A home, a work folder, and an environment that holds nothing of the developer's.

    With ordinary=True, commands never run as root: when the tests do, commands run as `nobody`.
    That account may be unable to read the checkout, so `python` is then one that it can run, with
    perhaps no packages, and files that it needs go in `work`.

    The shim is there already, compiled, which saves most of a first start. new=True leaves it out.
    """

    def __init__(self, binary, ordinary=False, new=False):
        self.binary = binary
        self.switched = ordinary and os.geteuid() == 0
        self.uid = NOBODY if self.switched else os.geteuid()
        self._ids = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if self.switched else {}
        self._started = []

        # Short, because socket paths are limited to 107 bytes.
        self.base = Path(tempfile.mkdtemp(prefix="kk-")).resolve()
        self.home, self.work, self.tmp = (self.base / name for name in ("home", "work", "tmp"))
        for folder in (self.home, self.work, self.tmp):
            folder.mkdir()
        self.jupyter_data = self.home / ".local/share/jupyter"
        self.python, kern = PYTHON, KERN
        if not new:
            (self.home / MOUNTED).mkdir(parents=True, mode=0o700)
            shim = _compiled_shim(binary, self.switched)
            subprocess.run(["cp", "-a", shim, self.home / MOUNTED], check=True)
        if self.switched:
            kern = shutil.copy(KERN, self.base)
            self.own(self.base)
            self.python = next(filter(self._can_run, [PYTHON, "/usr/bin/python3", PYTHON_NEWEST]))
        path = [binary.parent, Path(self.python).parent, NODE.parent, "/usr/bin", "/bin"]
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "PATH": os.pathsep.join(map(str, path)),
            "LANG": "C.UTF-8",
            "KERN_BIN": str(kern),
            "JUPYTER_DATA_DIR": str(self.jupyter_data),
            "JUPYTER_CONFIG_DIR": str(self.home / ".jupyter"),
            "JUPYTER_RUNTIME_DIR": str(self.jupyter_data / "runtime"),
            "IPYTHONDIR": str(self.home / ".ipython"),
        }

    def _can_run(self, python):
        try:
            return subprocess.run([python, "-c", ""], cwd="/", **self._ids).returncode == 0
        except OSError:
            return False

    def own(self, path):
        """Hand a file or a tree that the test made to this user, and return it."""
        if self.switched:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", path], check=True)
        return path

    def take_place(self, patch):
        """Put this process in the user's place. XDG's variables would lead out of their home."""
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            patch.delenv(name)
        for name, value in self.env.items():
            patch.setenv(name, value)
        patch.chdir(self.work)

    def _options(self, env, options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        merged = {k: str(v) for k, v in {**self.env, **(env or {})}.items() if v is not None}
        return {"cwd": self.work, "env": merged, "text": True, **self._ids, **options}

    def run(self, *argv, status=0, env=None, timeout=120, **options):
        """Run a command in `work` and check its exit status, unless status is None.

        env is added to the user's own; a value of None removes that variable.
        """
        argv = list(map(str, argv))
        done = subprocess.run(
            argv, capture_output=True, timeout=timeout, **self._options(env, options)
        )
        assert status in (None, done.returncode), (
            f"{argv} exited with {done.returncode}, not {status}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def popen(self, *argv, env=None, **options):
        """Start a command in `work`. It is stopped, with all that it started, by close."""
        process = subprocess.Popen(list(map(str, argv)), **self._options(env, options))
        self._started.append(process)
        return process

    def kern_kernel(self, *args, **options):
        return self.run(self.binary, *args, **options)

    def jupyter(self, *args, **options):
        return self.run(VENV_BIN / "jupyter", *args, **options)

    def install(self, *flags, name=None):
        """Install one kernelspec with these box flags, and return its name."""
        name = name or f"kern-{uuid.uuid4().hex[:8]}"
        self.kern_kernel("install", "--user", "--name", name, *flags)
        return name

    def kill(self):
        """End what popen started, with no time to drain."""
        for process in self._started:
            process.kill()
            process.wait()

    def close(self):
        for process in self._started:
            stop(process)
        subprocess.run(["chmod", "-R", "u+rwX", self.base], capture_output=True)
        shutil.rmtree(self.base, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@functools.cache
def _compiled_shim(binary, ordinary):
    first = User(binary, ordinary, new=True)
    atexit.register(first.close)
    first.kern_kernel("exec", "-c", "1")
    (shim,) = (first.home / MOUNTED).glob("shim-*")
    return shim
