"""The arguments of Sandbox and AsyncSandbox. The server decides what they mean."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Callable, Literal, TypeVar

from ._calls import OnOutput, check_tools
from ._errors import SandboxError
from ._files import Path
from ._http import parse_url
from ._links import encode
from ._private import PrivateServer
from ._session import check_callback, check_timeout

T = TypeVar("T")

# The library keeps these, and sends the rest.
_OWN = {"name", "url", "token", "tools", "on_stdout", "on_stderr"}
# With none but these, it is not worth a process to hear of a mistake before `with`.
_USUAL = {"image", "timeout_s", "memory_mb", "network", "prewarm", "workspace", "engine"}


def _noting_arguments(cls: type[T]) -> type[T]:
    """A server must honour or refuse what was given, even a default, and may choose the rest."""
    initialise, names = cls.__init__, list(cls.__annotations__)

    @functools.wraps(initialise)
    def note(self: T, *args: Any, **kwargs: Any) -> None:
        vars(self)["_given"] = {*names[: len(args)], *kwargs}
        initialise(self, *args, **kwargs)

    cls.__init__ = note  # type: ignore[method-assign,assignment]
    return cls


@_noting_arguments
@dataclass(eq=False)
class Settings:
    # These are kern-sandbox's, in its order.
    image: str | None = None
    setup: str | None = None
    workspace: Path | None = None
    workspace_max_bytes: int | None = None
    name: str | None = None
    persist: bool = False
    persist_ttl_s: int = 3600
    memory_mb: int | None = 512
    cpus: float | None = None
    pids: int | None = 256
    timeout_s: float = 30
    network: bool = False
    egress_allow: Sequence[str] | None = None
    mounts: Mapping[Any, str | tuple[str, str]] | None = None
    tmpfs: Mapping[str, str | None] | Sequence[str] | None = None
    profiles: Sequence[str] | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    max_output_bytes: int = 64 << 20
    enforce_limits: bool = True
    require_limits: bool = False
    security_profile: str | None = None
    apparmor: str | None = None
    cap_drop: Sequence[str] = ("ALL",)
    deps_readonly: bool = True
    pyc_cache: bool = False
    track_files: bool = True
    on_stdout: OnOutput | None = None
    on_stderr: OnOutput | None = None
    prewarm: int = 1
    user: str | None = None

    url: str | None = None
    token: str | None = field(default=None, repr=False)
    tools: Mapping[str, Callable[..., object]] | None = None
    allow: Sequence[str] | None = None
    rollback: bool = False
    shell: Literal["plain", "ipython", "auto"] = "plain"
    engine: Literal["auto", "kern", "builtin"] | None = None
    python: Path | None = None
    node: Path | None = None
    labels: Mapping[str, str] | None = None
    preload: Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_timeout(self.timeout_s)
        check_callback("on_stdout", self.on_stdout)
        check_callback("on_stderr", self.on_stderr)
        if self.tools is not None:
            check_tools(self.tools)
        for name in ("name", "url", "token"):
            if not isinstance(getattr(self, name), (str, type(None))):
                raise SandboxError(f"{name} must be a string")
        options = self._options()
        if self.url is not None:
            parse_url(self.url)
            if self.name is not None and not self.name.strip("."):
                raise SandboxError("name must begin with a letter or a digit")
        elif not _USUAL.issuperset(options):
            PrivateServer(options, check=True).stop()

    def _options(self) -> dict[str, Any]:
        for name in ("token", "name"):
            if self.url is None and getattr(self, name) is not None:
                raise SandboxError(f"{name} is for a server; give its url too, or leave it out")
        options = {}
        for each in fields(Settings):
            name, value = each.name, getattr(self, each.name)
            if name not in _OWN and (name in vars(self)["_given"] or value != each.default):
                try:
                    options[name] = _as_json(value)
                    encode(options[name])
                except (TypeError, ValueError) as error:
                    raise SandboxError(f"{name} cannot be used: {error}") from None
        return options


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return {os.fspath(key): item for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        return list(value)
    return value
