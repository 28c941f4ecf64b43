"""One suite of behaviours, on kern-sandbox itself and on this library, local and remote."""

import dataclasses
import functools
import importlib.util
import inspect
import json
import socket
import tarfile
from pathlib import Path
from types import SimpleNamespace

import kern_sandbox
import pytest

import kern_kernel
from support import KERN, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("library-agrees")]

PNG = b"\x89PNG\r\n\x1a\n not a real picture"
RICH = f"""
class Rich:
    def __repr__(self): return "rich"
    def _repr_html_(self): return "<b>rich</b>"
    def _repr_markdown_(self): return "**rich**"
    def _repr_svg_(self): return "<svg/>"
    def _repr_json_(self): return {{"a": [1, 2]}}
    def _repr_png_(self): return {PNG!r}
Rich()
"""


def load_image(user):
    """The benchmark's image of this Python, with bash and the bytecode that is there already."""
    spec = importlib.util.spec_from_file_location("image", ROOT / "bench/peers/image.py")
    image = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(image)
    bash, compile_file = Path("/bin/bash"), image.bytecode
    unused = {"ensurepip", "pydoc_data", "distutils", "tkinter", "turtledemo", "unittest", "xml"}
    files = [file for file in image.standard_library() if unused.isdisjoint(file.parts)]
    files += [bash, *image.shared_libraries([bash])]

    def bytecode(source):
        cached = Path(importlib.util.cache_from_source(source))
        if not cached.exists():
            return compile_file(source)
        unchecked = (1).to_bytes(4, "little")
        return importlib.util.MAGIC_NUMBER + unchecked + cached.read_bytes()[8:]

    image.standard_library, image.bytecode = lambda: files, bytecode
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["image.py", "test-python:1", str(user.tmp / "image.tar")])
        image.main()
    user.run(KERN, "load", "-i", user.tmp / "image.tar")
    return "test-python:1"


@pytest.fixture(scope="module")
def image(module_user):
    return load_image(module_user)


@pytest.fixture(scope="module", params=["kern-sandbox", "local", "remote"])
def lib(request):
    module, options = kern_kernel, {}
    if request.param == "kern-sandbox":
        module = kern_sandbox
        options = {"image": request.getfixturevalue("image"), "pyc_cache": False}
    elif request.param == "remote":
        server = request.getfixturevalue("server")
        options = {"url": server.url, "token": server.token}
    return SimpleNamespace(
        module=module,
        Sandbox=functools.partial(module.Sandbox, **options),
        run_code=functools.partial(module.run_code, **options),
        Error=module.SandboxError,
        is_remote=request.param == "remote",
    )


@pytest.fixture(scope="module")
def box(lib):
    with lib.Sandbox(env={"GREETING": "hello"}, max_output_bytes=100_000) as box:
        yield box


def texts(result):
    return [each.text for each in result.results]


def test_every_public_name_and_argument_is_there():
    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        return [p for p in listed if not p.name.startswith("_")]

    def compare(theirs, ours, differing=()):
        for their, our in zip(parameters(theirs), parameters(ours), strict=False):
            assert (their.name, their.kind) == (our.name, our.kind)
            is_marker = type(their.default) is object or their.name in differing
            assert is_marker or repr(their.default) == repr(our.default), their.name
        assert len(parameters(ours)) >= len(parameters(theirs))

    for name in kern_sandbox.__all__:
        theirs, ours = getattr(kern_sandbox, name), getattr(kern_kernel, name)
        if inspect.isfunction(theirs) or dataclasses.is_dataclass(theirs):
            compare(theirs, ours, differing=("image", "prewarm", "pyc_cache"))
        for member, value in vars(theirs).items():
            if not member.startswith("_"):
                assert hasattr(ours, member), f"{name}.{member}"
                if inspect.isfunction(value):
                    compare(value, getattr(ours, member))
    for ours, waiting in (
        (kern_kernel.Sandbox, kern_kernel.AsyncSandbox),
        (kern_kernel.Kernel, kern_kernel.AsyncKernel),
    ):
        for member, value in vars(ours).items():
            if inspect.isfunction(value) and not member.startswith("_"):
                compare(value, getattr(waiting, member))
    assert issubclass(kern_kernel.MountRefused, kern_kernel.SandboxError)
    assert issubclass(kern_kernel.SandboxError, RuntimeError)


def test_output_and_values(box):
    code = "import os, sys\nprint('é', os.environ['GREETING'], os.getcwd())\n"
    result = box.run_code(code + "print('e', file=sys.stderr)\ndisplay('a')\n6 * 7")
    assert (result.stdout, result.code_stderr) == ("é hello /workspace\n", "e\n")
    assert texts(result) == ["'a'", "42"]
    assert result and result.success and result.exit_code == 0
    assert (result.fault, result.truncated, result.files) == (None, False, [])
    assert type(result.duration_ms) is int


