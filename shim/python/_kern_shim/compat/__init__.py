"""Every change that the shim makes to another library, the standard library included.

Each is a function named `patch_*`. Its docstring gives the reason, and after "Test:" names the
conformance case or the test that covers it. Imports nothing from a shell.
"""
