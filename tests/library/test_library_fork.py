"""`Kernel.fork` and `preload`, with a private server and a remote one."""

import asyncio
import os
import shutil

import psutil
import pytest

from kern_kernel import AsyncSandbox, Sandbox, SandboxError
from support import PYTHON, ROOT, assert_gone, descendants, wait_for
from support.serve import Server, wait_for_file


def value(kernel, code):
    result = kernel.run_code(code)
    assert result.success, result.for_model()
    return result.results[-1].text


def test_forks_have_the_variables_the_tools_and_their_own_files(where, request, tmp_path):
    descriptors = psutil.Process().num_fds()
    tools = {"sibling": lambda: value(b, "x"), "again": lambda: kernel.fork()}
    with Sandbox(**where, tools=tools, preload=["colorsys"]) as box:
        box.write_file("data", "old")
        with box.kernel() as kernel:
            assert value(kernel, "import sys; x = [1]; 'colorsys' in sys.modules") == "True"
            assert "cannot use the kernel" in kernel.run_code("again()").error.value
            for count, said in [(0, "from 1 to 256"), (257, "from 1 to 256"), ("2", "a number")]:
                with pytest.raises(SandboxError, match=said):
                    kernel.fork(count)
            a, b = kernel.fork(2)
        with a:
            a.write_file("data", "new")
            assert value(a, "x.append(2); sibling()") == "'[1]'"
            with a.fork(2) as children:
                child = children.pop()
        assert a.ended and children[0].ended and not child.ended
        for closed in a.__enter__, a.fork, a.list_files:
            with pytest.raises(SandboxError, match="closed"):
                closed()
        assert value(child, "x") == "[1, 2]" and child.shell("cat data").stdout == "new"
        assert b.read_file("data") == box.read_file("data") == b"old"

        assert b.run_code("import os; os._exit(3)").exit_code == 3
        with pytest.raises(SandboxError, match="restart"):
            b.fork()
        b.restart()
        assert value(b, "'x' in dir(), open('data').read()") == "(False, 'old')"
        child.snapshot(tmp_path / "best.tgz")
        box.restore(tmp_path / "best.tgz")
        assert box.read_file("data") == b"new"
    assert child.ended and psutil.Process().num_fds() == descriptors
    child.close()
    if "url" in where:
        assert request.getfixturevalue("server").sandboxes() == {}


def test_a_cancelled_fork_leaves_none_and_a_named_sandbox_keeps_none(server):
    async def main():
        async with AsyncSandbox(url=server.url, token=server.token, name="kept") as box:
            async with box.kernel() as kernel:
                held = "x = 1; open('held', 'w')\n" + wait_for_file("go")
                cell = asyncio.create_task(kernel.run_code(held))
                while not await kernel.list_files():
                    await asyncio.sleep(0.01)
                fork = asyncio.create_task(kernel.fork(2))
                await asyncio.to_thread(wait_for, lambda: sandboxes() == 3)
                fork.cancel()
                await asyncio.wait([fork])
                assert sandboxes() == 1
                await kernel.write_file("go", "")
                await cell

                async with await kernel.fork(2) as forks:
                    runs = [fork.run_code(f"x += {n}; x") for n, fork in enumerate(forks)]
                    assert [r.for_model() for r in await asyncio.gather(*runs)] == ["1", "2"]
                    forks.pop()
                assert sandboxes() == 2
        assert list(server.sandboxes()) == ["kept"]
        await box.destroy()

    def sandboxes():
        return server.metric("kern_kernel_sandboxes")

    asyncio.run(main())


def test_a_fork_of_the_callers_folder_leaves_it_alone_and_nothing_behind(module_user, tmp_path):
    (tmp_path / "data").write_text("mine")
    before = set(module_user.base.rglob("*"))
    others = descendants(os.getpid())
    with Sandbox(workspace=tmp_path) as box, box.kernel() as kernel:
        (fork,) = kernel.fork()
        fork.run_code(f"open('{tmp_path}/by-path', 'w'); import os; os.remove('data')")
        fork.write_file("of-the-fork", "")
        assert sorted(file.path for file in fork.list_files()) == ["by-path", "of-the-fork"]
        processes = [each for each in descendants(os.getpid()) if each not in others]
    assert_gone(processes)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert not [
        path for path in set(module_user.base.rglob("*")) - before if "of-the-fork" in path.name
    ]


def test_a_server_refuses_forks_and_modules_by_name(user):
    server = Server(user, "--max-kernels=2", "--prewarm=0", "--preload=colorsys")
    where = {"url": server.url, "token": server.token}
    server.sandbox("plain", shell="plain")
    with Sandbox(**where, name="plain", preload=["colorsys"]) as box, box.kernel() as kernel:
        with pytest.raises(SandboxError, match="only 1 of 2.*--max-kernels"):
            kernel.fork(2)
    with pytest.raises(SandboxError, match="other settings: preload"):
        Sandbox(**where, name="plain", preload=["wave"]).__enter__()
    for place in where, {}:
        with pytest.raises(SandboxError, match="^preload must be a list"):
            Sandbox(**place, preload="pandas").__enter__()
        with pytest.raises(SandboxError, match="preload names absent"):
            with Sandbox(**place, preload=["absent"]) as box:
                box.run_code("1")


def test_an_ordinary_user_forks(ordinary_user):
    shutil.copytree(ROOT / "clients/python/kern_kernel", ordinary_user.work / "kern_kernel")
    program = """
import kern_kernel
with kern_kernel.Sandbox() as box, box.kernel() as kernel:
    kernel.run_code("import os; x = 42; open('a', 'w').write('kept'); os.mkdir('shut', 0o500)")
    (fork,) = kernel.fork()[0].fork()
    print(fork.run_code("x").for_model(), fork.read_file("a"))
"""
    assert ordinary_user.run(ordinary_user.python, "-c", program).stdout == "42 b'kept'\n"
    assert not list(ordinary_user.base.rglob("shut"))


@pytest.mark.slow
def test_the_example_goes_on_from_the_best_of_eight(user):
    env = {"PYTHONPATH": ROOT / "clients/python"}
    done = user.run(PYTHON, ROOT / "examples/best_of_eight.py", 15, env=env)
    assert done.stdout.splitlines()[4:] == [
        "trend and weekday is off by 0.7",
        "loops failed: timeout",
        "crashes failed: InterpreterDied",
        "deletes the data failed: NameError",
        "best: 363,866,867.4",
        "parent: (['day', 'sales'], 364)",
    ]
