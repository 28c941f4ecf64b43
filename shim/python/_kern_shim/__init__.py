"""Runs cells inside a box, for the host at the other end of descriptor 0.

docs/shim-protocol.md describes the frames. The modules that `main` imports are on the path to the
first result, so they import only what the interpreter has already loaded or has built in.
"""


def main() -> None:
    """Serve the host until it says to stop. Ends the process."""
    from _kern_shim.session import Session

    Session().serve()
