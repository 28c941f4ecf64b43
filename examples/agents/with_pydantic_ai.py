"""A pydantic-ai agent whose code runs in a sandbox. Pass `ask` a model, or the name of one."""

from __future__ import annotations

from typing import Any

from pydantic_ai import Agent

import kern_kernel


async def ask(model: Any, question: str) -> str:
    async with kern_kernel.AsyncSandbox() as box, box.kernel() as kernel:

        async def python(code: str) -> str:
            """Run Python in a sandbox. Variables last from call to call."""
            if kernel.ended:
                await kernel.restart()
            return (await kernel.run_code(code)).for_model()

        return str((await Agent(model, tools=[python]).run(question)).output)
