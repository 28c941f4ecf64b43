"""tools=: functions of the caller's that cells call."""

import asyncio
import sqlite3
import threading

import pytest

import kern_kernel

pytestmark = pytest.mark.xdist_group("library-tools")


class NoSuchRow(Exception):
    pass


def fail(kind):
    raise {"key": KeyError("k"), "own": NoSuchRow("row 7"), "value": ValueError("\udc80")}[kind]


async def double(n):
    await asyncio.sleep(0)
    return 2 * n if n else 1 / n


@pytest.fixture(scope="module")
def gate():
    return {"reached": threading.Event(), "open": threading.Event()}


@pytest.fixture(scope="module")
def box(where, gate):
    database, together = sqlite3.connect(":memory:"), threading.Barrier(8, timeout=60)
    tools = {
        "echo": lambda *args, **kwargs: [args, kwargs],
        "query": lambda sql: database.execute(sql).fetchone(),
        "meet": lambda n: (together.wait(), n)[1],
        "wait": lambda: (gate["reached"].set(), gate["open"].wait(60))[1],
        "big": lambda size: "x" * size,
        "nothing": lambda: None,
        "odd": lambda: {1, 2},
        "nested": lambda code: box.run_code(code).results[0].text,
        "fail": fail,
        "double": double,
    }
    with kern_kernel.Sandbox(tools=tools, **where) as box:
        yield box
    database.close()


@pytest.fixture(scope="module")
def kernel(box):
    with box.kernel() as kernel:
        yield kernel


def value(runner, code):
    result = runner.run_code(code)
    assert result, result.for_model()
    return result.results[-1].text


def test_arguments_and_values(box, kernel):
    for runner in (box, kernel):
        code = "echo(1, 'é', self={'a': [None]}), query('select 6 * 7'), double(4), nothing()"
        assert value(runner, code) == "([[1, 'é'], {'self': {'a': [None]}}], [42], 8, None)"
    assert value(kernel, "echo(2 ** 70)[0], nested('double(1)')") == f"([{2**70}], '2')"
    assert value(kernel, "len(echo(big(1 << 20))[0][0])") == str(1 << 20)


@pytest.mark.parametrize(
    ("code", "name", "text"),
    [
        ("fail('key')", "KeyError", "'k'"),
        ("fail('own')", "NoSuchRow", "row 7"),
        ("fail('value')", "ValueError", "?"),
        ("double(0)", "ZeroDivisionError", "division by zero"),
        ("double()", "TypeError", "missing 1 required"),
        ("odd()", "ToolError", "set is not JSON"),
        ("echo(object())", "TypeError", "cannot be sent as JSON"),
        ("big(17 << 20)", "ToolError", "16 MiB"),
        ("echo('x' * (17 << 20))", "ToolError", "16 MiB"),
        ("unlisted()", "NameError", "unlisted"),
        ("echo._tools.call('unlisted', [], {})", "ToolError", 'no tool "unlisted"'),
        ("echo._tools.call('echo', {}, [])", "ToolError", "not valid JSON"),
    ],
)
def test_failures_are_raised_in_the_cell(kernel, code, name, text):
    result = kernel.run_code(code)
    assert result.error.name == name and text in result.error.value
    assert "_kern_shim" not in result.stderr and "test_library" not in result.stderr


def test_a_cell_can_catch_them(kernel):
    code = "try: fail('own')\nexcept ToolError as e: caught = str(e)\ncaught"
    assert value(kernel, code) == "'row 7'"


def test_calls_from_threads_run_side_by_side(kernel):
    code = "from concurrent.futures import ThreadPoolExecutor as Pool\n"
    assert value(kernel, code + "list(Pool(8).map(meet, range(8)))") == str(list(range(8)))
    assert value(kernel, "sum(Pool(8).map(double, range(1, 101)))") == "10100"
    assert value(kernel, "import asyncio; await asyncio.to_thread(double, 2)") == "4"


def test_open_calls_are_bounded(where):
    code = """
import threading
threading.stack_size(1 << 18)
refused = threading.Event()
def call():
    try: hang()
    except ToolError as error: refused.why = error; refused.set()
for _ in range(257): threading.Thread(target=call, daemon=True).start()
refused.wait(); str(refused.why)
"""
    room = {} if "url" in where else {"pids": 512}
    with kern_kernel.Sandbox(tools={"hang": lambda: asyncio.sleep(60)}, **where, **room) as box:
        assert "at most 256 calls" in value(box, code)


def test_with_rollback_and_restart(box):
    with box.kernel() as kernel:
        assert value(kernel, "twice = double; x = twice(1); x") == "2"
        kernel.checkpoint("a")
        assert value(kernel, "x = twice(x); echo = 'mine'; x") == "4"
        assert value(kernel, "echo") == "'mine'"
        kernel.rollback("a")
        assert value(kernel, "twice(x), echo()") == "(4, [[], {}])"
        kernel.restart()
        assert value(kernel, "'x' in globals(), double(3)") == "(False, 6)"


def test_an_interrupt_and_the_deadline_do_not_wait_for_a_tool(box, gate):
    in_thread = "import threading; t = threading.Thread(target=wait); t.start(); t.join()"
    with box.kernel() as kernel:
        interrupter = threading.Thread(
            target=lambda: gate["reached"].wait(60) and kernel.interrupt()
        )
        interrupter.start()
        assert kernel.run_code(in_thread).error.name == "KeyboardInterrupt"
        interrupter.join()
        assert value(kernel, "t.join(); double(1)") == "2"
        assert kernel.run_code(in_thread, timeout_s=0.3).fault.type == "timeout"
    assert box.run_code("while True: nothing()", timeout_s=0.3).fault.type == "timeout"
    gate["open"].set()
    gate["reached"].clear()
    gate["open"].clear()


def test_a_tool_cannot_wait_for_the_kernel_that_waits_for_it():
    async def later():
        return await asyncio.to_thread(lambda: kernel.run_code("1").stdout)

    tools = {"now": lambda: kernel.run_code("1").stdout, "later": later}
    with kern_kernel.Sandbox(tools=tools, engine="builtin", prewarm=0) as box:
        with box.kernel() as kernel:
            for code in ("now()", "later()"):
                assert "kernel whose cell waits" in kernel.run_code(code).error.value
            assert box.run_code("now(), later()") and kernel.run_code("1")


def test_bad_tools_are_refused(where):
    for tools in ([len], {"a b": len}, {"class": len}, {"a": 1}, {"__builtins__": len}):
        with pytest.raises(kern_kernel.SandboxError, match="^tools "):
            kern_kernel.Sandbox(tools=tools, **where).__enter__()


def test_asyncio_runs_tools_on_the_callers_loop_and_cancels_them(where):
    async def main():
        loop, begun, cancelled = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
        printed = []

        async def on_our_loop():
            return asyncio.get_running_loop() is loop

        async def hang():
            begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        tools = {"on_our_loop": on_our_loop, "hang": hang, "plain": lambda: 1}
        sandbox = kern_kernel.AsyncSandbox(tools=tools, on_stdout=printed.append, **where)
        async with sandbox as box, box.kernel() as kernel:
            assert await kernel.run_code("print(on_our_loop(), plain())")
            assert b"".join(printed) == b"True 1\n"
            task = asyncio.create_task(kernel.run_code("x = 6; hang()"))
            await begun.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await cancelled.wait()
            assert (await kernel.run_code("x * 7")).for_model() == "42"

    asyncio.run(main())
