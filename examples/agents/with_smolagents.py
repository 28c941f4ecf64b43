"""A smolagents agent whose code runs in a sandbox. Pass `ask` any of smolagents' models."""

from __future__ import annotations

from typing import Any

from smolagents import ToolCallingAgent, tool

import kern_kernel


def ask(model: Any, question: str) -> str:
    with kern_kernel.Sandbox() as box, box.kernel() as kernel:

        def python(code: str) -> str:
            """Run Python in a sandbox. Variables last from call to call.

            Args:
                code: The code. The value of its last line is returned.
            """
            if kernel.ended:
                kernel.restart()
            return kernel.run_code(code).for_model()

        return str(ToolCallingAgent(tools=[tool(python)], model=model).run(question))
