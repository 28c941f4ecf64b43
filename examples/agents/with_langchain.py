"""A LangChain agent whose code runs in a sandbox. Pass `ask` a chat model, or the name of one."""

from __future__ import annotations

from typing import Any

from langchain.agents import create_agent

import kern_kernel


def ask(model: Any, question: str) -> str:
    with kern_kernel.Sandbox() as box, box.kernel() as kernel:

        def python(code: str) -> str:
            """Run Python in a sandbox. Variables last from call to call."""
            if kernel.ended:
                kernel.restart()
            return kernel.run_code(code).for_model()

        state = create_agent(model, tools=[python]).invoke({"messages": [("user", question)]})
        return str(state["messages"][-1].content)
