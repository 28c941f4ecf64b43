"""--setup runs once for a server, and what it installs is shared but cannot be changed."""

import zipfile

from support.serve import Sandbox, Server


def make_wheel(folder, version):
    record = f"greet-{version}.dist-info"
    files = {
        "greet/__init__.py": f"VERSION = {version}",
        f"{record}/METADATA": f"Metadata-Version: 2.1\nName: greet\nVersion: {version}\n",
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{record}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{record}/RECORD"])
    path = folder / f"greet-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


STAMP = "echo \"ID = '$(cat /proc/sys/kernel/random/uuid)'\" > .deps/once.py"
READ = "import once; print(once.ID)"
SPOIL = """
import os
try: open(".deps/once.py", "w")
except OSError as error: print(error.strerror)
os.remove(".deps/once.py")"""


def test_every_box_has_the_one_set_up_and_can_add_to_it(user):
    wheels = [make_wheel(user.work, version).name for version in (1, 2)]
    setup = f"pip install -q --no-index /wheels/{wheels[0]} && {STAMP} && echo made > data.txt"
    flags = ["--shell", "plain", "--engine", "kern", "--mount", f"{user.work}:/wheels:ro"]
    flags += ["--state-dir", user.home / "state"]
    server = Server(user, *flags, "--setup", setup)
    one, two = server.sandbox("one"), server.sandbox("two")
    first = server.run(READ)["stdout"]
    assert len(first) > 30
    assert one.execute(SPOIL)["stdout"] == server.run(SPOIL)["stdout"] == "Read-only file system\n"
    later = [server.run(READ), server.execute(server.start_kernel(), READ), two.execute(READ)]
    assert [result["stdout"] for result in later] == [first] * 3
    assert two.get("data.txt") == b"made\n"

    upgrade = f"pip install -q --no-index /wheels/{wheels[1]} && ls -d .deps/greet-*"
    assert one.execute(upgrade, language="bash")["stdout"] == ".deps/greet-2.dist-info\n"
    assert [box.value("import greet; greet.VERSION") for box in (one, two)] == ["2", "1"]

    def restart(setup):
        server.process.terminate()
        server.process.wait()
        return Server(user, *flags, "--prewarm", "0", "--setup", setup)

    server = restart(setup)
    assert Sandbox(server, "one").execute(READ)["stdout"] == first
    server = restart(STAMP)
    assert Sandbox(server, "two").execute(READ)["stdout"] not in ("", first)
    own = "import glob, greet; greet.VERSION, glob.glob('.deps/greet-*')"
    assert Sandbox(server, "one").value(own) == "(2, ['.deps/greet-2.dist-info'])"


def test_the_set_up_has_the_named_workspace_and_no_user_has_its_results(user):
    (user.work / "source.py").write_text("ID = 'from the workspace'")
    (user.home / "tokens").write_text("ada token-of-ada\n")
    flags = ("--shell", "plain", "--workspace", user.work, "--setup", "cp source.py .deps/once.py")
    for more in [(), ("--tokens", user.home / "tokens")]:
        server = Server(user, *flags, *more, "--prewarm", "0", "--engine", "builtin")
        box = server.sandbox("a")
        assert box.execute(READ)["stdout"] == server.run(READ)["stdout"] == "from the workspace\n"
        assert box.execute(SPOIL)["stdout"] == "Read-only file system\n"
        assert box.files() == []


def test_a_failed_set_up_stops_the_server_with_its_output(user):
    done = user.kern_kernel("serve", "--listen", "0", "--setup", "echo no luck; false", status=125)
    assert "--setup" in done.stderr and "no luck" in done.stderr
