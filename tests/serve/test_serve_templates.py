"""A server forks every Python box from a template. Boxes of one template have one hash seed."""

from support import wait_for
from support.serve import Server

SEED = "hash('seed')"


def value(result):
    assert result["success"], result
    return result["results"][-1]["text/plain"]


def test_every_way_in_has_a_box_from_a_template(each_user):
    server = Server(each_user, "--shell=plain", "--prewarm=0", "--preload=colorsys")
    first, second = server.start_kernel(), server.start_kernel()
    seed = value(server.execute(first, SEED))
    server.call("POST", f"/api/kernels/{first}/restart")
    results = [server.execute(first, SEED), server.execute(second, SEED), server.run(SEED)]
    results.append(server.execute(first, SEED, ephemeral=True))
    assert set(map(value, results)) == {seed}
    assert server.kernel(first)["status"]["from_template"]
    assert value(server.run("import sys; 'colorsys' in sys.modules")) == "True"
    assert value(server.execute(server.start_kernel("kern-node"), "6 * 7")) == "42"

    a, b = server.sandbox("a"), server.sandbox("b", memory="200m", timeout_s=20)
    assert a.value(SEED) == b.value(SEED) == b.value(SEED, ephemeral=True)
    assert (
        a.model()["status"]["from_template"]
        and b.model()["status"]["limits"]["memory"] == 200 << 20
    )

    keys = ["one", "one", "one", "two"]
    keyed = [server.sandbox(f"k{n}", env={"KEY": key}) for n, key in enumerate(keys)]
    assert [box.value("import os; os.environ['KEY']") for box in keyed] == list(map(repr, keys))
    seeds = [box.value(SEED) for box in keyed]
    assert seeds[1] == seeds[2] and len({a.value(SEED), seeds[2], seeds[3]}) == 3


def test_a_template_has_the_set_up_and_no_users_folder(user):
    module = "import os; imported = os.urandom(8).hex()"
    threaded = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
    setup = f"mkdir -p .deps; echo '{module}' > .deps/lib.py; echo '{threaded}' > .deps/busy.py"
    tokens = user.home / "tokens"
    tokens.write_text("ann token-of-ann-0123456789\nbob token-of-bob-0123456789\n")
    tokens.chmod(0o600)
    flags = ("--setup", setup, "--preload=lib,busy", "--tokens", tokens, "--workspace", user.work)
    server = Server(user, "--shell=plain", *flags)
    wait_for(lambda: "busy is imported in each box" in server.log(), "the template's note")
    ann, bob = (server.as_user(f"token-of-{name}-0123456789") for name in ("ann", "bob"))
    show = "import lib; lib.imported"
    shared = value(ann.run(show))
    ann.run("import os; os.remove('.deps/lib.py'); open('.deps/lib.py', 'w').write('imported = 1')")
    assert (value(ann.run(show)), value(bob.run(show))) == ("1", shared)
    assert ann.sandbox("a").value(show) == bob.sandbox("b").value(show) != "1"


def test_a_template_is_on_the_workspace_that_all_share(user):
    (user.work / ".deps").mkdir()
    (user.work / ".deps/lib.py").write_text("import os; imported = os.urandom(8).hex()")
    server = Server(user, "--shell=plain", "--preload=lib", "--workspace", user.work)
    show = "import lib; lib.imported"
    assert value(server.execute(server.start_kernel(), show)) == value(server.run(show))
    wait_for(lambda: server.metric("kern_kernel_kernels_spare"), "a spare kernel")
    (user.work / ".deps/lib.py").write_text("imported = 1")
    assert value(server.run(show)) == value(server.execute(server.start_kernel(), show)) == "1"
