"""Drives pydevd, the debugger inside debugpy. No other module touches either.

debugpy's public way in listens on TCP ports, which under --network are the host's, and starts an
adapter process. pydevd speaks the Debug Adapter Protocol itself, so it is called directly instead.
"""

from __future__ import annotations

import os
import sys
import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any

from _kern_shim.core.codec import decode, encode
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

    from _kern_shim.core.state import Fields

__builtins__ = BUILTINS

# Without it, pydevd warns on stderr that the standard library has frozen modules.
_QUIET = "PYDEVD_DISABLE_FILE_VALIDATION"
_WORKSPACE = "/workspace"
_running: list[Tracer] = []  # at most one


def _load() -> Any:
    """Import debugpy, and leave `breakpoint()` as it was."""
    hook, quiet = sys.breakpointhook, {} if _QUIET in os.environ else {_QUIET: "1"}
    os.environ.update(quiet)
    try:
        import_module("debugpy.server.api")
    finally:
        sys.breakpointhook = hook
        for name in quiet:
            del os.environ[name]
    return sys.modules["pydevd"]


def patch_workspace_paths(real: str) -> None:
    """A box may have its workspace at two paths, and an editor knows only the real one.

    Test: test_a_stop_outlasts_its_client_and_a_restart_ends_it
    """
    files: Any = sys.modules["pydevd_file_utils"]
    resolve = files._abs_and_canonical_path
    if resolve.__module__ == __name__ or not os.path.isdir(real):
        return

    def prefer_real(name: str) -> tuple[str, ...]:
        return tuple(
            real + path.removeprefix(_WORKSPACE) if path.startswith(_WORKSPACE + "/") else path
            for path in resolve(name)
        )

    if os.path.samefile(real, _WORKSPACE):
        files._abs_and_canonical_path = prefer_real


def _part(name: str) -> Any:
    return sys.modules.get(f"_pydevd_bundle.{name}") or import_module(f"_pydevd_bundle.{name}")


class _Outlet:
    """Stands in for the socket that pydevd writes to: first a header, and then a whole message."""

    def __init__(self, deliver: Callable[[Fields], None]) -> None:
        self._deliver = deliver

    def sendall(self, data: bytes) -> None:
        if data.startswith(b"{"):
            self._deliver(decode(data))


