"""Running cells, uploading files, and the list of sandboxes."""

import pytest
from playwright.sync_api import expect

from support.page import Ui, showing
from support.serve import Server, wait_for_file

pytestmark = pytest.mark.xdist_group("page")


def test_a_prompt_leaves_the_keyboard_to_someone_who_is_typing(ui: Ui) -> None:
    asking = ui.run(f"{wait_for_file('go')}input('Two lines:\\nwhich? ')")
    ui.keyboard.type("x = ")
    ui.server.put(ui.kernel, "go")
    answer = asking.locator(".prompt input")
    expect(answer).to_be_visible()
    ui.keyboard.type("1")
    expect(ui.cells.last.locator("textarea")).to_have_value("x = 1")
    expect(answer).to_have_value("")

    asking.focus()
    ui.keyboard.type("dd")
    expect(ui.notice).to_contain_text("waiting for input")
    ui.keyboard.type("z")
    answer.fill("both")
    answer.press("Enter")
    expect(asking.locator(".output").last).to_have_text("'both'")

    refused = ui.run("%kern allow env SOME_NAME")
    expect(refused.locator(".outputs")).to_contain_text("cells cannot ask for grants here")
    expect(ui.page.locator(".kernel")).to_contain_text("refused: env=SOME_NAME")
    expect(ui.page.locator(".kernel")).to_contain_text("start the server with --allow")


def test_run_all_runs_once_and_leaves_what_it_skips(ui: Ui) -> None:
    kernelspec = {"name": "theirs", "display_name": "Theirs", "language": "python"}
    first = f"{wait_for_file('go')}print('ran')"
    ui.load("1", first, "1 / 0", showing({"text/plain": "kept"}), kernelspec=kernelspec)
    ui.button("Run all").dblclick()
    expect(ui.page.locator(".count")).to_have_text(["[1]", "[*]", "[*]", "[*]"])
    ui.button("Run all").click()
    ui.expect_toast("still under way")
    ui.server.put(ui.kernel, "go")
    expect(ui.cells.last.locator(".note")).to_have_text("skipped")
    expect(ui.page.locator(".count")).to_have_text(["[1]", "[2]", "[3]", "[ ]"])
    expect(ui.cells.last.locator(".output")).to_have_text("kept")

    ui.button("Start a Node kernel").click()
    expect(ui.notice).to_contain_text("written for Python, but its cells now run in Node")
    expect(ui.run("typeof 1").locator(".output")).to_have_text("'number'")
    assert ui.saved()["metadata"] == {"kernelspec": kernelspec}


def test_a_flood_of_output_is_drawn_in_part_and_can_be_interrupted(ui: Ui) -> None:
    lines = ui.run("for i in range(10**5): print(i, 'x' * 40)\n" + wait_for_file("never"))
    expect(lines.locator(".output")).to_contain_text("characters are not shown")
    ui.keyboard.type("typed")
    ui.button("Interrupt").click()
    expect(lines.locator(".output.error")).to_contain_text("KeyboardInterrupt")
    expect(ui.cells.last.locator("textarea")).to_have_value("typed")

    displays = ui.run("for i in range(300): display(i)")
    expect(displays.locator(".output").last).to_have_text("299")
    expect(displays.locator(".output")).to_have_count(110)
    ui.button("Show more (190 outputs are not shown)").click()
    expect(displays.locator(".output")).to_have_count(210)

    # More frames than are made at once.
    tables = ui.run("for i in range(9): display({'text/html': f'<b>{i}</b>'}, raw=True)")
    expect(tables.locator("iframe").nth(8).content_frame.locator("b")).to_have_text("8")


def test_an_upload_goes_on_after_a_refusal_and_names_it(ui: Ui) -> None:
    contents = {"a.txt": b"a", "big.bin": bytes(2**20 + 1), ".git": b"", "z.txt": b"z"}
    files = [{"name": name, "mimeType": "a/b", "buffer": data} for name, data in contents.items()]
    ui.page.set_input_files("#upload-file", files)
    toast = ui.page.locator(".toast")
    for words in ["Not uploaded (2 of 4)", "big.bin: ", ".git: "]:
        expect(toast).to_contain_text(words)
    expect(ui.page.locator(".file .path")).to_have_text(["a.txt", "z.txt"])


def test_no_file_is_replaced_without_its_own_question(ui: Ui) -> None:
    ui.button("Start a Python kernel").click()
    ui.server.put(ui.kernel, "a.ipynb", b"theirs")
    expect(ui.page.locator(".file .path")).to_have_text(["a.ipynb"])
    ui.page.locator("#name").fill("./a")
    ui.download("Save the notebook in the workspace")
    ui.expect_toast("could not be saved")

    ui.button("Delete a.ipynb").click()
    upload = {"name": "a.ipynb", "mimeType": "a/b", "buffer": b"mine"}
    ui.page.set_input_files("#upload-file", upload)
    for _ in range(2):  # by the second list, the upload has had its own
        with ui.page.expect_response("**/files/"):
            pass
    for question in ["Delete a.ipynb?", "Replace a.ipynb?"]:
        expect(ui.page.get_by_role("dialog")).to_contain_text(question)
        ui.confirm("Cancel")
    assert ui.server.call("GET", f"/api/kernels/{ui.kernel}/files/a.ipynb").content == b"theirs"


def test_forks_are_listed_under_their_parent(ui: Ui, server: Server) -> None:
    parent, other = server.sandbox("parent"), server.sandbox("other")
    parent.execute("x = 42")
    parent.call("POST", "/fork", 201, json={"count": 2, "names": ["a", "z"]})
    rows = ui.page.locator(".sandbox")
    expect(rows.locator(".path")).to_have_text(["other", "parent", "a", "z"])
    expect(rows.locator(".family")).to_have_text(["", "2 forks", *2 * ["fork of parent"]])
    expect(rows.locator(".state")).to_have_text(["stopped", "idle", "idle", "idle"])
    rows.last.click()
    expect(ui.state).to_have_text("z · idle")
    expect(ui.run("x").locator(".output")).to_have_text("42")
    for name in [other.name, parent.name, "a", "z"]:
        server.call("DELETE", f"/api/sandboxes/{name}", 204)
