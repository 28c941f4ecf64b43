"""Takes DuckDB through a checkpoint. A database that has lost its threads crashes as it closes."""

from __future__ import annotations

import os
import sys
from weakref import WeakSet

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS

_connections: WeakSet[Any] = WeakSet()
_POOLS = {"threads": 1, "async_threads": 0}  # each setting, and its value for no workers


def patch_connect(duckdb: Any) -> None:
    """DuckDB keeps no list of its connections, and a search of memory would slow each checkpoint.

    Test: test_an_unchanged_database_goes_on_with_its_lock
    """
    open_database = duckdb.connect

    def connect(*arguments: Any, **options: Any) -> Any:
        connection = open_database(*arguments, **options)
        _connections.add(connection)
        return connection

    connect.__doc__ = open_database.__doc__
    connect.__module__, connect.__qualname__ = "duckdb", "connect"
    duckdb.connect = connect


def _run(connection: Any, statement: str) -> list[Any]:
    """Use a cursor, which leaves the connection's transaction and pending result alone."""
    try:
        with connection.cursor() as cursor:
            return list(cursor.execute(statement).fetchall())
    except sys.modules["duckdb"].Error:
        return []  # it is closed, or its settings are locked


def stop_threads(has_native_threads: Callable[[], bool]) -> Callable[[], None]:
    """Stop each database's workers, and return what starts them again."""
    stopped = []

    def stop(connection: Any) -> None:
        for setting, fewest in _POOLS.items():
            for (count,) in _run(connection, f"SELECT current_setting('{setting}')"):
                if count > fewest:
                    _run(connection, f"SET {setting} = {fewest}")
                    stopped.append((connection, f"SET {setting} = {count}"))

    def start() -> None:
        for connection, statement in stopped:
            _run(connection, statement)

    for connection in list(_connections):
        stop(connection)
    if has_native_threads():  # asking for the default connection would make one
        stop(default_connection())
    return start


def default_connection() -> Any:
    found = sys.modules["duckdb"].default_connection
    return found() if callable(found) else found


def patch_stale_databases(connections: list[Any], paths: set[str]) -> None:
    """DuckDB opens its log by name, and hands a database that is still open to the next `connect`.

    Test: test_a_changed_database_is_closed_and_can_be_opened_again
    """

    def stale(connection: Any) -> list[str]:
        rows = _run(connection, "SELECT database_name, path FROM duckdb_databases()")
        return [name for name, path in rows if path and os.path.realpath(path) in paths]

    for connection in [*connections, default_connection()]:
        if stale(connection):
            _run(connection, "PRAGMA disable_checkpoint_on_shutdown")
            connection.close()
