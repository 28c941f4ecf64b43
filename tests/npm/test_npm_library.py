"""The npm package's suites, with a private server and a remote one, and what it leaves behind."""

import json
import subprocess

import psutil
import pytest

from support import NODE, NODE_NEWEST, ROOT, assert_gone, descendants, wait_for
from support.serve import Server

PACKAGE = ROOT / "clients/node"


@pytest.fixture(autouse=True)
def todays_binary(user):
    """The package would prefer one that `npm pack` left in the checkout."""
    user.env["KERN_KERNEL_BIN"] = str(user.binary)


def script(code):
    return NODE, "-e", f"const kern = require({json.dumps(str(PACKAGE))}); {code}"


def files_in(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


@pytest.mark.parametrize("suite", ["behaviours.js", "additions.js"])
@pytest.mark.parametrize("place", ["private", "remote"])
def test_suite(user, suite, place):
    node, options, server = NODE, {}, None
    if place == "remote":
        server = Server(user, "--engine=builtin", "--prewarm=0")
        node, options = NODE_NEWEST, {"url": server.url, "token": server.token}
    done = user.run(
        *(node, "--test-reporter=tap", PACKAGE / "test" / suite),
        env={"OPTIONS": json.dumps(options)},
        timeout=280,
    )
    assert "\n# fail 0\n# cancelled 0\n# skipped 0\n" in done.stdout
    assert server is None or server.sandboxes() == {}


HUNDRED = """
const assert = require("node:assert/strict");
const descriptors = () => require("node:fs").readdirSync("/proc/self/fd").length;
const calls = (call) => Promise.all(Array.from({ length: 100 }, (_, n) => call(n)));
(async () => {
  await kern.withSandbox(() => {}); // Node keeps what it opens for its first child.
  const before = descriptors();
  const options = { engine: "builtin", timeoutS: 200, tools: { twice: (n) => 2 * n } };
  await kern.withSandbox(options, async (box) => {
    const kernel = await box.kernel();
    await calls(async (n) => {
      const fresh = n % 10 ? box.run(["echo", `${2 * n}`]) : box.runCode(`print(twice(${n}))`);
      const warm = kernel.runCode(`print(twice(${n}))`);
      await box.writeFile(`${n}`, `${n}`);
      for (const { stdout } of await Promise.all([fresh, warm]))
        assert.equal(stdout, `${2 * n}\\n`);
    });
    assert.equal((await box.listFiles()).length, 100);
    assert.ok(descriptors() < before + 12, "idle connections are closed");
    console.log("done");
    require("node:fs").readSync(0, Buffer.alloc(1));
  });
  await new Promise(setImmediate);
  assert.equal(descriptors(), before);
  console.log("closed");
  require("node:fs").readSync(0, Buffer.alloc(1));
})();
"""


def test_a_hundred_calls_at_once_leave_nothing(user):
    caller = user.popen(*script(HUNDRED), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1)
    assert caller.stdout.readline() == "done\n"
    [server] = psutil.Process(caller.pid).children()
    wait_for(lambda: len(server.children()) <= 2, "the kernel and a spare to be all that is left")
    started = descendants(caller.pid)
    caller.stdin.write("\n")
    assert caller.stdout.readline() == "closed\n"
    assert descendants(caller.pid) == [] and files_in(user.tmp) == []
    assert_gone(started)
    caller.stdin.close()
    assert caller.wait() == 0


@pytest.mark.parametrize("end", ["unclosed", "SIGKILL"])
def test_the_private_server_ends_with_its_caller(user, end):
    code = """new kern.Sandbox().open().then(async (box) => {
      await box.writeFile("a", "b");
      await (await box.kernel()).shell("sleep 600 &");
      console.log("ready");
      process.stdin.resume();
    })"""
    caller = user.popen(*script(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert caller.stdout.readline() == "ready\n"
    started = descendants(caller.pid)
    assert not started[0].net_connections("inet")
    [socket] = [path for path in user.base.rglob("socket") if "private" in path.parent.name]
    assert socket.parent.stat().st_mode & 0o077 == 0
    if end == "SIGKILL":
        caller.kill()
    caller.stdin.close()
    assert caller.wait(60) == (-9 if end == "SIGKILL" else 0)
    assert_gone(started)
    assert files_in(user.tmp) == [] and not socket.exists()
