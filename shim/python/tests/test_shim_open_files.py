"""What a resumed copy may do to the files, ports and children that it had at the checkpoint."""

import fcntl
import sqlite3
from contextlib import closing

import duckdb
import pytest

CONNECT = {
    "journal": "con = sqlite3.connect('data', isolation_level=None)",
    "wal": "con = sqlite3.connect('data', isolation_level=None)\n"
    "con.execute('PRAGMA journal_mode=WAL')",
    "exclusive": "con = sqlite3.connect('data', isolation_level=None)\n"
    "con.execute('PRAGMA locking_mode=EXCLUSIVE')\ncon.execute('PRAGMA journal_mode=WAL')",
    "duckdb": "import duckdb\ncon = duckdb.connect('data', config={'threads': 4})",
    "attached": "import duckdb as con\ncon.execute(\"ATTACH 'data'; USE data\")",
}


def ok(shim, code):
    answer = shim.run(code)
    assert answer.error is None, answer.done
    return answer.result


def create(shim, kind):
    ok(shim, f"import sqlite3\n{CONNECT[kind]}\ncon.execute('CREATE TABLE t (n INT)')")


def insert(n):
    return f"con.execute('INSERT INTO t VALUES ({n})')"


def is_locked(path):
    with open(path, "r+") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


@pytest.mark.parametrize("at_checkpoint", ["idle", "transaction", "empty log"])
@pytest.mark.parametrize("kind", CONNECT)
def test_a_changed_database_is_closed_and_can_be_opened_again(plain, tmp_path, kind, at_checkpoint):
    is_duckdb = "duckdb" in CONNECT[kind]
    create(plain, kind)
    ok(plain, insert(1))
    if at_checkpoint == "transaction":
        ok(plain, f"con.execute('BEGIN')\n{insert(2)}\nrows = con.execute('SELECT * FROM t')")
    elif at_checkpoint == "empty log":
        empty = "CHECKPOINT" if is_duckdb else "PRAGMA wal_checkpoint(TRUNCATE)"
        ok(plain, f"con.execute({empty!r}).fetchall()")
    copy, _ = plain.checkpoint()
    ok(plain, "con.execute('COMMIT')" if at_checkpoint == "transaction" else insert(2))
    assert plain.resume(copy) == {"changed": [str(tmp_path / "data")]}
    assert plain.run(insert(9)).error
    ok(plain, f"{CONNECT[kind]}\n{insert(3)}\ncon.close()")
    with closing((duckdb if is_duckdb else sqlite3).connect(tmp_path / "data")) as con:
        assert con.execute("SELECT n FROM t ORDER BY n").fetchall() == [(1,), (2,), (3,)]
    assert not list(tmp_path.glob("*kept*"))


def test_the_journal_of_a_crashed_transaction_is_left_for_recovery(shim):
    create(shim, "journal")
    fill = "con.executemany('INSERT INTO t VALUES (?)', [(1,)] * 30000)"
    ok(shim, f"con.execute('BEGIN')\n{fill}\ncon.commit()\ncon.execute('PRAGMA cache_size=5')")
    ok(shim, f"con.execute('BEGIN')\n{insert(1)}")
    copy, _ = shim.checkpoint()
    ok(shim, "con.execute('UPDATE t SET n = 7')")  # too much for the cache, so the file changes
    assert shim.resume(copy)["changed"]
    ok(shim, CONNECT["journal"])
    assert ok(shim, "con.execute('SELECT sum(n) FROM t').fetchone()") == "(30000,)"


@pytest.mark.parametrize("kind", ["wal", "duckdb"])
def test_an_unchanged_database_goes_on_with_its_lock(plain, tmp_path, kind):
    create(plain, kind)
    ok(plain, f"con.execute('BEGIN')\n{insert(1)}\nrows = con.execute('SELECT n FROM t')")
    copy, done = plain.checkpoint()
    assert (done, ok(plain, "rows.fetchall()")) == ({}, "[(1,)]")
    assert plain.resume(copy) == {}
    assert is_locked(tmp_path / "data")
    assert ok(plain, "con.execute('COMMIT').execute('SELECT n FROM t').fetchall()") == "[(1,)]"
    ok(plain, "rows.close()\ncon.close()")
    assert not is_locked(tmp_path / "data")


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_changed_text_file_refuses_the_old_buffer(shim, tmp_path, mode):
    ok(shim, f"used, idle = open('used', {mode!r}), open('idle', {mode!r})")
    ok(shim, "import logging\nlogging.basicConfig(filename='log', format='%(message)s')")
    ok(shim, "used.write('one '), idle.write('one ')")
    copy, _ = shim.checkpoint()
    ok(shim, "used.write('two')\nused.flush()\nlogging.error('two')")
    assert shim.resume(copy) == {"changed": [str(tmp_path / "log"), str(tmp_path / "used")]}
    assert shim.run("used.write('three')").error == "ValueError"
    ok(shim, "del used\nidle.write('three')\nidle.close()\nlogging.error('three')")
    texts = [(tmp_path / name).read_text() for name in ("used", "idle", "log")]
    assert texts == ["one two", "one three", "two\nthree\n"]