def test_rich_forms(box):
    [rich] = box.run_code(RICH).results
    assert (rich.text, rich.html, rich.markdown) == ("rich", "<b>rich</b>", "**rich**")
    assert (rich.svg, rich.png, rich.jpeg) == ("<svg/>", PNG, None)
    assert json.loads(rich.json) == {"a": [1, 2]}
    assert sorted(rich.formats()) == sorted(rich.data) and len(rich.data) == 6


def test_failures_are_results(box):
    raised = box.run_code("print('before')\n1 / 0")
    assert (bool(raised), raised.exit_code, raised.fault) == (False, 1, None)
    assert raised.stdout == "before\n" and "Traceback (most recent call last)" in raised.stderr
    assert raised.stderr.endswith("ZeroDivisionError: division by zero\n")
    assert "SyntaxError" in box.run_code("def").stderr
    exited = box.run_code("import sys; sys.exit(137)")
    assert (exited.exit_code, exited.fault, exited.code_stderr) == (137, None, "")
    assert box.run_code("input()").exit_code == 1


def test_faults(box):
    late = box.run_code("print('begun', flush=True); import time; time.sleep(60)", timeout_s=2)
    assert (late.fault.type, late.exit_code, late.stdout) == ("timeout", 137, "begun\n")
    blocked = box.run_code("import ctypes; ctypes.CDLL(None).mount(0, 0, 0, 0, 0)")
    assert (blocked.fault.type, blocked.exit_code) == ("escape_blocked", 159)
    box.write_file("plain.txt", "not a program")
    for program, code in (("no-such-program", 127), ("./missing", 127), ("./plain.txt", 126)):
        failed = box.run([program])
        assert (failed.fault.type, failed.exit_code) == ("exec_failed", code)


def test_each_call_has_a_fresh_box_and_the_same_files(box):
    first = box.run_code("x = 1; open('/tmp/t', 'w').close(); n = open('kept', 'w').write('ab')")
    assert [(f.path, f.size, f.change) for f in first.files] == [("kept", 2, "created")]
    code = "import os; n = open('kept', 'a').write('c'); 'x' in globals(), os.path.exists('/tmp/t')"
    second = box.run_code(code)
    assert texts(second) == ["(False, False)"]
    assert [(f.path, f.size, f.change) for f in second.files] == [("kept", 3, "modified")]
    assert box.run_code("import os; os.remove('kept')").files == []


def test_there_is_no_network(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = box.run_code(f"import socket; socket.create_connection({listener.getsockname()})")
    assert "ConnectionRefusedError" in result.stderr


def test_commands_and_shells(box):
    done = box.run(["sh", "-c", 'echo "$0 $GREETING"; echo e >&2; exit 3', "a b"])
    assert (done.stdout, done.code_stderr, done.exit_code) == ("a b hello\n", "e\n", 3)
    assert box.run_code("echo $((6 * 7))", language="sh").stdout == "42\n"
    assert box.run_code("[[ a == a ]] && echo yes", language="bash").stdout == "yes\n"
    assert box.run_code("#" * 200_000 + "\necho long", language="sh").stdout == "long\n"


def test_live_output_and_truncation(box):
    out, err = [], []
    code = "import sys; print('a'); print('b', file=sys.stderr); 1 / 0"
    result = box.run_code(code, on_stdout=out.append, on_stderr=err.append)
    assert b"".join(out) == b"a\n" and b"".join(err).decode() == result.stderr
    flood = box.run_code("print('x' * 300_000)")
    assert (flood.truncated, flood.success, flood.stdout) == (True, True, "x" * 100_000)


def test_files(lib, box):
    box.write_file("in/a b%?#é.txt", "text")
    box.write_file("in/deep/../bytes", bytes(range(256)))
    assert box.read_file("./in/a b%?#é.txt") == b"text"
    assert box.read_file("in/bytes", max_bytes=256) == bytes(range(256))
    listed = sorted((f.path, f.size, f.change) for f in box.list_files("in"))
    assert listed == [("in/a b%?#é.txt", 4, "created"), ("in/bytes", 256, "created")]
    assert box.run_code("import os; os.symlink('/etc', 'planted')")
    for refused in (
        lambda: box.read_file("in/bytes", max_bytes=255),
        lambda: box.read_file("missing"),
        lambda: box.read_file("in"),
        lambda: box.read_file("planted/passwd"),
        lambda: box.read_file("/workspace/in/bytes"),
        lambda: box.write_file("../out", ""),
        lambda: box.write_file("a\0", ""),
        lambda: box.write_file("in", ""),
        lambda: box.list_files("planted"),
        lambda: box.list_files("missing"),
        lambda: box.list_files("in/bytes"),
    ):
        with pytest.raises(lib.Error):
            refused()


def test_snapshots(lib, box, tmp_path):
    with lib.Sandbox() as other:
        other.write_file("saved/one", "1")
        assert other.run_code("import os; os.symlink('one', 'saved/link')")
        with pytest.warns(RuntimeWarning, match="not archived"):
            other.snapshot(str(tmp_path / "files.tar.gz"))
    box.restore(str(tmp_path / "files.tar.gz"))
    assert [f.path for f in box.list_files("saved")] == ["saved/one"]
    with tarfile.open(tmp_path / "bad.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../out"))
    with pytest.raises(lib.Error):
        box.restore(str(tmp_path / "bad.tar.gz"))


