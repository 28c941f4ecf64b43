"""Real clients, unchanged, reach what `connect` grants and nothing else."""

import json
import os
import shutil
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest
from willing_person import NOT_ROOT, notebook

from support import PYTHON, TOOLS, User, free_port, kernel_ports, program, wait_for

both_users = pytest.mark.parametrize("prefix", [[], NOT_ROOT], ids=["self", "not-root"])
TRUST = "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS".split()


@pytest.fixture(scope="module")
def postgresql(binary):
    """The two ports of one PostgreSQL test: the server's, and another that something listens on."""
    programs, port = TOOLS / "postgresql/bin", free_port()
    prefix = NOT_ROOT if os.geteuid() == 0 else []  # it refuses to run as root
    with User(binary) as owner, socket.create_server(("127.0.0.1", 0)) as second:
        owner.run(*prefix, programs / "initdb", "-D", "data", "-U", "me", "-A", "trust", "-N")
        settings = ["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        owner.popen(*prefix, programs / "postgres", *settings, stderr=subprocess.DEVNULL)
        ready = [programs / "pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "me"]
        wait_for(lambda: owner.run(*ready, status=None).returncode == 0, "PostgreSQL")
        yield port, second.getsockname()[1]


@both_users
def test_one_grant_reaches_postgresql_and_no_second_port(
    install_kernel, engine, prefix, postgresql
):
    port, second = postgresql
    address = f"postgresql://me@localhost:{port}/postgres"
    query = f"psycopg.connect('{address}').execute('select 6 * %s', [kept]).fetchone()"
    with notebook(install_kernel("--engine", engine), prefix, **kernel_ports()) as run:
        assert run("import psycopg, socket; kept = 7") == ("ok", "")
        assert run(query)[0] == "error"
        assert run(f"%kern allow connect localhost:{port}")[0] == "ok"
        assert run(query) == ("ok", "(42,)")
        status, said = run(f"socket.create_connection(('localhost', {second}))")
        assert status == "error" and "Connection refused" in said


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """What small_internet.py serves: a page, a git repository and a package."""
    folder = tmp_path_factory.mktemp("web")
    site = folder / "site"
    (site / "simple/tiny").mkdir(parents=True)
    (site / "page").write_text("hello")
    with zipfile.ZipFile(site / "simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "word = 'hello'")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    git = [program("git"), "-c", "user.name=me", "-c", "user.email=me@site.test"]
    for argv in (
        [*git, "init", "-q", "site/repo"],
        [*git, "-C", "site/repo", "commit", "-qm", "hello", "--allow-empty", "--no-gpg-sign"],
        [*git, "-C", "site/repo", "update-server-info"],
        [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=site"]
        + ["-addext", "subjectAltName=DNS:site.test,DNS:*.wild.test"]
        + ["-keyout", "key.pem", "-out", "cert.pem"],
    ):
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    return folder


def run_online(user, web, flags, cells, prefix=()):
    """Return each cell's status and text, and the names that the host looked up."""
    certificate = shutil.copy(web / "cert.pem", user.work)
    trust = [f"--env={name}={certificate}" for name in TRUST]
    request = {"kernel": user.install(*flags, *trust), "prefix": prefix, "cells": cells}
    script = Path(__file__).with_name("small_internet.py")
    namespaces = ["unshare", "--map-root-user", "--mount", "--net"]
    path = os.pathsep.join([user.env["PATH"], str(Path(program("ip")).parent)])
    env = {"PATH": path, "XDG_RUNTIME_DIR": user.tmp}
    done = user.run(*namespaces, PYTHON, script, web, input=json.dumps(request), env=env)
    answer = json.loads(done.stdout)
    return dict(zip(cells, map(tuple, answer["results"]), strict=True)), answer["asked"]


IMPORTS = "import httpx, requests, urllib.request; session = requests.Session()"
CLIENTS = [
    "print(session.get('https://site.test/page').text)",
    "print(httpx.get('https://a.wild.test/page').text)",
    "print(urllib.request.urlopen('http://a.b.wild.test/page').read().decode())",
    "!curl -sS https://b.wild.test/page",
    "!git clone -q https://site.test/repo/.git copy && git -C copy log --format=%s",
]
PIP = [
    "%pip install -q --disable-pip-version-check -i https://site.test/simple tiny",
    "import tiny; print(tiny.word)",
]
REFUSED = ["session.get('https://secret.test/page')", "session.get('http://inner.wild.test/page')"]


@both_users
@pytest.mark.slow
def test_python_clients_use_a_grant_that_came_after_them(user, engine, prefix, web):
    early = "session.get('https://site.test/page')"
    grants = ["%kern allow connect site.test", "%kern allow connect *.wild.test"]
    cells = [IMPORTS, early, *grants, *CLIENTS, *PIP, *REFUSED, "%kern status"]
    results, asked = run_online(user, web, ["--engine", engine], cells, prefix)
    for cell in [*CLIENTS, PIP[1]]:
        assert results[cell] == ("ok", "hello"), results
    assert [results[cell][0] for cell in [early, *REFUSED]] == ["error"] * 3
    assert "secret.test" in results["%kern status"][1]
    assert "127.0.0.1:80" in results["%kern status"][1]
    assert "site.test" in asked and not [name for name in asked if "secret" in name]


def test_the_same_clients_use_an_egress_list(user, engine, web):
    flags = ["--engine", engine, "--egress-allow", "wild.test", "--allow", "connect=site.test"]
    results, _ = run_online(user, web, flags, [IMPORTS, *CLIENTS, REFUSED[0]])
    for cell in CLIENTS:
        assert results[cell] == ("ok", "hello"), results
    assert "403 Forbidden" in results[REFUSED[0]][1]


def test_fetch_uses_a_grant_that_came_after_it(user, engine, web):
    fetch = "console.log(await (await fetch('https://{}/page')).text())".format
    early, late, other = fetch("a.wild.test") + ";", fetch("a.wild.test"), fetch("site.test")
    cells = [early, "%kern allow connect *.wild.test", late, other]
    results, _ = run_online(user, web, ["--engine", engine, "--language", "node"], cells)
    assert (results[early][0], results[late], results[other][0]) == (
        "error",
        ("ok", "hello"),
        "error",
    )