def test_a_changed_archive_refuses_the_next_write(plain):
    ok(plain, "import bz2, gzip, lzma\nkinds = bz2, gzip, lzma")
    ok(plain, "files = [kind.open(kind.__name__ + '.z', 'wt') for kind in kinds]")
    copy, _ = plain.checkpoint()
    ok(plain, "for file in files: file.write('two'), file.close()")
    assert len(plain.resume(copy)["changed"]) == 3
    assert [plain.run(f"files[{n}].write('x')").error for n in range(3)] == ["ValueError"] * 3
    assert ok(plain, "{kind.open(kind.__name__ + '.z').read() for kind in kinds}") == "{b'two'}"


def test_a_changed_shelf_is_closed(shim, tmp_path):
    ok(shim, "import dbm.dumb, shelve\nshelf = lambda name: shelve.Shelf(dbm.dumb.open(name))")
    ok(shim, "used, idle = shelf('used'), shelf('idle')\nused['a'] = idle['a'] = 1")
    copy, _ = shim.checkpoint()
    ok(shim, "used['b'] = 2\nused.sync()")
    assert shim.resume(copy) == {"changed": [str(tmp_path / "used.dat")]}
    assert shim.run("used['c'] = 3").error
    ok(shim, "used.close()\nidle['c'] = 3\nidle.close()")
    assert ok(shim, "list(shelf('used')), list(shelf('idle'))") == "(['a', 'b'], ['a', 'c'])"


@pytest.mark.parametrize("size", [100, 5 << 20])
def test_a_changed_map_refuses_writes(plain, tmp_path, size):
    ok(plain, "import mmap, numpy")
    ok(plain, f"array, idle = (numpy.memmap(name, mode='w+', shape={size}) for name in 'ab')")
    ok(plain, f"file = open('c', 'w+b')\nfile.truncate({size})\nraw = mmap.mmap(file.fileno(), 0)")
    ok(plain, "array[0] = idle[0] = raw[0] = 1")
    copy, _ = plain.checkpoint()
    ok(plain, "array[0] = raw[0] = 2")
    paths = [str(tmp_path / name) for name in "ac"]
    assert plain.resume(copy) == {"changed": paths, "mapped": paths}
    assert plain.run("array[0] = 3").error == plain.run("raw[0] = 3").error == "ValueError"
    ok(plain, "idle[0] = 3")
    assert [(tmp_path / name).read_bytes()[0] for name in "abc"] == [2, 3, 2]


@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_a_lock_that_another_process_took_is_named(plain, tmp_path, lock):
    ok(plain, f"import fcntl\nfile = open('lock', 'w')\nfcntl.{lock}(file, fcntl.LOCK_EX)")
    copy, _ = plain.checkpoint()
    ok(plain, f"fcntl.{lock}(file, fcntl.LOCK_UN)")
    with open(tmp_path / "lock", "r+") as ours:
        getattr(fcntl, lock)(ours, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert plain.resume(copy) == {"unlocked": [str(tmp_path / "lock")]}
    assert plain.run("file.write('x')").error == "ValueError"


def test_a_udp_port_is_free_once_closed_and_bound_after_a_rollback(shim):
    bind = "udp = socket.socket(type=socket.SOCK_DGRAM)\nudp.bind(place)"
    ok(shim, f"import socket\nplace = '127.0.0.1', 0\n{bind}\nplace = udp.getsockname()")
    copy, _ = shim.checkpoint()
    ok(shim, f"udp.close()\n{bind}")
    shim.resume(copy)
    assert ok(shim, "udp.sendto(b'x', place) and udp.recv(1)") == "b'x'"


def test_an_ended_child_does_not_report_success(shim):
    ok(shim, "import asyncio, multiprocessing, os, subprocess, time")
    ok(shim, "running = subprocess.Popen(['sleep', '60'])")
    ok(shim, "ended = subprocess.Popen('exit 3', shell=True)")
    ok(shim, "os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)")
    ok(shim, "worker = multiprocessing.Process(target=time.sleep, args=(60,))\nworker.start()")
    ok(shim, "awaited = await asyncio.create_subprocess_exec('sleep', '60')")
    shim.resume(shim.checkpoint()[0])
    codes = ok(shim, "running.wait(), ended.wait(), worker.exitcode, await awaited.wait()")
    assert codes == "(-9, 3, -9, -9)"
