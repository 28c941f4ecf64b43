"""Runs each example with a model that sends two cells, and answers with the last one's text."""

import asyncio
import json

import with_langchain
import with_pydantic_ai
import with_smolagents
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from smolagents import ChatMessage, Model

CELLS = ["x = 6", "x * 7"]


class Smol(Model):
    def generate(self, messages, **_):
        seen = [m.content[-1]["text"] for m in messages if m.role == "tool-response"]
        if len(seen) < len(CELLS):
            call = {"name": "python", "arguments": {"code": CELLS[len(seen)]}}
        else:
            call = {"name": "final_answer", "arguments": {"answer": seen[-1].split()[-1]}}
        return ChatMessage(role="assistant", content=json.dumps(call))


def pydantic_model(messages, _):
    seen = [p.content for m in messages for p in m.parts if p.part_kind == "tool-return"]
    if len(seen) < len(CELLS):
        return ModelResponse([ToolCallPart("python", {"code": CELLS[len(seen)]})])
    return ModelResponse([TextPart(seen[-1])])


class Chain(BaseChatModel):
    _llm_type = property(lambda _: "scripted")

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *_, **__):
        seen = [m.content for m in messages if m.type == "tool"]
        if len(seen) < len(CELLS):
            call = {"name": "python", "args": {"code": CELLS[len(seen)]}, "id": str(len(seen))}
            message = AIMessage("", tool_calls=[call])
        else:
            message = AIMessage(seen[-1])
        return ChatResult(generations=[ChatGeneration(message=message)])


answers = [
    with_smolagents.ask(Smol(), "What is 6 times 7?"),
    asyncio.run(with_pydantic_ai.ask(FunctionModel(pydantic_model), "What is 6 times 7?")),
    with_langchain.ask(Chain(), "What is 6 times 7?"),
]
print(json.dumps(answers))
