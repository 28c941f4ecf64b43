"""The limits under cgroup v2 with no systemd. `make test-guest` runs this in a guest."""

import os
import subprocess

from guest import (
    CGROUPS,
    HOG,
    NOBODY,
    ROOT,
    Kernel,
    Server,
    User,
    boxes,
    count,
    eventually,
    fault,
    groups,
    read,
    run_tests,
)

ENGINES = ["builtin", "kern"]
MIB = 1 << 20

FORK_ALL = """\
import os, time
made = 0
try:
    while made < 40:
        os.fork() or (time.sleep(600), os._exit(0))
        made += 1
except BlockingIOError:
    print(made)
"""
GROW = "held = bytearray(b'x') * (80 << 20); print('held')"


def delegate(name, uid=NOBODY, controllers="+memory +pids +cpu"):
    """Make a group as systemd's Delegate=yes does."""
    above = CGROUPS / name
    group = above / "delegated"
    group.mkdir(parents=True)
    (CGROUPS / "cgroup.subtree_control").write_text("+memory +pids +cpu")
    (above / "cgroup.subtree_control").write_text(controllers)
    for file in ("", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
        os.chown(group / file, uid, uid)
    return group


def check_caps(user, engine):
    before = groups()
    flags = ["--require-limits", "--memory", "64m", "--pids", "5", "--cpus", "0.5", "--rollback"]
    with Kernel(user, "--engine", engine, *flags) as kernel:
        status = kernel.run("%kern status")
        assert status.count("(enforced by a cgroup)") == 3 and engine in status, status
        said = kernel.run("x = 6; print(open('/sys/fs/cgroup/memory.max').read())")
        assert said == str(64 * MIB), said
        said = kernel.run("print(open('/proc/self/cgroup').read())")
        assert said == "0::/", said
        said = kernel.run("open('/sys/fs/cgroup/memory.max', 'r+')")
        assert "Read-only" in said, said
        eventually("one box is left", lambda: len(boxes(CGROUPS)) == 1)
        (box,) = boxes(user.group)
        assert read(box / "cpu.max") == "50000 100000"
        assert count(box / "cpu.stat", "nr_throttled") > 0

        # The interpreter and its copy are two of the five. The rollback has no task to spare.
        said = kernel.run(FORK_ALL + GROW)
        assert said.startswith("3\n") and "SandboxOOM" in said and "rolled back" in said, said
        assert count(box / "memory.events", "oom_kill") >= 1
        assert kernel.run("print(x * 7)") == "42"

        kernel.run("%kern allow memory 128m", answer="once")
        assert read(box / "memory.max") == str(128 * MIB)
        assert kernel.run(GROW) == "held"
        # The copy is now the largest process, and still not the one that is killed.
        said = kernel.run("del held; more = bytearray(b'x') * (70 << 20)")
        assert "SandboxOOM" in said and "rolled back" in said, said

    # With no copy to spare, the kernel ends the whole box, whichever process took the memory.
    result = user.bash(f"{HOG}; sleep 60", "--engine", engine, "--memory", "48m")
    assert fault(result) == "oom", result
    assert groups() == before


def test_root_gets_hard_caps():
    for engine in ENGINES:
        check_caps(User(ROOT, CGROUPS), engine)


def test_a_user_gets_hard_caps_in_a_group_that_holds_other_processes():
    user = User(NOBODY, delegate("shared"))
    neighbour = user.popen("sleep", "3000")
    for engine in ENGINES:
        check_caps(user, engine)
        assert read(user.group / "cgroup.procs") == str(neighbour.pid)
        assert read(user.group / "cgroup.subtree_control") == ""
    neighbour.kill()


def test_each_fork_has_a_group_of_its_own():
    user = User(NOBODY, delegate("forks"))
    with Server(user, "--require-limits", "--memory", "64m", "--pids", "5", "--prewarm", "0") as s:
        s.call("PUT", "parent")
        s.run("parent", "x = 42")
        status = s.call("GET", "parent")["status"]
        assert status["from_template"], status
        s.call("POST", "parent/fork", names=["greedy", "calm"])
        said = s.run("calm", FORK_ALL + "print(open('/proc/self/cgroup').read())")["stdout"]
        assert said.split() == ["4", "0::/"], said
        assert fault(s.run("greedy", GROW)) == "oom"
        assert s.run("parent", "print(x)")["stdout"] == "42\n"
        assert fault(s.run("parent", GROW)) == "oom"
        s.call("DELETE", "parent")
        assert s.run("calm", "print(x)")["stdout"] == "42\n"
    assert groups(user.group) == [user.group]


def test_the_next_start_removes_the_groups_of_a_killed_host():
    group = delegate("killed")
    user = User(NOBODY, group)
    for engine in ENGINES:
        user.group = group
        flags = ["--engine", engine, "--language", "bash", "--timeout", "5m"]
        code = "echo up; sleep 600"
        host = user.popen("kern-kernel", "exec", *flags, "-c", code, stdout=subprocess.PIPE)
        assert host.stdout.readline() == b"up\n"
        (box,) = boxes(group)
        host.kill()
        host.wait()
        eventually("the box is empty", lambda box=box: not read(box / "cgroup.procs"))
        user.group = group / "kern-kernel-host"  # where the user's shell would be by now
        result = user.bash("kill -9 $$", "--engine", engine, "--require-limits")
        assert fault(result) == "killed", result  # and not oom: the kernel counted no kill
        assert groups(group) == [group]


def check_falls_back(user, reason):
    before = groups()
    flags = ["--engine", "builtin", "--memory", "48m"]
    assert fault(user.bash(f"{HOG}; sleep 60", *flags)) == "oom"
    result = user.bash("true", *flags, "--require-limits")
    assert fault(result) == "startup_failed" and reason in result["fault"]["message"], result
    assert groups() == before


def test_a_group_that_is_not_delegated_leaves_the_watchdog():
    check_falls_back(User(NOBODY, delegate("foreign", uid=ROOT)), "not delegated")


def test_a_read_only_cgroup_leaves_the_watchdog():
    remount = f'mount -o remount,bind,ro {CGROUPS} && exec "$@"'
    container = ["unshare", "--mount", "sh", "-c", remount, "sh"]
    check_falls_back(User(ROOT, delegate("container", uid=ROOT), container), "read-only")


def test_cpus_without_their_controller_are_refused_or_warned_of():
    user = User(NOBODY, delegate("no-cpu", controllers="+memory +pids"))
    result = user.bash("true", "--engine", "builtin", "--cpus", "1")
    assert "cpu controller" in result["complaint"] and "success" not in result, result
    result = user.bash("true", "--engine", "kern", "--cpus", "1")
    assert "--cpus is not enforced" in result["complaint"] and result["success"], result
    assert groups(user.group) == [user.group]


run_tests(globals())
