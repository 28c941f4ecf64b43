"""Reads case files, and judges what a kernel answered.

A case file holds [[case]] tables. A case has a name, tags, [[case.step]] tables, and optionally
`since`, the oldest version of the language that can run it. A step has one of
  code             a cell to execute; `content` overrides request fields such as silent
  request          another message type, with `content`, `metadata`, `buffers` (hex), `channel`
  action           interrupt, restart or heartbeat
and may add
  stdin            the answers to its prompts
  within           its deadline, in seconds
  wait = false     send the next step at once
  interrupt_after  seconds from the step's first stream text or prompt, one interrupt each
  linger           seconds to go on listening after idle; also permits output after idle
  unchecked        send it and expect nothing, not even busy and idle
  save = "x"       later steps may write @x@ for this step's stdout (@request@ is a step's own id)
Expectations are the keys of observe(). By default the status is ok (error if `ename` is given)
and a step without `outputs` shows only what it mentions. Scalars and lists must be equal; a table
matches the keys it names, or applies re (search), has (these items, in order), len, any, all, not.
"""

import json
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Table = dict[str, Any]

VERBS = {"code", "request", "action"}
OPTIONS = {"content", "metadata", "buffers", "channel", "stdin", "interrupt_after", "within"}
OPTIONS |= {"wait", "linger", "save", "unchecked"}
EXPECTED = {"status", "ename", "evalue", "traceback", "stdout", "stderr", "result", "outputs"}
EXPECTED |= {"messages", "reply", "prompts", "completions"}


def load_cases(folder: Path) -> list[Table]:
    """Return the cases of every file in a folder."""
    files = [tomllib.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.toml"))]
    cases = [case for file in files for case in file["case"]]
    require(len({case["name"] for case in cases}) == len(cases) > 0, "no cases, or a repeated name")
    for name, step in ((case["name"], step) for case in cases for step in case["step"]):
        # A misspelt expectation would otherwise pass.
        unknown = step.keys() - VERBS - ({"within"} if "action" in step else OPTIONS | EXPECTED)
        require(not unknown, f"{name}: unknown keys {sorted(unknown)}")
        require(len(step.keys() & VERBS) == 1, f"{name}: a step takes one of {sorted(VERBS)}")
    return cases


def require(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)


def brief(value: Any) -> str:
    return text if len(text := ascii(value)) <= 240 else f"{text[:150]} ... {text[-80:]}"


def difference(want: Any, got: Any, path: str = "") -> str | None:
    """Say where `got` first departs from the pattern `want`."""
    if isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        return next(
            filter(None, (difference(w, got[i], f"{path}[{i}]") for i, w in enumerate(want))), None
        )
    ok = (
        want == got
        and isinstance(want, bool) == isinstance(got, bool)
        or want == {}
        and isinstance(got, dict)
    )
    for key, arg in want.items() if isinstance(want, dict) else ():
        if key == "re":
            ok = isinstance(got, str) and re.search(arg, got, re.DOTALL) is not None
        elif key == "has":
            rest = iter(got if isinstance(got, list) else [])
            ok = all(any(not difference(item, g) for g in rest) for item in arg)
        elif key == "len":
            ok = isinstance(got, str | list | dict) and len(got) == arg
        elif key in ("any", "all"):
            ok = (any if key == "any" else all)(not difference(item, got) for item in arg)
        elif key == "not":
            ok = bool(difference(arg, got))
        elif (ok := isinstance(got, dict) and key in got) and (
            inner := difference(arg, got[key], f"{path}.{key}")
        ):
            return inner
        if not ok:
            break
    return None if ok else f"{path.lstrip('.')}: wanted {brief(want)}, got {brief(got)}"


@dataclass
class Exchange:
    """One request and everything the kernel sent in answer to it."""

    label: str
    step: Table
    request: Table
    generation: int  # how many restarts came before it
    iopub: list[Table] = field(default_factory=list)
    replies: list[Table] = field(default_factory=list)
    prompts: list[Table] = field(default_factory=list)
    idle: bool = False
    ended: bool = False
    died: bool = False


def observe(ex: Exchange) -> Table:
    """Reduce an exchange to what a user would see, joining adjacent text of one stream."""
    messages: list[Table] = []
    for msg in ex.iopub:
        content, buffers = msg["content"], [bytes(b).hex() for b in msg["buffers"]]
        kind = content["name"] if msg["msg_type"] == "stream" else msg["msg_type"]
        if msg["msg_type"] == "stream" and messages and messages[-1]["type"] == kind:
            messages[-1]["text"] += content["text"]
        elif kind not in ("status", "execute_input"):
            messages.append(
                {**content, "type": kind, "buffers": buffers, "envelope": msg["metadata"]}
            )
    reply, code = (
        ex.replies[0]["content"] if ex.replies else {"status": "ok"},
        ex.request["content"].get("code"),
    )
    shown = [m for m in messages if not m["type"].startswith("comm_")]
    error, matches = (
        next((m for m in shown if m["type"] == "error"), reply),
        reply.get("matches", []),
    )
    return {
        "status": "died" if ex.died else reply.get("status"),
        **{key: reply.get(key) for key in ("ename", "evalue")},
        **{
            name: "".join(m["text"] for m in shown if m["type"] == name)
            for name in ("stdout", "stderr")
        },
        "traceback": re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.get("traceback", []))),
        "result": next(
            (m["data"]["text/plain"] for m in shown if m["type"] == "execute_result"), None
        ),
        "outputs": [" ".join([m["type"], *sorted(m.get("data", ()))]) for m in shown],
        "completions": [
            code[: reply["cursor_start"]] + m + code[reply["cursor_end"] :] for m in matches
        ],
        "messages": messages,
        "reply": reply,
        "prompts": ex.prompts,
    }


