"""What worked with a release still works: the expectations are what its binary says and does."""

import json
import re

import pytest
from promise_checks import assert_kept, incompatible_changes, json_lines, losses, mcp

from support import ROOT

FLAG = re.compile(r"^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  .*?(?:\(default ([^\s:]+)\))?$", re.M)
UNUSABLE = "no/such value"

# Between them, these fill every field of a result.
CELLS = [
    "import sys; print('out'); print('err', file=sys.stderr); open('a.txt', 'w').write('abc')",
    "class Rich:\n    def __repr__(self): return 'x'\n"
    "    def _repr_html_(self): return '<b>x</b>'\nRich()",
    "raise KeyError('k')",
    "import os; os._exit(3)",
]


def commands(user, binary):
    listing = user.run(binary, "--help").stdout.split("Available Commands:")[1].split("\n\n")[0]
    return re.findall(r"^  (\S+)", listing, re.M)


def flags(user, binary, *command):
    """Return the short form, the kind of value and the default of each flag in a command's help."""
    found = FLAG.findall(user.run(binary, *command, "--help").stdout)
    return {name: (short, value, default) for short, name, value, default in found}


def test_the_go_api(release):
    assert incompatible_changes(release / "api", ROOT) == ""


def test_every_command_and_flag(user, old, new):
    assert set(commands(user, old)) <= set(commands(user, new))
    for command in [[], *([name] for name in commands(user, old))]:
        before, now = flags(user, old, *command), flags(user, new, *command)
        assert "--help" in before
        assert before.keys() <= now.keys(), command
        for name, (short, value, default) in before.items():
            new_short, new_value, new_default = now[name]
            assert short in ("", new_short) and default in ("", new_default), (command, name)
            assert bool(value) == bool(new_value), (command, name)
            if "|" in value:
                assert set(value.split("|")) <= set(new_value.split("|")), (command, name)


def test_every_variable_is_still_read(user, old, new):
    """A value that cannot be used ends the command as it did."""

    def variables(command):
        return {"KERN_KERNEL_" + f[2:].upper().replace("-", "_") for f in flags(user, old, command)}

    box = variables("exec") & variables("serve") - {"KERN_KERNEL_HELP"}
    cases = [(name, "exec", "-c", "1") for name in box]
    cases += [(name, "serve") for name in variables("serve") - variables("exec")]
    cases += [("KERN_KERNEL_TIMEOUT", command) for command in ("repl", "mcp", "serve", "install")]
    inherited = re.findall(r"(?:KERN_MCP|\s)(_[A-Z_]+)", user.run(old, "mcp", "--help").stdout)
    cases += [("KERN_MCP" + name, "mcp") for name in inherited]

    def outcomes(binary):
        seen = {}
        for name, *args in cases:
            # The built-in engine refuses an image without asking a registry for it.
            env = {"KERN_KERNEL_ENGINE": "builtin", "KERN_KERNEL_LISTEN": "127.0.0.1:0"}
            if name == "KERN_KERNEL_NODE":
                env["KERN_KERNEL_LANGUAGE"] = "node"
            done = user.run(binary, *args, env={**env, name: UNUSABLE}, status=None, timeout=60)
            seen[f"{name} {args[0]}"] = done.returncode
        return seen

    before = outcomes(old)
    assert all(status for case, status in before.items() if case.startswith("KERN_KERNEL_"))
    assert losses(before, outcomes(new)) == []


def test_the_results_and_exit_codes_of_exec(user, old, new):
    cases = [["-c", cell] for cell in CELLS] + [
        ["--timeout", "0.2s", "-c", "while True: pass"],
        ["--max-output", "1k", "-c", "print('x' * 5000)"],
        ["--language", "node", "-c", "console.log('out'); 6 * 7"],
        ["--language", "bash", "-c", "echo out; exit 4"],
        ["--", "echo", "out"],
    ]

    def results(binary):
        runs = [user.run(binary, "exec", "--json", *args, status=None) for args in cases]
        return [[done.returncode, json.loads(done.stdout)] for done in runs]

    assert_kept(results, old, new)


def test_the_requests_and_results_of_repl(user, old, new):
    requests = [
        {"code": "x = 1", "timeout_s": 20},
        {"checkpoint": "a"},
        {"code": "x = 2"},
        {"rollback": "a"},
        {"code": "x"},
        {"code": "'x' in dir()", "ephemeral": True},
        {"code": "echo out", "language": "bash"},
        *({"code": cell} for cell in CELLS),
    ]
    lines = "".join(json.dumps({"id": i, **r}) + "\n" for i, r in enumerate(requests))

    def results(binary):
        answers = json_lines(user.run(binary, "repl", "--json", input=lines).stdout)
        assert [answer["id"] for answer in answers] == list(range(len(requests)))
        for request, answer in zip(requests, answers, strict=True):
            if "code" not in request:  # the answer is prose
                answer["stdout"] = answer["stderr"] = ""
        return answers

    assert_kept(results, old, new)


def test_the_report_of_doctor(user, old, new):
    before, now = (json.loads(user.run(b, "doctor", "--json").stdout) for b in (old, new))
    assert before and losses(before, now, exact=False) == []


def test_every_mcp_tool_and_argument(user, old, new):
    def schemas(binary):
        (listing,) = mcp(user, binary, ("tools/list", {}))
        return {tool["name"]: tool["inputSchema"] for tool in listing["tools"]}

    def types(argument):
        return {argument["type"]} if isinstance(argument["type"], str) else set(argument["type"])

    before, now = schemas(old), schemas(new)
    samples = {"code": "print(1); 6 * 7", "language": "python", "timeout_s": 20, "ephemeral": False}
    samples |= {"path": "a.txt", "content": "abc", "offset": 1, "name": "a"}
    calls = []
    for name in sorted(before, key=lambda name: (name != "write_file", name == "restart", name)):
        arguments = before[name].get("properties", {})
        assert set(now[name].get("required", [])) <= set(before[name].get("required", [])), name
        for key, argument in arguments.items():
            current = now[name]["properties"][key]
            assert types(argument) <= types(current), (name, key)
            assert set(argument.get("enum", [])) <= set(current.get("enum", [])), (name, key)
        calls.append({"name": name, "arguments": {key: samples[key] for key in arguments}})
    usual = len(calls)
    calls += [{"name": "run_code", "arguments": {"code": cell}} for cell in CELLS]

    def results(binary):
        answers = mcp(user, binary, *(("tools/call", call) for call in calls))
        assert not any(answer.get("isError") for answer in answers[:usual]), answers
        return answers

    assert_kept(results, old, new)


@pytest.mark.parametrize("command", ["exec", "run"])
def test_the_paths_in_a_box(user, old, new, engine, command):
    (user.base / "data").mkdir()
    (user.base / "data/mounted.txt").write_text("mounted")
    (user.work / "own.txt").write_text("own")
    (user.work / "cell.py").write_text("""
import os, installed
open("/home/box/note", "w").write("home")
paths = ["own.txt", "/workspace/own.txt", "/data/mounted.txt", "../data/mounted.txt", "~/note"]
print([open(os.path.expanduser(path)).read() for path in paths])
print(os.path.samefile(installed.__file__, "/workspace/.deps/installed.py"))
""")
    box = ["--engine", engine, "--workspace", user.work, "--mount", f"{user.base}/data:/data:ro"]
    box += ["--shell", "plain", "--setup", "touch .deps/installed.py"]
    for binary in (old, new):
        printed = user.run(binary, command, *box, "cell.py").stdout
        assert "['own', 'own', 'mounted', 'mounted', 'home']\nTrue\n" in printed, binary