class Tracer:
    """One life of pydevd. `deliver` gets its replies and events, on a thread of its own.

    The frames of files under `hidden` are never shown. Those under `deps` are a library's.
    """

    def __init__(
        self, hidden: list[str], deps: str | None, deliver: Callable[[Fields], None]
    ) -> None:
        self._pydevd = _load()
        if self._pydevd.get_global_debugger() is not None:
            raise RuntimeError("a cell has started it already; restart the kernel")
        self._api = _part("pydevd_api").PyDevdAPI()
        self._schema = _part("_debug_adapter.pydevd_base_schema")
        processor = _part("pydevd_process_net_command_json").PyDevJsonCommandProcessor
        self._processor = processor(self._schema.from_json)
        self._hidden = (*hidden, sys.modules["debugpy"].__path__[0] + "/")
        self._deps, self._deliver = deps, deliver
        self._breakpoint_hook = sys.breakpointhook
        self._db: Any = None
        self._stopped_in_user_code = self._avoids_libraries = False
        root = sys._getframe()
        while root.f_back:
            root = root.f_back
        # The id of the one line of `python -c` that started the shim.
        self.root_frame: int = self._schema.BaseSchema._translate_id_to_dap(id(root))

    def start(self, *loops: Callable[[], None], on_fork: Callable[[], None]) -> None:
        """Trace every thread, and run each of `loops` on one that is not traced."""
        self._on_fork = on_fork
        db = self._db = self._pydevd.PyDB()
        _running[:] = [self]
        _part("pydevd_vm_type").setup_type()
        self._api.set_dont_trace_start_end_patterns(db, self._hidden, ())
        if self._deps:
            files = db._files_filtering
            files.set_library_roots([*files._get_library_roots(), self._deps])
        db.writer = _part("pydevd_comm").WriterThread(_Outlet(self._deliver), db)
        db.writer.start()
        db.ready_to_run = True
        db.start_auxiliary_daemon_threads()
        for loop in loops:
            _part("pydevd_daemon_thread").run_as_pydevd_daemon_thread(db, loop)
        self._pydevd.settrace(suspend=False, notify_stdin=False)
        sys.breakpointhook = sys.modules["debugpy._vendored.force_pydevd"].debugpy_breakpointhook

    def request(self, request: Fields) -> None:
        command, db = request["command"], self._db
        if not hasattr(self._processor, f"on_{command.lower()}_request"):
            raise NotImplementedError(f"debugpy has no request {command!r}")
        if command in ("next", "stepOut"):
            self._avoids_libraries = self._stopped_in_user_code
        self._processor.process_net_command_json(db, encode(request))
        if command == "attach":  # JupyterLab sends no configurationDone
            self._api.notify_configuration_done(db)
        elif command == "setExceptionBreakpoints":
            # The shell and its libraries raise and catch hundreds of their own around each cell.
            for point in db.break_on_caught_exceptions.values():
                point.ignore_libraries = 1

    def link(self, name: str, path: str) -> None:
        """Have the code that was compiled under `name` count as that of the file at `path`."""
        files = sys.modules["pydevd_file_utils"]
        described = files.get_abs_path_real_path_and_base_from_file(path)
        files.NORM_PATHS_AND_BASE_CONTAINER[name] = described

    def variable(self, name: str, value: object, register: Callable[[Any], None]) -> Any:
        describe = _part("pydevd_suspended_frames")._ObjectVariable
        return describe(self._db, name, value, register, evaluate_name=name)

    def frame(self, frame_id: int | None) -> FrameType | None:
        """Return a frame of a thread that is stopped."""
        try:
            key = self._schema.BaseSchema._translate_id_from_dap(frame_id)
        except KeyError:
            return None
        stopped = self._db.suspended_frames_manager
        found: FrameType | None = stopped.find_frame(
            stopped.get_thread_id_for_variable_reference(key), key
        )
        return found

    def step_on_to_user_code(self, thread_id: int, reason: str) -> bool:
        """Resume a step that has ended where nobody meant it to, and say whether it had.

        A shell runs a cell in pieces, so pydevd sees a step from one to the next as a return into
        the shell, and stops in the first library that this calls. So does `breakpoint()`.
        """
        key = self._schema.BaseSchema._translate_id_from_dap(thread_id)
        frames = list(self._db.suspended_frames_manager.get_frames_list(key) or ())
        in_user_code = not frames or self._db.in_project_scope(frames[0])
        if (
            not in_user_code
            and reason in ("step", "breakpoint")
            and not self._has_breakpoint(frames[0])
            and (self._avoids_libraries or self._is_called_by_shell(frames))
        ):
            step = _part("pydevd_comm_constants").CMD_STEP_INTO_MY_CODE
            self._api.request_step(self._db, key, step)
            return True
        self._stopped_in_user_code, self._avoids_libraries = in_user_code, False
        return False

    def _is_called_by_shell(self, frames: list[FrameType]) -> bool:
        for frame in frames:
            if self._db.in_project_scope(frame):
                return False
            if frame.f_code.co_filename.startswith(self._hidden):
                return True
        return False

    def _has_breakpoint(self, frame: FrameType) -> bool:
        path = sys.modules["pydevd_file_utils"].get_abs_path_real_path_and_base_from_frame(frame)[1]
        return frame.f_lineno in self._db.breakpoints.get(path, ())

    def settle(self) -> None:
        """End a step that ran off its cell, and trace again if an interrupt stopped that."""
        thread = threading.current_thread()
        info = _part("pydevd_additional_thread_info").set_additional_thread_info(thread)
        if info.pydev_state == _part("pydevd_constants").STATE_RUN:
            info.pydev_step_cmd = info.pydev_original_step_cmd = -1
            info.pydev_step_stop = None
        self._db.enable_tracing()

    def release(self) -> None:
        """Drop all breakpoints, and let the threads run."""
        if not self._db.pydb_disposed:
            self._api.request_disconnect(self._db, resume_threads=True)

    def stop(self) -> None:
        """Take the debugger out again. Only the main thread can do so for itself."""
        if self in _running:
            self.release()
            self._db.dispose_and_kill_all_pydevd_threads(wait=False)
            self._remove()

    def _remove(self) -> None:
        _running.clear()
        _part("pydevd_constants").set_global_debugger(None)
        self._pydevd.stoptrace()
        vars(threading.current_thread())["additional_info"] = None
        if monitor := getattr(self._pydevd, "pydevd_sys_monitoring", None):
            monitor.reset_thread_local_info()
        sys.breakpointhook = self._breakpoint_hook


def _leave_in_child() -> None:
    """A fork lacks pydevd's threads, so it would wait at a breakpoint for ever."""
    for tracer in _running[:]:
        _part("pydevd_constants").after_fork()
        tracer._remove()
        tracer._on_fork()


os.register_at_fork(after_in_child=_leave_in_child)
