"""`print` is Python's own, and its text is neither lost nor garbled."""

import pytest


def test_print_is_the_built_in_and_follows_reconfigure(shim):
    assert shim.run("type(print) is type(len)").result == "True"
    code = "import sys\nsys.stdout.reconfigure(newline='\\r\\n')\nprint('a\\nb')"
    assert shim.run(code).stdout == "a\r\nb\r\n"


def test_an_unfinished_line_survives_a_crash(shim):
    shim.start("import os\nprint('last', 'words', end='')\nos.kill(os.getpid(), 9)")
    shim.wait_for("last words")
    assert shim.process.wait() == -9


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_the_lines_of_workers_stay_whole(shim, worker):
    answer = shim.run(f"""
import multiprocessing, threading
def chatter(mark):
    for _ in range(200):
        print(mark, mark)
workers = [{worker}(target=chatter, args=(mark,)) for mark in "abc"]
for worker in workers: worker.start()
for worker in workers: worker.join()
""")
    assert sorted(answer.stdout.splitlines()) == sorted(["a a", "b b", "c c"] * 200)


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_a_line_left_open_holds_up_nobody(shim, worker):
    answer = shim.run(f"""
import multiprocessing, sys, threading
for mark in "abc":
    worker = {worker}(target=sys.stdout.write, args=(mark,))
    worker.start()
    worker.join()
print("!")
""")
    assert answer.stdout == "abc!\n"


def test_a_child_that_exits_at_once_has_printed_all(plain):
    code = "import os\nif not os.fork():\n    print('a', end='')\n    os._exit(0)\nos.wait();"
    assert plain.run(code).stdout == "a"


@pytest.mark.parametrize(
    "statement", ["print('a', end='.')", "print(*'a', end='.')", "sys.stdout.write('a.')"]
)
def test_a_worker_that_is_killed_has_printed_its_unfinished_line(plain, statement):
    answer = plain.run(f"""
import multiprocessing, sys
def work(_):
    {statement}
with multiprocessing.Pool(1) as pool:
    pool.map(work, range(3))
""")
    assert answer.stdout == "a.a.a."


def test_a_thread_does_not_hold_a_line_that_it_leaves_open(plain):
    answer = plain.run("""
import sys, threading
sys.modules["_kern_shim.core.streams"]._LINE_WAIT_S = 3600
barrier = threading.Barrier(2)
def work():
    print(end="a")
    barrier.wait()
workers = [threading.Thread(target=work) for _ in range(2)]
for worker in workers: worker.start()
for worker in workers: worker.join()
""")
    assert answer.stdout == "aa"


def test_a_signal_handler_prints_while_its_thread_waits_for_a_line(plain):
    answer = plain.run("""
import signal, sys, threading
sys.modules["_kern_shim.core.streams"]._LINE_WAIT_S = 3600
waiting, handled = threading.Event(), threading.Event()
class Slow:
    def __str__(self):
        waiting.set()
        handled.wait()
        return "b"
def handle(*_):
    print("!")
    handled.set()
signal.signal(signal.SIGALRM, handle)
threading.Thread(target=print, args=("a", Slow())).start()
waiting.wait()
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
print("c")
signal.setitimer(signal.ITIMER_REAL, 0)
""")
    assert answer.stdout.startswith("a !")
    assert answer.stdout.replace("!", "").split() == ["a", "b", "c"]
