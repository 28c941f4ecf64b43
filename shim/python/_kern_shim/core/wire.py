"""Frames to and from the host, as shim/PROTOCOL.md lays them out."""

from __future__ import annotations

from _socket import AF_UNIX, MSG_CMSG_CLOEXEC, MSG_DONTWAIT, MSG_WAITALL, SOCK_STREAM, socket
from _struct import Struct
from _thread import RLock, allocate_lock  # type: ignore[attr-defined,unused-ignore]
from posix import O_RDWR, _exit, close, dup2, set_blocking, write
from posix import open as open_fd

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Frame = tuple[int, int, list[bytes]]  # type, id, parts

__builtins__ = BUILTINS

START, EXECUTE, INTERRUPT, INPUT_REPLY, COMPLETE, INSPECT = range(1, 7)
IS_COMPLETE, HISTORY, COMM_IN, CHECKPOINT, RESUME, SHUTDOWN, DEBUG, TOOL_REPLY = range(7, 15)
FORK = 15
HELLO, DONE, FENCE, RESULT, DISPLAY, CLEAR, ERROR, INPUT, COMM_OUT, FROZEN, TOOL = range(32, 43)

MAX_FRAME = (256 << 20) - 16
MAX_PARTS = 0xFFFF

# Clear of the low numbers that programs redirect, and inside the kernel's first descriptor table.
CONTROL, STDOUT, STDERR = 61, 62, 63

_MARK = b"\xffkf\xfeenc\xfd"
_HEADER = 16
_JOIN_BELOW = 1 << 16
_ANCILLARY = 32
_read_header = Struct("<IIIHH").unpack_from


class _Layouts(dict):  # type: ignore[type-arg]
    """A header and its part sizes, by the number of parts."""

    def __missing__(self, count: int) -> Struct:
        layout = Struct(f"<IIIHH{count}I")
        return self.setdefault(count, layout) if count < 16 else layout


_LAYOUTS = _Layouts()


class FrameTooLargeError(ValueError):
    """One output is more than a frame can carry."""


class Quoted:
    """A part that is a long text between quotes, which is sent without being copied."""

    def __init__(self, text: bytes) -> None:
        self.pieces = b'"', text, b'"'

    def __len__(self) -> int:
        return len(self.pieces[1]) + 2


def pack(kind: int, request: int, parts: Sequence[bytes]) -> list[bytes]:
    """Return the pieces of a frame. Large parts are not copied."""
    count = len(parts)
    sizes = [*map(len, parts)]
    length = 4 * count + sum(sizes)
    if length > MAX_FRAME or count > MAX_PARTS:
        raise FrameTooLargeError(
            f"an output of {length >> 20} MiB in {count} parts is over the limit "
            f"of 256 MiB in {MAX_PARTS} parts;"
            " write it to a file instead"
        )
    pieces = [_LAYOUTS[count].pack(length, request, 0, kind, count, *sizes), *parts]
    if length < _JOIN_BELOW:  # and so no part is quoted
        return [b"".join(pieces)]
    return [piece for part in pieces for piece in getattr(part, "pieces", (part,))]


def _fenced_writes(frame: list[bytes], place: int) -> list[tuple[int, bytes, list[int]]]:
    """Return the marks for both pipes, and then the frame with their number in its header."""
    number = (place % 0xFFFFFFFF + 1).to_bytes(4, "little")
    pieces = [frame[0][:8] + number + frame[0][12:], *frame[1:]]
    marks = [(STDOUT, _MARK + number), (STDERR, _MARK + number)]
    return [(fd, data, []) for fd, data in marks + [(CONTROL, piece) for piece in pieces]]


