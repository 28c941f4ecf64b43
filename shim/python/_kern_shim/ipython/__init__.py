"""The shell that is IPython's own `InteractiveShell`, without ipykernel."""
