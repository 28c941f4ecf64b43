"""Runs pip or uv so that packages go to .deps, resolved against the user's own environment.

The real tool works on a temporary environment that lists all that is installed (staging.py).
What it changed there is then applied to .deps (merge.py). This is a program of its own, which also
runs in the set-up box: it reads .deps and the workspace as data, and imports nothing from them.
"""
