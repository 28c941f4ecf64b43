"""Strict JSON through the C accelerator alone: the `json` package would import `re`."""

from __future__ import annotations

from _json import encode_basestring, make_encoder, make_scanner

from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.wire import Quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__builtins__ = BUILTINS


_LONG = 1 << 16


class _ScannerOptions:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_constant = float
    parse_int = int


_scan: Any = make_scanner(_ScannerOptions)  # type: ignore[arg-type]
_make_encoder: Any = make_encoder


def decode(data: bytes) -> Any:
    """Parse JSON from the host. Nothing, or null, gives an empty object."""
    value = _scan(data.decode("utf-8", "replace").lstrip(), 0)[0] if data else None
    return {} if value is None else value


def encode(value: object) -> bytes:
    """Return UTF-8 JSON. NaN and the infinities become null, and lone surrogates U+FFFD."""
    try:
        text = _to_text(value)
    except (ValueError, TypeError):
        text = _to_text(_cleaned(value))
    return _utf8(text)


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _to_text(value: object) -> str:
    return "".join(
        _make_encoder({}, _convert, encode_basestring, None, ":", ",", False, False, False)(
            value, 0
        )
    )


def _convert(value: Any) -> object:
    """Turn what Jupyter's own encoder accepts beyond JSON into JSON's types."""
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _base64(value).decode()
    for method in ("isoformat", "tolist", "__index__", "__float__"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys"):
        return dict(value)
    if hasattr(value, "__iter__"):
        return list(value)
    raise TypeError(f"an object of type {type(value).__name__} cannot be sent as JSON")


def _cleaned(value: Any) -> object:
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {
            key if isinstance(key, (str, int)) else str(key): _cleaned(item)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [_cleaned(item) for item in value]
    return _cleaned(_convert(value))


def encode_bundle(bundle: dict[str, Any]) -> bytes:
    """Encode a MIME bundle. Only `application/*` and `*+json` may hold anything but text."""
    return _encode_forms(bundle, None)


def bundle_parts(bundle: dict[str, Any]) -> tuple[Any, ...]:
    """Return a bundle as the parts of a frame. The host escapes long forms, many times faster."""
    long_forms: list[Any] = []
    return (_encode_forms(bundle, long_forms), *long_forms)


def text_parts(text: str) -> tuple[Any, ...]:
    """Return the parts of a bundle that has only plain text."""
    if len(text) >= _LONG:
        return bundle_parts({"text/plain": text})
    return (b'{"text/plain":%b}' % _string(text),)


def _encode_forms(bundle: dict[str, Any], long_forms: list[Any] | None) -> bytes:
    members = []
    for key, item in bundle.items():
        if item is None:
            continue
        mime = str(key)
        value = item if type(item) is str else _bundle_value(mime, item)
        if long_forms is not None and isinstance(value, (str, bytes)) and len(value) >= _LONG:
            text = _utf8(value) if isinstance(value, str) else _base64(value)
            long_forms += (_utf8(mime), Quoted(text))
        else:
            members.append(
                b"%b:%b" % (_string(mime), _string(value) if type(value) is str else encode(value))
            )
    return b"{%b}" % b",".join(members)


def _string(text: str) -> bytes:
    return _utf8(encode_basestring(text))


def _base64(data: bytes | bytearray | memoryview) -> bytes:
    from binascii import b2a_base64

    return b2a_base64(data, newline=False)


def _bundle_value(mime: str, value: Any) -> object:
    if isinstance(value, str) or mime.endswith("+json"):
        return value
    if isinstance(value, (bytes, bytearray, memoryview)):
        is_text = mime.startswith("text/") or mime.endswith(("+xml", "/javascript"))
        return bytes(value).decode("utf-8", "replace") if is_text else value
    if mime.startswith("application/"):
        return value
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "".join(value)
    return encode(value).decode() if isinstance(value, (dict, list)) else str(value)
