"""Project Jupyter's own test suite for kernels, with every optional sample."""

import jupyter_kernel_test
import pytest

pytestmark = [
    pytest.mark.xdist_group("jupyter_kernel_test"),
    pytest.mark.usefixtures("module_kernels"),
]


class TestKernel(jupyter_kernel_test.KernelTests):
    kernel_name = "kern-python"
    language_name = "python"
    file_extension = ".py"

    code_hello_world = "print('hello, world')"
    code_stderr = "import sys; print('careful', file=sys.stderr)"
    code_generate_error = "raise LookupError('gone')"
    code_page_something = "sorted?"
    code_inspect_sample = "sorted"
    code_clear_output = "from IPython.display import clear_output; clear_output()"
    completion_samples = [{"text": "enumer", "matches": {"enumerate"}}]
    complete_code_samples = ["1", "print('hello')", "def double(n):\n    return 2 * n\n\n"]
    incomplete_code_samples = ["print('''hello", "def double(n):\n    return 2 * n"]
    invalid_code_samples = ["import = 7q"]
    code_execute_result = [
        {"code": "6 * 7", "result": "42"},
        {"code": "[n * n for n in range(3)]", "result": "[0, 1, 4]"},
    ]
    code_display_data = [
        {
            "code": "from IPython.display import HTML; display(HTML('<b>x</b>'))",
            "mime": "text/html",
        },
        {"code": "from IPython.display import Math; display(Math('x^2'))", "mime": "text/latex"},
    ]
    code_history_pattern = "6 ? 7"
    supported_history_operations = ("tail", "range", "search")


class TestWelcome(jupyter_kernel_test.IopubWelcomeTests):
    kernel_name = "kern-python"
    support_iopub_welcome = True
