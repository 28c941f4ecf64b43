"""Node through the commands that people type."""

import json
import shutil

import nbformat

from support import EXAMPLES


def test_run_takes_the_language_from_the_example_notebook(user, engine):
    shutil.copy(EXAMPLES / "node.ipynb", user.work)
    user.kern_kernel("run", "node.ipynb", "-o", "out.ipynb", "--engine", engine)

    notebook = nbformat.read(user.work / "out.ipynb", as_version=4)
    nbformat.validate(notebook)
    assert notebook.metadata.language_info.name == "javascript"
    shown = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    assert "<td>gzip</td>" in shown["compress"][0].data["text/html"]
    assert shown["chart"][0].data["image/svg+xml"].count("<rect") == 4
    assert [output.data["text/markdown"] for output in shown["progress"]] == ["Step **5** of 5"]
    assert f"'{user.work}'" in shown["network"][0].data["text/plain"]


def test_a_cell_imports_what_setup_installed(user):
    package = user.work / "package"
    package.mkdir()
    manifest = {"name": "only-esm", "version": "1.0.0", "type": "module", "exports": "./a.js"}
    (package / "package.json").write_text(json.dumps(manifest))
    (package / "a.js").write_text("export default await 42")

    setup = "npm install --offline --no-audit --install-links /workspace/package"
    code = "import answer from 'only-esm'\nconsole.log(answer)"
    done = user.kern_kernel(
        "exec", "--json", "--language", "node", "--workspace", ".", "--setup", setup, "-c", code
    )
    assert json.loads(done.stdout)["stdout"] == "42\n"


def test_a_script_knows_its_file_and_loads_its_neighbours(user):
    (user.work / "sub").mkdir()
    (user.work / "sub/a.cjs").write_text("module.exports = 5")
    (user.work / "sub/b.mjs").write_text("export default 6")
    (user.work / "sub/main.js").write_text(
        'import b from "./b.mjs"\n'
        'console.log(__filename, __dirname, process.argv[1], require("./a.cjs") + b)\n'
        "null.x\n"
    )
    names = "/workspace/sub/main.js /workspace/sub /workspace/sub/main.js 11\n"
    done = user.kern_kernel("exec", "--workspace", ".", "sub/main.js", status=1)
    assert done.stdout == names
    assert "at /workspace/sub/main.js:3:" in done.stderr

    done = user.kern_kernel("run", "--workspace", ".", "sub/main.js", status=1)
    assert names.replace("/workspace", str(user.work)) in done.stdout
    assert "debugger" not in done.stdout + done.stderr
