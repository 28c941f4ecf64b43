"""Runs AutoGen's and AG2's Jupyter executors, with their defaults, against PORT with TOKEN."""

import asyncio
import json
import sys

CELLS = ["x = 6", "print(x * 7)", "1 / 0", "x"]
PLACE = {"host": "127.0.0.1", "use_https": False, "port": int(sys.argv[1]), "token": sys.argv[2]}


async def with_autogen():
    from autogen_core import CancellationToken
    from autogen_core.code_executor import CodeBlock
    from autogen_ext.code_executors.docker_jupyter import (
        DockerJupyterCodeExecutor,
    )
    from autogen_ext.code_executors.docker_jupyter._jupyter_server import JupyterConnectionInfo

    async def run(code):
        blocks = [CodeBlock(code=code, language="python")]
        return await executor.execute_code_blocks(blocks, CancellationToken())

    async with DockerJupyterCodeExecutor(JupyterConnectionInfo(**PLACE)) as executor:
        results = [await run(code) for code in CELLS]
        await executor.restart()
        return [*results, await run("x")]


def with_ag2():
    from autogen.coding import CodeBlock
    from autogen.coding.jupyter import JupyterCodeExecutor, JupyterConnectionInfo

    def run(code):
        return executor.execute_code_blocks([CodeBlock(code=code, language="python")])

    with JupyterCodeExecutor(JupyterConnectionInfo(**PLACE)) as executor:
        results = [run(code) for code in CELLS]
        executor.restart()
        return [*results, run("x")]


for results in (asyncio.run(with_autogen()), with_ag2()):
    print(json.dumps([[result.exit_code, result.output] for result in results]))
