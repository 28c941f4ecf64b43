"""Delivers the front end's comm messages to the `comm` package, on which widgets stand."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from _kern_shim.core.codec import decode
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.core.output import Output

__builtins__ = BUILTINS


def deliver(output: Output, fields: dict[str, Any], parts: list[bytes]) -> None:
    """Hand a comm frame to its target, as the Jupyter message that it was."""
    kind = f"comm_{fields.get('kind')}"
    content = {"comm_id": fields.get("comm_id", ""), "data": decode(parts[1])}
    if kind == "comm_open":
        content["target_name"] = fields.get("target_name", "")
    package = sys.modules.get("comm")
    if package is None or not hasattr(package, "get_comm_manager"):
        if kind == "comm_open":
            output.comm("comm_close", {"comm_id": content["comm_id"]}, None, None)
        return
    message = output.parent()
    message.update(
        msg_type=kind,
        content=content,
        metadata=decode(parts[2]),
        buffers=[memoryview(part) for part in parts[4:]],
    )
    manager = package.get_comm_manager()
    if kind == "comm_open" and content["target_name"] not in manager.targets:
        # Front ends probe for targets. The manager would log each miss into the notebook.
        output.comm("comm_close", {"comm_id": content["comm_id"]}, None, None)
    elif kind == "comm_open" or content["comm_id"] in manager.comms:
        getattr(manager, kind)(None, None, message)
