"""A person at a Jupyter front end, who answers `once` to every question."""

import contextlib

from jupyter_client import KernelManager

# Runs a command as a user who is not root and has no capability, but can still read the checkout.
NOT_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"]


@contextlib.contextmanager
def notebook(kernel_name, prefix=(), **ports):
    """Start a kernel. Yield a function that runs a cell, and returns its status and its text."""
    manager = KernelManager(kernel_name=kernel_name, cache_ports=False, **ports)
    manager.kernel_spec.argv[:0] = prefix
    manager.start_kernel()
    client = manager.client()
    client.start_channels()

    def run(code):
        shown = []

        def show(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("evalue") or "")
            shown.append(content.get("data", {}).get("text/plain", ""))

        reply = client.execute_interactive(
            code, timeout=120, output_hook=show, stdin_hook=lambda _: client.input("once")
        )
        return reply["content"]["status"], "".join(shown).strip()

    try:
        client.wait_for_ready(timeout=60)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
