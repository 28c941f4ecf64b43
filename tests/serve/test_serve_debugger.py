"""Jupyter's debug protocol through a kernel's WebSocket."""

import sys

from support.serve import Server, caused_by, text_of

CELL = "import prices\nprint(prices.with_tax(50))"


def ask(channels, command, **arguments):
    content = {"type": "request", "seq": 1, "command": command, "arguments": arguments}
    request = channels.send("debug_request", content, channel="control")
    reply = channels.until(lambda m: caused_by(m, request) and m["type"] == "debug_reply")[-1]
    assert (reply["channel"], reply["content"]["success"]) == ("control", True), reply
    return reply["content"]["body"]


def wait_for_event(channels, name):
    messages = channels.until(lambda m: m["content"].get("event") == name)
    return messages[-1]["content"]["body"]


def offers_debugger(server):
    specs = server.call("GET", "/api/kernelspecs").json()["kernelspecs"]
    return specs["kern-python"]["spec"]["metadata"]["debugger"]


def test_a_stop_outlasts_its_client_and_a_restart_ends_it(user):
    (user.work / "prices.py").write_text("def with_tax(net):\n    return net + net // 5\n")
    server = Server(user, "--shell", "plain", "--workspace", user.work)
    assert offers_debugger(server) is True
    kernel = server.start_kernel()
    with server.connect(kernel) as first:
        ask(first, "initialize", adapterID="kern")
        ask(first, "attach")
        source = {"path": str(user.work / "prices.py")}
        ask(first, "setBreakpoints", source=source, breakpoints=[{"line": 2}])
        request = first.execute(CELL)
        wait_for_event(first, "stopped")

    with server.connect(kernel) as second:
        state = ask(second, "debugInfo")
        assert state["breakpoints"] == [{"source": source["path"], "breakpoints": [{"line": 2}]}]
        [thread] = state["stoppedThreads"]
        top = ask(second, "stackTrace", threadId=thread)["stackFrames"][0]
        assert (top["source"]["path"], top["line"]) == (source["path"], 2)
        resume = {"seq": 2, "command": "continue", "arguments": {"threadId": thread}}
        second.send("debug_request", resume, channel="control")
        assert text_of(second.collect(request)) == "60\n"

        second.execute(CELL)
        wait_for_event(second, "stopped")
        server.call("POST", f"/api/kernels/{kernel}/restart")
        wait_for_event(second, "terminated")
        after = ask(second, "debugInfo")
        assert (after["isStarted"], after["stoppedThreads"]) == (False, [])
        assert after["tmpFilePrefix"] != state["tmpFilePrefix"]  # so JupyterLab dumps cells again
    assert server.execute(kernel, CELL)["stdout"] == "60\n"


def test_it_is_not_offered_without_debugpy(user):
    user.run(sys.executable, "-m", "venv", "--without-pip", user.home / "bare")
    assert offers_debugger(Server(user, "--python", user.home / "bare/bin/python")) is False
