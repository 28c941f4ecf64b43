"""Run code in a rootless sandbox, on this machine or on a server.

    import kern_kernel

    with kern_kernel.Sandbox() as box, box.kernel() as kernel:
        kernel.run_code("x = 6")
        print(kernel.run_code("x * 7").for_model())

The API is that of kern-sandbox, with additions. docs/libraries.md lists the differences.
"""

from ._async import AsyncForks, AsyncKernel, AsyncSandbox
from ._errors import MountRefused, SandboxError
from ._kernel import Forks, Kernel
from ._results import CellError, ExecutionResult, FileInfo, Result, SandboxFault
from ._sandbox import Sandbox, run_code

__all__ = [
    "AsyncForks",
    "AsyncKernel",
    "AsyncSandbox",
    "CellError",
    "ExecutionResult",
    "FileInfo",
    "Forks",
    "Kernel",
    "MountRefused",
    "Result",
    "Sandbox",
    "SandboxError",
    "SandboxFault",
    "run_code",
]


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import metadata  # slow to import, and seldom wanted

    try:
        return metadata.version("kern-kernel")
    except metadata.PackageNotFoundError:
        return "0+unknown"
