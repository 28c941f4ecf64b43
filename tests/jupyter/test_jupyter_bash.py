"""kern-bash, as Jupyter and `run` start it."""

import contextlib
import signal

import nbformat
import psutil
from stock_client import launched


def test_variables_last_through_interrupts_and_not_through_a_restart(user, install_kernel):
    user.kern_kernel("install", "--user", "--language", "bash")
    with launched("kern-bash") as front:
        front.run("mkdir sub; cd sub; x=1; f() { echo $x ${PWD##*/}; }")
        cell = front.begin("echo; while :; do :; done")
        front.manager.interrupt_kernel()
        assert front.finish(cell).error == "KeyboardInterrupt"
        cell = front.begin("echo; sleep 100")
        for process in front.processes():  # as VS Code interrupts
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGINT)
        assert front.finish(cell).reply["status"] == "error"
        assert front.run("exit 3").reply["evalue"] == "3"
        assert front.run("f").text() == "1 sub\n"
        front.manager.restart_kernel()
        front.client.wait_for_ready(timeout=60)
        assert front.run("echo $x; ls").text() == "\nsub\n"

    cells = [nbformat.v4.new_code_cell(code) for code in ("x=1", "echo [$x]")]
    for kernel, printed in (("kern-bash", "[1]"), ("bash", "[]")):
        spec = {"name": kernel, "language": "bash", "display_name": "Bash"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec})
        nbformat.write(notebook, user.work / "in.ipynb")
        assert printed in user.kern_kernel("run", "in.ipynb").stdout