def check_expectations(ex: Exchange) -> None:
    step, seen = (
        json.loads(json.dumps(ex.step).replace("@request@", ex.request["msg_id"])),
        observe(ex),
    )
    want: Table = {
        "status": "error" if "ename" in step else "ok",
        "prompts": {"len": len(step.get("stdin", []))},
    }
    if "outputs" not in step:
        unwanted = "display_data|clear_output" + ("" if "ename" in step else "|error")
        outputs = {"has": ["error"] if "ename" in step else [], "not": {"has": [{"re": unwanted}]}}
        want |= {"stdout": "", "stderr": "", "result": None, "outputs": outputs}
    found = difference(want | {key: step[key] for key in step if key in EXPECTED}, seen)
    require(
        not found,
        f"{found}" + (f" ({seen['ename']}: {brief(seen['evalue'])})" if seen["ename"] else ""),
    )


def check_protocol(ex: Exchange, count: int) -> int:
    """Check the rules that hold for every request; return the execution count after it."""
    kinds = [m["content"].get("execution_state", m["msg_type"]) for m in ex.iopub]
    require(kinds[0] == "busy", f"busy is not first: {brief(kinds)}")
    require(kinds.count("busy") == kinds.count("idle") == 1, f"repeated status: {brief(kinds)}")
    require(kinds[-1] == "idle" or "linger" in ex.step, f"idle is not last: {brief(kinds)}")
    asked, replies = (
        ex.request["msg_type"],
        [m["msg_type"].removesuffix("_reply") + "_request" for m in ex.replies],
    )
    require(
        replies == [asked] * asked.endswith("_request"), f"{asked} got the replies of {replies}"
    )
    if asked != "execute_request":
        return count
    sent, reply = ex.request["content"], ex.replies[0]["content"]
    if (
        reply["status"] == "aborted"
        or not sent["code"].strip()
        and reply["execution_count"] == count
    ):
        return count  # a blank cell may or may not take a number
    stored = sent["store_history"] and not sent["silent"]
    numbered = [
        m for m in ex.iopub if stored and m["msg_type"] in ("execute_input", "execute_result")
    ]
    numbers = [m["content"].get("execution_count") for m in ex.replies + numbered]
    require(
        set(numbers) == {count + stored}, f"execution_count: wanted {count + stored}, got {numbers}"
    )
    echoes = [
        (i, m["content"]["code"])
        for i, m in enumerate(ex.iopub)
        if m["msg_type"] == "execute_input"
    ]
    require(
        echoes == ([] if sent["silent"] else [(1, sent["code"])]),
        f"wrong execute_input: {brief(echoes)}",
    )
    require(
        reply["status"] != "error" or {"ename", "evalue", "traceback"} <= reply.keys(),
        "incomplete error reply",
    )
    return count + stored
