"""What a resumed copy has, and what the original never notices."""


def test_memory_and_random_state_return(shim):
    shim.run("import random\nstock = [1]")
    copy, done = shim.checkpoint()
    assert done == {}
    drawn = shim.run("stock.append(2)\nrandom.random()").result
    shim.resume(copy)
    assert shim.run("random.random()").result == drawn
    assert shim.run("stock").result == "[1]"
    assert shim.run("1 / 0").error == "ZeroDivisionError"
    shim.start("print('go')\nwhile True: pass")
    shim.wait_for("go")
    shim.interrupt()
    assert shim.finish().error == "KeyboardInterrupt"


def test_a_copy_can_be_copied(plain):
    plain.run("laps = 0")
    for _ in range(3):
        copy, _ = plain.checkpoint()
        assert plain.run("laps += 1\ndisplay(laps)\nlaps").result == "1"
        plain.resume(copy)


def test_the_original_sees_no_child_signal_or_warning(shim):
    shim.run("""
import os, signal, threading, warnings
warnings.simplefilter("error")
heard = []
signal.signal(signal.SIGCHLD, lambda *_: heard.append(1))
threading.Thread(target=threading.Event().wait, name="poller", daemon=True).start()
""")
    _, done = shim.checkpoint()
    assert done == {"threads": ["poller"]}
    assert shim.run("heard").result == "[]"
    assert shim.run("os.wait()").error == "ChildProcessError"


def test_the_event_loop_is_the_copy_s_own(shim):
    shim.run("""
import asyncio, socket
near, far = socket.socketpair()
reader, writer = await asyncio.open_connection(sock=near)
await asyncio.to_thread(int)
""")
    copy, _ = shim.checkpoint()
    shim.run("writer.close()\nawait writer.wait_closed()")
    shim.resume(copy)
    assert shim.run("await asyncio.to_thread(far.send, b'hi\\n')").result == "3"
    assert shim.run("await reader.readline()").result == "b'hi\\n'"


def test_places_in_files_and_listening_ports_return(plain, tmp_path):
    (tmp_path / "letters").write_text("abc")
    plain.run("""
import os, socket
letters = open("letters", "rb", buffering=0)
letters.read(1)
server = socket.create_server(("127.0.0.1", 0))
inward, outward = os.pipe()
""")
    copy, _ = plain.checkpoint()
    assert plain.run("letters.read()").result == "b'bc'"
    plain.resume(copy)
    assert plain.run("letters.read()").result == "b'bc'"
    assert plain.run("os.write(outward, b'x') and os.read(inward, 1)").result == "b'x'"
    code = "socket.create_connection(server.getsockname()).send(b'y')\nserver.accept()[0].recv(1)"
    assert plain.run(code).result == "b'y'"


def test_libraries_work_in_both_copies(start_shim):
    shim = start_shim("ipython")
    work = "plt.plot([1, 2])\nint((numpy.ones((300, 300)) @ numpy.ones((300, 300))).sum())"
    shim.run("import numpy.random, matplotlib.pyplot as plt\n" + work)
    shim.run("%%sh\ntrue")
    copy, _ = shim.checkpoint()
    drawn = []
    for resumed in (False, True):
        if resumed:
            shim.resume(copy)
        answer = shim.run(work)
        assert answer.result == "27000000"
        assert "image/png" in answer.bundles("display")[0]
        assert shim.run("%%sh\necho ran").stdout == "ran\n"
        drawn.append(shim.run("numpy.random.rand()").result)
    assert drawn[0] == drawn[1]
