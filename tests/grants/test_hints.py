"""When the sandbox causes a failure, one note says so. An ordinary error gets none."""

import json
import re
import subprocess

import pytest

from support import free_port

NOTE = re.compile(r"\[kern-kernel: (.*?)]\n", re.S)

# Each is a cell, and the grant that its note must name. {outside} is a folder beside the project.
PYTHON = [
    ("open('../data/sales.csv')", "project"),
    ("import pandas; pandas.read_csv('../data/sales.csv')", "project"),
    ("import polars; polars.read_csv('../data/sales.csv')", "project"),
    (
        "import polars; polars.read_parquet('{outside}/{long}/a.parquet')",
        "read={outside}/{long}/a.parquet",
    ),
    ("import duckdb; duckdb.sql(\"from '{outside}/*.csv'\")", "read={outside}"),
    ("import numpy; numpy.loadtxt('{outside}/a.txt')", "read={outside}/a.txt"),
    ("import sqlite3\nname = '{outside}/a.db'\nsqlite3.connect(name)", "read={outside}/a.db"),
    ("pandas.DataFrame().to_csv('{outside}/out/a.csv')", "write={outside}/out"),
    ("import os; os.makedirs('/srv-none')", "write=/srv-none"),
    ("open('linked/a.csv')", "read={outside}/a.csv"),
    ("open(os.path.expanduser('~/rows.csv'))", "read={home}/rows.csv"),
    ("open('{shown}/a', 'w')", "write={shown}"),
    ("import glob; glob.glob('../data/*.csv')", "project"),
    ("import pathlib; list(pathlib.Path('{outside}').rglob('*.csv'))", "read={outside}"),
    ("polars.scan_csv('../data/*.csv').collect()", "project"),
    ("%cd {outside}", "read={outside}"),
    ("import psycopg; psycopg.connect('postgresql://me:pw@pg.test/a')", "connect=pg.test:5432"),
    ("psycopg.connect(host='pg.test', port=6543)", "connect=pg.test:6543"),
    ("psycopg.connect('host=pg.test')", "connect=pg.test:5432"),
    ("!cat ../data/sales.csv", "project"),
    ("!git rev-parse HEAD", "project"),
    ("import subprocess; subprocess.run(['git', 'status'], check=True)", "project"),
    ("import socket; socket.create_connection(('db.test', 5432))", "connect=db.test:5432"),
    ("socket.socket().connect(('127.0.0.1', {port}))", "connect=127.0.0.1:{port}"),
    ("import requests; requests.get('https://api.test/v1')", "connect=api.test"),
    ("import httpx; httpx.get('http://localhost:{port}/')", "connect=localhost:{port}"),
    (
        "import urllib.request; urllib.request.urlopen('http://files.test:8080')",
        "connect=files.test:8080",
    ),
    ("!curl -sS https://curl.test:8443/", "connect=curl.test:8443"),
    ("os.environ['SALES_KEY']", "env=SALES_KEY"),
    ("raise RuntimeError('The API_KEY environment variable is not set')", "env=API_KEY"),
    ("import no_such_package", "install"),
    ("import sys; sys.path.append('..')\nimport src", "project"),
]
ORDINARY = [
    "open('missing.csv')",
    "open('missing/a.csv', 'w')",
    "import tempfile; open(tempfile.mkdtemp() + '/a')",
    "open('/usr/share/missing')",
    "open('{shown}/missing')",
    "{{}}['SALES_KEY']",
    "import os.missing",
    "name = '{outside}/a.csv'; 1 / 0",
    "print('cat: /srv/a: No such file or directory'); int('a')",
    "subprocess.run(['no-such-program'])",
    "glob.glob('*.csv')",
    "try: open('../data/sales.csv')\nexcept OSError: pass",
    "!ls missing",
]
NODE = [
    ("require('fs').readFileSync('../data/sales.csv')", "project"),
    ("require('fs').writeFileSync('{outside}/out/a.txt', '')", "write={outside}/out"),
    ("await fetch('https://api.test/v1')", "connect=api.test"),
    ("await fetch('http://127.0.0.1:{port}/')", "connect=127.0.0.1:{port}"),
    ("require('no-such-package')", "install"),
    ("require('./missing.js')", None),
    ("require('fs').readFileSync('missing.csv')", None),
]


