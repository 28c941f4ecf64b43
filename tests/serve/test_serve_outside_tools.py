"""Other people's programs against the server: agent frameworks, and an API fuzzer."""

import json
import os
from pathlib import Path

import pytest

from support import TOOLS
from support.serve import Server

AGENTS = TOOLS / "agents/bin"


@pytest.mark.slow
def test_autogen_and_ag2_work_with_their_defaults(user):
    server = Server(user, "--prewarm", "0", "--shell", "plain")
    script = Path(__file__).with_name("agent_executors.py")
    lines = user.run(AGENTS / "python", script, server.port, server.token, timeout=600).stdout
    assert len(lines.splitlines()) == 2
    for line in lines.splitlines():
        codes, outputs = zip(*json.loads(line), strict=True)
        assert codes == (0, 0, 1, 0, 1)
        assert outputs[1].strip() == "42" and outputs[3] == "6"
        assert "ZeroDivisionError" in outputs[2] and "NameError" in outputs[4]
    assert server.kernels() == []


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(user):
    """For a longer run, set FUZZ_EXAMPLES and FUZZ_SEED."""
    limits = ("--timeout", "2s", "--max-kernels", "16", "--prewarm", "0", "--engine", "builtin")
    server = Server(user, "--shell", "plain", *limits)
    server.sandbox("known").put("file")
    # Most requests go to things that exist, and so get past the 404.
    (user.work / "schemathesis.toml").write_text(f"""
[[operations]]
include-path-regex = "{{sandbox}}/"
parameters = {{ "path.sandbox" = "known" }}
[[operations]]
include-path-regex = "kernels/{{id}}/"
parameters = {{ "path.id" = "{server.start_kernel()}" }}
""")
    (user.work / "openapi.yaml").write_text(server.call("GET", "/api/openapi.yaml").text)
    examples = os.environ.get("FUZZ_EXAMPLES")
    report = user.run(
        *(AGENTS / "schemathesis", "run", "openapi.yaml", "--url", server.url, "--no-color"),
        *("--header", f"Authorization: token {server.token}", "--max-redirects", "2"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "examples,coverage,fuzzing,stateful" if examples else "examples,fuzzing"),
        *("--max-examples", examples or "4", "--seed", os.environ.get("FUZZ_SEED", "1")),
        *("--request-timeout", "120", "--suppress-health-check", "all"),
        timeout=3000,
    ).stdout
    print(report)
    assert server.metric(
        'kern_kernel_http_requests_total{route="GET /api/sandboxes/{sandbox}/files",outcome="ok"}'
    )
    assert "level=ERROR" not in server.log() and "panic" not in server.log()
