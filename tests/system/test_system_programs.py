"""Installed programs and libraries find in a box what they find on the user's machine."""

import json
import os
import subprocess

import nbformat

from support import NODE, program


def output(user, engine, *args, **options):
    return user.kern_kernel("exec", "--engine", engine, *args, **options).stdout


def test_local_times_are_the_callers(each_user, engine):
    code = "import datetime; print(datetime.datetime.fromtimestamp(0))"
    printed = output(each_user, engine, "-c", code, env={"TZ": "Asia/Tokyo"})
    assert printed == "1970-01-01 09:00:00\n"


def test_a_notebook_that_is_run_knows_its_name(user):
    cells = [nbformat.v4.new_code_cell("print(__session__)")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), user.work / "tides.ipynb")
    assert user.kern_kernel("run", "tides.ipynb").stdout == f"{user.work}/tides.ipynb\n"


def test_an_ordinary_users_process_can_name_itself(ordinary_user, engine):
    code = "printf tides > /proc/$$/comm && cat /proc/$$/comm"
    assert output(ordinary_user, engine, "--", "sh", "-c", code) == "tides\n"


def test_local_programs_come_before_the_systems(each_user, engine):
    flags = ["--python", "/usr/bin/python3", "--language", "bash"]
    folders = output(each_user, engine, *flags, "-c", 'printf %s "$PATH"').split(":")
    assert folders.index("/usr/local/bin") < folders.index("/usr/bin")
    assert len(set(folders)) == len(folders)


def test_an_interpreter_elsewhere_still_comes_first(user, engine):
    flags = ["--python", "/usr/bin/python3", "--node", NODE, "--language", "bash"]
    assert output(user, engine, *flags, "-c", "command -v node") == f"{NODE}\n"


def test_the_cores_are_the_hosts(each_user, engine):
    command = ["lscpu", "--parse=cpu,core,socket,cache"]
    assert output(each_user, engine, "--", *command) == each_user.run(*command).stdout


def test_joblib_counts_physical_cores(user, engine):
    code = "import joblib; print(joblib.cpu_count(only_physical_cores=True))"
    assert output(user, engine, "-c", code) == user.run(user.python, "-c", code).stdout


def test_duckdb_spills_under_the_memory_limit(user, engine):
    # The table holds about 640 MB.
    code = """
import duckdb
duckdb.sql("set threads = 2; set enable_progress_bar = false")
duckdb.sql("create table t as select hash(i) a, hash(i + 1) b from range(40_000_000) r(i)")
[(spilled,)] = duckdb.sql("select sum(size) from duckdb_temporary_files()").fetchall()
print(duckdb.sql("select count(*) from t where a <> b").fetchall()[0], spilled > 100e6)
"""
    flags = ["--memory", "512m", "--timeout", "2m"]
    assert output(user, engine, *flags, "-c", code) == "(40000000,) True\n"


def test_a_program_built_with_address_sanitizer_ends(each_user, engine):
    source = each_user.work / "main.c"
    source.write_text('#include <stdio.h>\nint main() { puts("clean"); }\n')
    build = [program("gcc"), "-fsanitize=address", source, "-o", source.with_suffix("")]
    subprocess.run(build, check=True, env={"PATH": os.defpath})
    assert output(each_user, engine, "--workspace", ".", "--", "./main") == "clean\n"


def test_chromium_renders_a_page(each_user, engine):
    # As in Docker, a box lets no program make a sandbox of namespaces.
    chromium = [program("chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
    page = "data:text/html,<script>document.write(6 * 7)</script>"
    flags = ["--memory", "2g", "--pids", "1024", "--timeout", "2m"]
    assert "<body>42</body>" in output(each_user, engine, *flags, "--", *chromium, page)


def test_doctor_says_why_kern_is_not_in_use(user):
    old = user.base / "kern"
    old.write_text("#!/bin/sh\necho kern 0.9.1\n")
    old.chmod(0o755)
    report = json.loads(user.kern_kernel("doctor", "--json", env={"KERN_BIN": old}).stdout)
    assert report["engine"] == "builtin"
    assert "is kern 0.9.1" in report["checks"][0]["fix"]
