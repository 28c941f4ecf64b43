"""Usage: mcp_langchain.py URL TOKEN. LangChain connects anew for each call."""

import asyncio
import sys

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main(url, token):
    server = {"transport": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
    tools = {tool.name: tool for tool in await MultiServerMCPClient({"box": server}).get_tools()}
    await tools["run_code"].ainvoke({"code": "x = 6"})
    print((await tools["run_code"].ainvoke({"code": "x * 7"}))[0]["text"])


asyncio.run(main(*sys.argv[1:]))
