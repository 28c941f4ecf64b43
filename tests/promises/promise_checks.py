"""The released versions that `make tools` built, and what it means to keep their answers."""

import json
import os
import subprocess
from pathlib import Path

from support import TOOLS

LISTED = [
    line
    for line in Path(__file__).with_name("releases.txt").read_text().splitlines()
    if line and not line.startswith("#")
]
BUILT = [commit for commit in LISTED if (TOOLS / "releases" / commit / "kern-kernel").exists()]

# Fields that hold prose, a time, a measurement or a name made up at random. Only their type lasts.
VARYING = {
    *("message", "traceback", "banner", "detail", "text", "version", "implementation_version"),
    *("duration_ms", "last_activity", "date", "id", "msg_id", "session", "workspace", "usage"),
    *("execution_state", "state", "shell_version", "limits", "modified"),
}
# Fields that offer a feature. One that a release lacked may be offered now.
OFFERS = {"debugger", "supported_features"}


def losses(old, new, where="", exact=True):
    """List what the old JSON value has and the new one lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{where}.{key} is gone" for key in old if key not in new]
        for key in old.keys() & new.keys():
            varies = key in VARYING or (key in OFFERS and not old[key])
            found += losses(old[key], new[key], f"{where}.{key}", exact and not varies)
        return found
    if isinstance(old, list) and isinstance(new, list) and (len(old) == len(new) or not exact):
        pairs = enumerate(zip(old, new, strict=False))
        return [loss for i, pair in pairs for loss in losses(*pair, f"{where}[{i}]", exact)]
    same_kind = type(old) is type(new) or {type(old), type(new)} == {int, float}
    if same_kind and (old == new or not exact):
        return []
    return [f"{where} was {old!r}, and is {new!r}"]


def assert_kept(observe, old, new):
    """Observe the released binary and then today's, and fail if anything is lost."""
    before = observe(old)
    assert before, "the released binary showed nothing to compare"
    lost = losses(before, observe(new))
    assert not lost, "\n".join(lost)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def mcp(user, binary, *requests, flags=()):
    """Send (method, params) pairs to an MCP server, and return their results."""
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": "hello", "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        *({"id": i, "method": m, "params": p} for i, (m, p) in enumerate(requests)),
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    replies = json_lines(user.run(binary, "mcp", *flags, input=lines).stdout)
    by_id = {reply.get("id"): reply for reply in replies}
    return [by_id[i]["result"] for i in range(len(requests))]


def incompatible_changes(released_api, module):
    """Return apidiff's report on a module's packages, internal ones apart."""
    name = subprocess.check_output(["go", "list", "-m"], cwd=module, text=True).strip()
    argv = [TOOLS / "apidiff/apidiff", "-m", "-incompatible", released_api, name]
    env = {**os.environ, "CGO_ENABLED": "0", "GOFLAGS": "-trimpath"}  # as in `make build`
    done = subprocess.run(argv, cwd=module, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
