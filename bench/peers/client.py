"""Time small cells through a Python client: python client.py pyzmq|jupyter_client CONNECTION_FILE.

Each line of input is a number of samples to take, and is answered by a JSON list of seconds.
"""

from __future__ import annotations

import hmac
import itertools
import json
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import zmq

PATIENCE_S = 120


class BareClient:
    """The least that a correct client does: it signs, verifies and decodes every message."""

    def __init__(self, file: str) -> None:
        connection = json.loads(Path(file).read_text())
        self._key, self._session = connection["key"].encode(), uuid.uuid4().hex
        context: Any = zmq.Context.instance()
        context.linger, context.rcvtimeo = 0, PATIENCE_S * 1000
        self._shell, self._iopub = context.socket(zmq.DEALER), context.socket(zmq.SUB)
        self._iopub.subscribe(b"")
        self._shell.connect(f"tcp://127.0.0.1:{connection['shell_port']}")
        self._iopub.connect(f"tcp://127.0.0.1:{connection['iopub_port']}")
        while True:  # until the subscription has taken effect
            self._receive(self._shell, self._send("kernel_info_request", {}))
            if self._iopub.poll(200):
                break

    def _sign(self, parts: list[bytes]) -> bytes:
        return hmac.digest(self._key, b"".join(parts), "sha256").hex().encode()

    def _send(self, kind: str, content: dict[str, Any]) -> str:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "session": self._session}
        header.update(username="bench", version="5.3", date=datetime.now(UTC).isoformat())
        parts = [json.dumps(header).encode(), b"{}", b"{}", json.dumps(content).encode()]
        self._shell.send_multipart([b"<IDS|MSG>", self._sign(parts), *parts])
        return header["msg_id"]

    def _receive(self, socket: Any, request: str) -> tuple[str, dict[str, Any]]:
        while True:
            frames = socket.recv_multipart()
            signature, *parts = frames[frames.index(b"<IDS|MSG>") + 1 :][:5]
            if signature != self._sign(parts):
                raise SystemExit("a message has a bad signature")
            if (json.loads(parts[1]) or {}).get("msg_id") == request:
                return json.loads(parts[0])["msg_type"], json.loads(parts[3])

    def run(self, code: str) -> list[str]:
        options = {"silent": False, "store_history": True, "allow_stdin": False}
        request = self._send("execute_request", {"code": code, "user_expressions": {}, **options})
        values = []
        while (message := self._receive(self._iopub, request))[1].get("execution_state") != "idle":
            if message[0] == "execute_result":
                values.append(message[1]["data"]["text/plain"])
        return values if self._receive(self._shell, request)[1]["status"] == "ok" else []


class StockClient:
    def __init__(self, file: str) -> None:
        from jupyter_client.blocking.client import BlockingKernelClient

        self._client = BlockingKernelClient(connection_file=file)
        self._client.load_connection_file()
        self._client.start_channels()
        self._client.kernel_info(reply=True, timeout=PATIENCE_S)
        self._client.wait_for_ready(PATIENCE_S)

    def run(self, code: str) -> list[str]:
        outputs: list[dict[str, Any]] = []
        reply = self._client.execute_interactive(
            code, allow_stdin=False, output_hook=outputs.append, timeout=PATIENCE_S
        )
        results = [each["content"] for each in outputs if each["msg_type"] == "execute_result"]
        values = [result["data"]["text/plain"] for result in results]
        return values if reply["content"]["status"] == "ok" else []


def main() -> None:
    kind, file = sys.argv[1:]
    client = BareClient(file) if kind == "pyzmq" else StockClient(file)
    numbers = itertools.count()
    for line in sys.stdin:
        samples = []
        for n in itertools.islice(numbers, int(line)):
            code = f"x = {n}; x + 1"
            start = time.perf_counter()
            values = client.run(code)
            samples.append(time.perf_counter() - start)
            if values != [str(n + 1)]:
                raise SystemExit(f"wrong answer to {code!r}: {values}")
        print(json.dumps(samples), flush=True)


if __name__ == "__main__":
    main()