def test_kernels_keep_variables_and_are_apart(lib, box):
    with box.kernel() as first, box.kernel() as second:
        assert first.run_code("x = 6; n = open('shared', 'w').write('s')")
        assert texts(second.run_code("'x' in globals(), open('shared').read()")) == ["(False, 's')"]
        assert "ZeroDivisionError" in first.run_code("1 / 0").stderr
        exited = first.run_code("import sys; sys.exit(4)")
        assert (exited.exit_code, exited.stderr, first.ended) == (4, "", False)
        assert texts(first.run_code("x * 7")) == ["42"]

        late = first.run_code("import time; time.sleep(60)", timeout_s=0.2)
        assert (late.fault.type, late.exit_code, first.ended) == ("timeout", 137, True)
        gone = second.run_code("import os; os._exit(5)")
        assert not gone and second.ended
        if lib.module is kern_kernel:  # kern-sandbox takes it for a kill where there is no cgroup
            assert (gone.fault, gone.exit_code) == (None, 5)
        for kernel in (first, second):
            with pytest.raises(lib.Error, match="kernel is dead"):
                kernel.run_code("1")


def test_mistakes_are_raised(lib, box):
    for mistake in (
        lambda: lib.Sandbox().run_code("1"),
        lambda: lib.Sandbox(timeout_s=0),
        lambda: lib.Sandbox(on_stdout="print"),
        lambda: lib.Sandbox(max_output_bytes=0).__enter__(),
        lambda: lib.Sandbox(env=["A=b"]).__enter__(),
        lambda: lib.Sandbox(setup=["pip"]).__enter__(),
        lambda: lib.Sandbox(network=True, egress_allow=["example.org"]).__enter__(),
        lambda: box.run_code("1", language="ruby"),
        lambda: box.run_code("1", timeout_s=-1),
        lambda: box.run("ls -l"),
        lambda: box.run([]),
        lambda: box.kernel().run_code("1"),
    ):
        with pytest.raises(lib.Error):
            mistake()
    with pytest.raises(TypeError):
        lib.Sandbox(memory=1)


def test_one_call_with_options(lib):
    out = []
    result = lib.run_code("open('f', 'w'); print(1)", track_files=False, on_stdout=out.append)
    assert (result.stdout, result.files, b"".join(out)) == ("1\n", [], b"1\n")


def test_what_needs_the_callers_machine(lib, tmp_path):
    data, workspace = tmp_path / "data", tmp_path / "new/work"
    data.mkdir()
    (data / "in").write_text("mounted")
    options = {
        "workspace": str(workspace),
        "mounts": {str(data): ("/data", "ro")},
        "setup": "python3 -c \"import os; os.makedirs('.deps', 511, 1)\"; echo n=7 >.deps/dep.py",
    }
    if lib.is_remote:
        for name, value in options.items():
            with pytest.raises(lib.Error, match=f"^{name} "):
                lib.Sandbox(**{name: value}).__enter__()
        return
    assert lib.run_code("1", workspace=str(workspace)) and not list(workspace.iterdir())
    with lib.Sandbox(**options) as box:
        assert box.run_code(
            "import dep; print(dep.n, open('/data/in').read(), file=open('o', 'w'))"
        )
        for path in ("/data/new", ".deps/new"):
            assert "Read-only" in box.run_code(f"open({path!r}, 'w')").stderr
        assert [f.path for f in box.list_files()] == ["o"]
    assert (workspace / "o").read_text() == "7 mounted\n"
    with pytest.raises(lib.Error, match="(exit|code|status) 3"):
        lib.Sandbox(setup="exit 3").__enter__()
    for mounts in ({"/etc": "/x"}, {"data": "/x"}, {str(data): "/proc"}, {str(data): ("/x", "w")}):
        with pytest.raises(lib.module.MountRefused):
            lib.Sandbox(mounts=mounts)


def test_an_image_and_snapshots_go_both_ways(image, tmp_path):
    path = str(tmp_path / "files.tar.gz")
    with (
        kern_sandbox.Sandbox(image=image, pyc_cache=False) as theirs,
        kern_kernel.Sandbox(image=image) as ours,
    ):
        assert "No module named" in ours.run_code("import pytest").stderr
        for name, (source, target) in {"a": (theirs, ours), "b": (ours, theirs)}.items():
            source.write_file(name, name)
            source.snapshot(path)
            target.restore(path)
        for box in (theirs, ours):
            assert sorted(f.path for f in box.list_files()) == ["a", "b"]
