"""Waits for the private server's next bytes."""

from __future__ import annotations

import os
import select
import socket
from time import monotonic

_QUICK_S = 0.0006
# A quick answer earns one credit. Polling needs this many, and a slow answer costs as many.
_PRICE = 16


class Waiter:
    """Sleeps, but polls through a series of very small cells.

    Waking an idle processor takes a fifth of such a cell's time. Two slow answers end the
    polling, so ordinary cells, and a machine with no processor to spare, pay next to nothing.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._most_credit = 2 * _PRICE if len(os.sched_getaffinity(0)) > 1 else 0
        self._credit = 0

    def wait(self) -> None:
        is_readable, quick_until = self._poll.poll, monotonic() + _QUICK_S
        while not is_readable(0 if self._credit >= _PRICE and monotonic() < quick_until else None):
            os.sched_yield()  # the server or the box may be waiting for this processor
        if monotonic() >= quick_until:
            self._credit = max(0, self._credit - _PRICE)
        elif self._credit < self._most_credit:
            self._credit += 1
