"""The real `jupyter console` and `jupyter nbconvert`, with the kernelspec that `install` writes."""

import nbformat
import pexpect
import pytest
from stock_client import PATIENCE

from support import VENV_BIN, assert_gone, descendants


@pytest.fixture
def installed(user, engine):
    user.kern_kernel("install", "--user", "--engine", engine)
    return user


def test_console(installed):
    console = pexpect.spawn(
        str(VENV_BIN / "jupyter-console"),
        ["--kernel", "kern-python", "--simple-prompt", "--no-confirm-exit"],
        cwd=installed.work,
        env={**installed.env, "TERM": "dumb"},
        timeout=PATIENCE,
        encoding="utf-8",
    )

    def enter(number, line):
        console.expect_exact(f"In [{number}]:")
        console.sendline(line)

    with console:
        console.expect_exact("in a sandbox")
        enter(1, "kept = int(input('How ' + 'many? '))")
        console.expect_exact("How many? ")
        console.sendline("21")
        enter(2, "kept / 0")
        console.expect_exact("division by zero")
        enter(3, "import time; print('asl' + 'eep'); time.sleep(300)")
        console.expect_exact("asleep")
        console.sendintr()
        console.expect_exact("KeyboardInterrupt")
        enter(4, "kept * 2")
        console.expect(r"Out\[4\]: \s*42")
        processes = descendants(console.pid)
        enter(5, "exit")
        console.expect(pexpect.EOF)
    assert console.exitstatus == 0
    assert_gone(processes)


def test_nbconvert(installed):
    sources = [
        "kept = 21; print('hello')",
        "kept / 0",
        "from IPython.display import HTML; display(HTML('<b>rich</b>')); kept * 2",
        "%%kern timeout=0.2s\nwhile True: pass",
    ]
    path = installed.work / "notebook.ipynb"
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    installed.jupyter(
        *("nbconvert", "--execute", "--inplace", "--allow-errors", path),
        "--ExecutePreprocessor.kernel_name=kern-python",
    )

    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    printed, failed, rich, late = (cell.outputs for cell in notebook.cells)
    assert [cell.execution_count for cell in notebook.cells] == [1, 2, 3, 4]
    assert "".join(output.text for output in printed) == "hello\n"
    assert [output.ename for output in failed + late] == ["ZeroDivisionError", "SandboxTimeout"]
    assert (rich[0].data["text/html"], rich[1].data["text/plain"]) == ("<b>rich</b>", "42")
    assert notebook.metadata.language_info.version.startswith("3.")