class Wire:
    """The control socket. Any thread may send; in a forked child, sending does nothing.

    `prompt_lock` is taken before `receive_lock` or `send_lock`.
    """

    def __init__(self) -> None:
        for source, private in ((0, CONTROL), (1, STDOUT), (2, STDERR)):
            dup2(source, private, inheritable=False)
            set_blocking(private, True)
        null = open_fd("/dev/null", O_RDWR)
        dup2(null, 0)
        if null != 3:
            close(null)
        close(3)
        self._socket = socket(AF_UNIX, SOCK_STREAM, 0, CONTROL)
        self.attached = True
        self.requests: list[Frame] = []
        self.input_replies: list[bytes] = []
        self.on_tool_reply: Callable[[list[bytes]], object] = len  # until a cell has tools
        self.interrupted = 0  # the id in the latest interrupt frame
        self._passed = b""  # the numbers of the descriptors that came last
        self._reset()

    def _reset(self) -> None:
        self.send_lock = RLock()
        self.receive_lock = allocate_lock()
        self.prompt_lock = RLock()
        self._fences = iter(range(1 << 62))
        # Each entry is a write with the counts so far, or a frame and its place among the fences.
        self._outbox: list[Any] = []
        self._draining = False

    def detach(self) -> None:
        """Give up the socket in a forked child. Its number stays taken, for `attach`."""
        null = open_fd("/dev/null", O_RDWR)
        dup2(null, CONTROL, inheritable=False)
        close(null)
        self.attached = False
        self._reset()

    def attach(self, fd: int) -> None:
        """Speak on the socket `fd` from now on, and take it over."""
        dup2(fd, CONTROL, inheritable=False)
        close(fd)
        set_blocking(CONTROL, True)
        self.requests.clear()
        self.attached = True

    def send(self, pieces: list[bytes]) -> None:
        """Send packed frames that need no fence."""
        with self.send_lock:
            self._outbox += [(CONTROL, piece, []) for piece in pieces]
            self._drain()

    def send_fenced(self, kind: int, request: int, parts: Sequence[bytes]) -> None:
        """Send a frame that the host delivers after all text so far, and before any more."""
        with self.send_lock:
            frame = pack(kind, request, parts)
            # One call takes the number and queues the frame, so no signal handler comes between.
            self._outbox.extend(zip((frame,), self._fences))
            self._drain()

    def _drain(self) -> None:
        """Write out the outbox. What a signal handler raises meanwhile is raised afterwards."""
        outbox = self._outbox
        if not self.attached:
            outbox.clear()
        if self._draining:
            return
        raised: BaseException | None = None
        try:
            self._draining = True
            while outbox:
                try:
                    if len(outbox[0]) == 2:
                        outbox[:1] = _fenced_writes(*outbox[0])
                    fd, data, counts = outbox[0]
                    rest = memoryview(data)[sum(counts) :] if counts else data
                    # No bytecode, and so no handler, runs between the write and the note of it.
                    counts.extend(map(write, (fd,), (rest,)))
                    if counts[-1] == len(rest):
                        del outbox[0]
                except BlockingIOError:
                    set_blocking(fd, True)  # a child changed the mode of a pipe that it shares
                except OSError as error:
                    if error.errno is not None:
                        _exit(1)  # the host is gone, or a cell closed the descriptor
                    raised = error
                except (RecursionError, MemoryError):
                    raise  # the next send finishes the frame
                except BaseException as error:
                    raised = error
        finally:
            self._draining = False
        if raised is not None:
            raise raised

    def receive(self, wait: bool = True) -> None:
        """Read what the host has sent, and file each frame. The caller holds `receive_lock`."""
        try:
            data = self._read(_JOIN_BELOW, 0 if wait else MSG_DONTWAIT)
        except BlockingIOError:
            return
        while data:
            end = _HEADER
            if len(data) >= _HEADER:
                length, request, _, kind, count = _read_header(data)
                end += length
            if len(data) < end:
                more = self._read(end - len(data), MSG_WAITALL)
                data = more and data + more
                continue
            layout = _LAYOUTS[count]
            parts, at = [], layout.size
            for size in layout.unpack_from(data)[5:]:
                parts.append(data[at : (at := at + size)])
            if kind == INTERRUPT:
                self.interrupted = request
            elif kind == INPUT_REPLY:
                self.input_replies.append(parts[0])
            elif kind == TOOL_REPLY:
                self.on_tool_reply(parts)
            else:
                self.requests.append((kind, request, parts))
            data = data[end:]

    def _read(self, size: int, flags: int) -> bytes:
        try:
            data, ancillary, _, _ = self._socket.recvmsg(size, _ANCILLARY, flags | MSG_CMSG_CLOEXEC)
        except OSError as error:
            if error.errno is None or isinstance(error, BlockingIOError):
                raise
            data, ancillary = b"", []
        if ancillary:
            self._passed = ancillary[-1][2]
        if not data:
            self.requests.append((SHUTDOWN, 0, [b"{}"]))
        return data

    def take_passed(self) -> list[int]:
        """Return the descriptors that came with the request, which the caller closes."""
        passed, self._passed = self._passed, b""
        return list(memoryview(passed).cast("i"))

    def poll(self) -> None:
        """File what has arrived, unless another thread is reading."""
        # An interrupt just after `acquire(False)` would leave the lock held for good.
        if not self.receive_lock.locked():
            with self.receive_lock:
                self.receive(wait=False)
