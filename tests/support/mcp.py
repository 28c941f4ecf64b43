"""The official Python MCP client, for tests that are not coroutines."""

import contextlib
import re

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Server:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, tool, progress=None, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments, 120, progress)

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result()

    def text(self, tool, failing=False, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error == failing, result
        return result.content[-1].text

    def run(self, code, **arguments):
        return self.text("run_code", code=code, **arguments)

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}


def serve(user, *flags, env=None, mode="auto"):
    """Start `kern-kernel mcp`, and connect to it."""
    parameters = StdioServerParameters(
        command=str(user.binary),
        args=["mcp", *map(str, flags)],
        env={**user.env, **(env or {})},
        cwd=user.home,
    )
    return connect(parameters, mode)


@contextlib.contextmanager
def connect(transport, mode="auto"):
    with start_blocking_portal() as portal:
        with portal.wrap_async_context_manager(Client(transport, mode=mode)) as client:
            yield Server(portal, client)


def over_http(server, name):
    headers = {"Authorization": f"Bearer {server.token}"}
    http = httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False)
    return connect(streamable_http_client(f"{server.url}/mcp/{name}", http_client=http))


def fork(mcp, **arguments):
    return re.match(r"Made (.*?)\. ", mcp.text("fork", **arguments))[1].split(", ")
