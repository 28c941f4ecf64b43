"""Project Jupyter's own test suite for kernels, on kern-node. Node has no pager to sample."""

import jupyter_kernel_test
import pytest

pytestmark = [
    pytest.mark.xdist_group("node_kernel_test"),
    pytest.mark.usefixtures("module_kernels"),
]


class TestNodeKernel(jupyter_kernel_test.KernelTests):
    kernel_name = "kern-node"
    language_name = "javascript"
    file_extension = ".js"

    code_hello_world = "console.log('hello, world')"
    code_stderr = "console.error('careful')"
    code_generate_error = "throw new RangeError('gone')"
    code_inspect_sample = "parseInt"
    code_clear_output = "display.clear()"
    completion_samples = [{"text": "parseFl", "matches": {"parseFloat"}}]
    complete_code_samples = ["1", "await 2", "function double(n) {\n  return 2 * n\n}"]
    incomplete_code_samples = ["`hello", "function double(n) {\n  return 2 * n"]
    invalid_code_samples = ["import = 7q"]
    code_execute_result = [
        {"code": "6 * 7", "result": "42"},
        {"code": "[0, 1, 2].map((n) => n * n)", "result": "[ 0, 1, 4 ]"},
    ]
    code_display_data = [
        {"code": "display.html('<b>x</b>')", "mime": "text/html"},
        {"code": "display.latex('$x^2$')", "mime": "text/latex"},
    ]
    code_history_pattern = "6 ? 7"
    supported_history_operations = ("tail", "range", "search")

    test_pager = None  # it would be skipped