@pytest.fixture
def notes(user):
    """Runs cells as a notebook in a project, and returns the notes under each."""
    project, outside, shown = (user.work / name for name in ("project", "outside", "shown"))
    folder = project / "notebooks"
    for path in (folder, project / "data", shown):
        path.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    (folder / "linked").symlink_to(outside)
    names = {"outside": outside, "shown": shown, "home": user.home}
    names |= {"port": free_port(), "long": "a" * 100}

    def run(sources, *flags):
        blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        cells = [{**blank, "source": source.format(**names)} for source in sources]
        notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
        (folder / "a.ipynb").write_text(json.dumps(notebook))
        options = ("--allow-errors", "-o", "-", "--allow", f"read={shown}", *flags)
        done = user.kern_kernel("run", "a.ipynb", *options, cwd=folder, status=None)
        run.stderr = done.stderr
        return [
            NOTE.findall("".join(line for out in cell["outputs"] for line in out.get("text", [])))
            for cell in json.loads(done.stdout)["cells"]
        ]

    run.names, run.project = names, project
    return run


def check(cases, found, names):
    flags = [[re.findall("`--allow '?([^`']*)", note) for note in cell] for cell in found]
    assert {code: got for (code, _), got in zip(cases, flags, strict=True)} == {
        code: [[grant.format(**names)]] if grant else [] for code, grant in cases
    }


@pytest.mark.parametrize(("shell", "engine_name"), [("plain", "builtin"), ("ipython", "kern")])
def test_a_hint_names_the_cause_and_its_cure(notes, shell, engine_name):
    cases = [(code, None) for code in ["import glob, subprocess", *ORDINARY]] + PYTHON
    found = notes([code for code, _ in cases], "--shell", shell, "--engine", engine_name)
    check(cases, found, notes.names)
    outside = notes.names["outside"]
    assert f'[\n  "project",\n  "read={outside}",\n  "write={outside}/out",' in notes.stderr


def test_hints_in_node(notes):
    check(NODE, notes([code for code, _ in NODE], "--language", "node"), notes.names)


def test_a_hint_is_the_same_whether_or_not_the_file_exists(notes, user):
    cells = ["open('{outside}/a.csv')", "open('../data/a.csv')", "open('{home}/.ssh/id')"]
    cells += ["import os; os.listdir('{outside}')", "open('linked/a.csv')"]
    before = notes(cells)
    for path in ("outside/a.csv", "outside/.ssh/id", "project/data/a.csv", "../home/.ssh/id"):
        (user.work / path).parent.mkdir(exist_ok=True)
        (user.work / path).touch()
    assert notes(cells) == before
    assert all(len(cell) == 1 for cell in before)
    assert "no grant can" in before[2][0]


def test_each_front_door_words_the_cure_for_its_user(user):
    code = "open('/srv-none/a.csv')"
    flag = "`--allow read=/srv-none/a.csv`"
    assert f"To allow it, add {flag}." in user.kern_kernel("exec", "-c", code, status=1).stderr
    script = user.kern_kernel("exec", "--language", "bash", "-c", "cat /srv-none/a.csv; true")
    assert flag in script.stderr
    agent = user.kern_kernel("repl", "--json", input=json.dumps({"code": code}))
    assert f"ask whoever started this sandbox to add {flag}" in json.loads(agent.stdout)["stderr"]

    beside = user.kern_kernel("exec", "--workspace", ".", "-c", "open('../a.csv')", status=1)
    assert f"does not show {user.base}/a.csv. Cells can reach it only by that full" in beside.stderr
