"""The limits under systemd, and deploy's unit. `make test-systemd` runs this in a guest."""

import http.client
import json
import shutil
import socket
import subprocess
from pathlib import Path

from guest import (
    CGROUPS,
    HOG,
    PATIENCE,
    ROOT,
    User,
    boxes,
    eventually,
    fault,
    groups,
    read,
    run_tests,
)

UID = 4242
HOME = Path("/home/ada")
MANAGER = CGROUPS / f"user.slice/user-{UID}.slice/user@{UID}.service"
UNIT = MANAGER / "app.slice/kern-kernel.service"
AS_USER = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
AS_USER += ["env", f"XDG_RUNTIME_DIR=/run/user/{UID}"]
SCOPE = ["systemd-run", "--quiet", "--scope"]


def systemctl(*args):
    argv = [*AS_USER, "systemctl", "--user", *args]
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def post(path, body):
    connection = http.client.HTTPConnection("127.0.0.1", 8888, timeout=PATIENCE)
    headers = {"Authorization": f"token {'t' * 32}", "Content-Type": "application/json"}
    connection.request("POST", path, json.dumps(body), headers)
    return json.load(connection.getresponse())


def listens():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 8888)) == 0


def test_the_unit_is_installed():
    for name, entry in [("passwd", f"{UID}:{UID}::{HOME}:/bin/sh"), ("group", f"{UID}:")]:
        with open(f"/etc/{name}", "a") as file:
            print(f"ada:x:{entry}", file=file)
    programs, units = HOME / "kern-kernel-env/bin", HOME / ".config/systemd/user"
    for folder in (programs, units, HOME / ".config/kern-kernel"):
        folder.mkdir(parents=True)
    for name in ("kern-kernel", "kern"):
        shutil.copy(name, programs)
    (programs / "python").symlink_to("/usr/bin/python3")
    shutil.copy("kern-kernel.service", units)
    subprocess.run(["chown", "-hR", f"{UID}:{UID}", HOME], check=True)
    subprocess.run(["loginctl", "enable-linger", "ada"], check=True)
    subprocess.run(["systemctl", "start", f"user@{UID}"], check=True)
    systemctl("start", "dbus")
    systemctl("enable", "--quiet", "kern-kernel")


def test_the_unit_holds_its_boxes_and_outlives_their_faults():
    for engine in ("builtin", "kern"):
        settings = {"TOKEN": "t" * 32, "ENGINE": engine, "MEMORY": "64m", "CPUS": 0.9}
        settings |= {"SHELL": "plain", "TIMEOUT": "5m"}
        lines = "".join(f"KERN_KERNEL_{name}={value}\n" for name, value in settings.items())
        (HOME / ".config/kern-kernel/serve.env").write_text(lines)
        systemctl("start", "kern-kernel")
        server = systemctl("show", "--value", "--property=MainPID", "kern-kernel")
        eventually("the server listens", listens)
        execute = f"/api/kernels/{post('/api/kernels', {})['id']}/execute"
        result = post(execute, {"code": "%kern status"})
        assert result["stdout"].count("by a cgroup") == 3 and engine in result["stdout"], result
        systemctl("daemon-reload")
        assert any(read(box / "cgroup.procs") for box in boxes(UNIT))
        result = post(execute, {"code": "held = bytearray(b'x') * (100 << 20)"})
        assert fault(result) == "oom", result
        assert systemctl("show", "--value", "--property=MainPID", "kern-kernel") == server
        systemctl("stop", "kern-kernel")
        assert not UNIT.exists() and not [g for g in groups() if "kern-" in g.name], groups()


def user_in(*launcher):
    """The user, whose commands are started by systemd-run."""
    user = User(ROOT, None, launcher)
    subprocess.run(["chown", "-R", f"{UID}:{UID}", user.home], check=True)
    user.prefix += ["env", f"XDG_CACHE_HOME={HOME}/.cache"]
    return user


def check_hard(user, *flags):
    result = user.bash(f"{HOG}; sleep 60", "--memory", "48m", "--require-limits", *flags)
    assert fault(result) == "oom", result
    eventually("no group is left", lambda: not [g for g in groups() if "kern-" in g.name])


def test_a_terminal_and_a_login_get_hard_caps_when_they_ask():
    terminal = user_in(*AS_USER, *SCOPE, "--user")
    check_hard(terminal, "--engine", "builtin", "--cpus", "0.9")
    check_hard(terminal, "--engine", "kern", "--cpus", "0.9")
    check_hard(user_in(*SCOPE, f"--slice=user-{UID}.slice", *AS_USER), "--engine", "builtin")
    check_hard(User(ROOT, None, SCOPE), "--engine", "builtin")


def test_a_service_gets_hard_caps_only_by_delegation():
    result = User(ROOT, None).bash("true", "--engine", "builtin", "--require-limits")
    assert "not in a systemd unit with Delegate=yes" in result["fault"]["message"], result
    service = ["systemd-run", "--quiet", "--pipe", "--collect", "-pDelegate=yes", "-pUser=ada"]
    check_hard(user_in(*service, "-EKERN_KERNEL_NODE", "-EPATH"), "--engine", "builtin")


try:
    run_tests(globals())
finally:
    subprocess.run(["journalctl", "--no-pager", "--lines=15", "--output=cat", "-t", "kern-kernel"])
