"""What the `file` of an `execute` gives a cell."""

WHERE = "import sys\nprint(__file__, sys.argv[0], sys.path[0], __spec__ and __spec__.name)"


def test_a_script_knows_its_file(shim, tmp_path):
    script = tmp_path / "job.py"
    script.touch()
    assert shim.run(WHERE, file=str(script)).stdout == f"{script} {script} {tmp_path} None\n"
    absent = '/nowhere/a "\N{SNAKE}".py'
    assert shim.run(WHERE, file=absent).stdout == f"{absent} {absent} /nowhere __main__\n"


def test_a_file_is_named_once_and_other_names_are_left_alone(shim):
    shim.run("os, sys = 1, 2")
    assert shim.run("__file__ = 'mine'\nos, sys", file="/a/job.py").result == "(1, 2)"
    code = "import sys\n__file__, sys.path.count('/a')"
    assert shim.run(code, file="/a/job.py").result == "('mine', 1)"


def test_a_rollback_keeps_a_script_s_imports(shim):
    shim.run("import os, sys", file="/a/job.py")
    copy, _ = shim.checkpoint()
    shim.resume(copy)
    code = "os.path.basename(__file__), sys.path.count('/a')"
    assert shim.run(code, file="/a/job.py").result == "('job.py', 1)"


def test_a_rollback_to_before_the_script_names_it_again(shim):
    copy, _ = shim.checkpoint()
    shim.run("pass", file="/a/job.py")
    shim.resume(copy)
    assert shim.run("__file__", file="/a/job.py").result == "'/a/job.py'"
