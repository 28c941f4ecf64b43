"""The grants `settings` and `memory`, as a notebook's user meets them."""

import pytest
from stock_client import PATIENCE, launched

SETTINGS = {
    ".ipython/profile_default/startup/00-names.py": "tide = 'high'",
    ".ipython/profile_default/startup/10-magic.ipy": "%precision 2",
    ".ipython/profile_default/startup/20-broken.py": "import no_such_module",
    ".ipython/profile_default/ipython_config.py": (
        "c.InteractiveShell.ast_node_interactivity = 'last_expr_or_assign'\n"
        "c.InteractiveShellApp.extensions = ['autoreload']\n"
        "c.InteractiveShellApp.exec_lines.append('import fractions')"
    ),
    ".ipython/profile_default/ipython_kernel_config.py": "c.InlineBackend.figure_formats = {'svg'}",
    ".config/matplotlib/matplotlibrc": "lines.linewidth: 7\nbackend: QtAgg",
    ".config/matplotlib/stylelib/paper.mplstyle": "font.size: 3",
    ".gitconfig": "[user]\nname = A Name\nemail = a@example.org",
}
CHECK_MATPLOTLIB = """
import matplotlib.pyplot as plt
plt.style.use("paper")
plt.rcParams["lines.linewidth"], plt.rcParams["font.size"], "qt" in plt.get_backend().lower()
"""


@pytest.fixture
def settings(user):
    for name, text in SETTINGS.items():
        (user.home / name).parent.mkdir(parents=True, exist_ok=True)
        (user.home / name).write_text(text)


def allow(kernel, grant):
    request = kernel.send(f"%kern allow {grant}", allow_stdin=True)
    kernel.client.get_stdin_msg(timeout=PATIENCE)
    kernel.client.input("once")
    return kernel.finish(request)


def check_ipython(kernel):
    first = kernel.run("pair = tide, fractions.Fraction(1, 2)")
    assert first.result == "('high', Fraction(1, 2))"
    assert "no_such_module" in first.text("stderr")
    assert not first.contents("error")
    assert kernel.run("%autoreload 2\n1 / 3").result == "0.33"
    assert kernel.run(CHECK_MATPLOTLIB).result == "(7.00, 3.00, False)"
    assert kernel.run("!git config user.name").text().strip() == "A Name"


def test_settings_are_loaded_at_the_start(install_kernel, engine, settings):
    with launched(install_kernel("--engine", engine, "--allow", "settings")) as kernel:
        check_ipython(kernel)
        (figure,) = kernel.run("plt.plot([1, 2]);").contents("display_data")
        assert "image/svg+xml" in figure["data"]


def test_settings_reach_a_running_kernel(install_kernel, engine, settings):
    with launched(install_kernel("--engine", engine)) as kernel:
        assert kernel.run("import matplotlib.pyplot; kept = 7; 'tide' in dir()").result == "False"
        assert "%kern restart" in allow(kernel, "settings").text()
        check_ipython(kernel)
        assert kernel.run("%who_ls int").result == "['kept']"


def test_the_plain_shell_takes_matplotlibs_settings(user, settings):
    done = user.kern_kernel("exec", "--allow", "settings", "-c", CHECK_MATPLOTLIB)
    assert done.stdout == "(7.0, 3.0, False)\n"


def test_settings_with_nothing_to_load_are_silent(user):
    done = user.kern_kernel("exec", "--allow", "settings", "--shell", "ipython", "-c", "6 * 7")
    assert (done.stdout, done.stderr) == ("42\n", "")


def test_a_broken_configuration_is_a_warning(user):
    profile = user.home / ".ipython/profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text("c.InteractiveShell.xmode = = 1")
    done = user.kern_kernel("exec", "--allow", "settings", "--shell", "ipython", "-c", "6 * 7")
    assert done.stdout == "42\n"
    assert "your ipython_config was left out (SyntaxError" in done.stderr


def test_more_memory_keeps_the_variables(install_kernel, engine):
    name = install_kernel("--engine", engine, "--shell", "plain", "--memory", "64m")
    with launched(name) as kernel:
        kernel.run("kept = 7")
        allow(kernel, "memory 256m")
        assert kernel.run("len(b'x' * (150 << 20)) and kept").result == "7"
        assert "in use of 256m" in kernel.run("%kern status").text()
        outcome = kernel.run("import time; x = b'x' * (400 << 20); time.sleep(60)")
        assert outcome.error == "SandboxOOM"
        assert "limit of 256m" in outcome.reply["evalue"]
        assert kernel.run("len(b'x' * (150 << 20)) >> 20").result == "150"
