"""clprof's API for Python. Under the profiler these calls reach it, and without it they do nothing.

    with clprof.scope("step"): ...

    @clprof.scope("solve")
    def solve(): ...

It mirrors clprof.h, which docs/api.md describes.
"""

from __future__ import annotations

import ctypes
import functools
import json
import math
import os
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])
_UNMEASURED = -(2**63)
_OK, _NOT_FOUND = 0, 4
_ERRORS = ["", "not loaded", "an argument is missing", "the session has completed", "not found",
           "an argument or an option is not valid", "out of memory", "the profile could not be written"]
_DESCRIPTION, _SUMMARY, _CONFIGURATION, _REPORT = range(4)


class Error(Exception):
    """A session refused a call."""


class _Timer(ctypes.Structure):
    _fields_ = [("start_ns", c_int64), ("id", c_int32), ("process", c_int32)]


class _Info(ctypes.Structure):
    _fields_ = [("id", c_char_p), ("name", c_char_p), ("correlation_id", c_char_p), ("elapsed_ns", c_int64),
                ("finalized", c_int)]


class _Stats(ctypes.Structure):
    _fields_ = [*((name, c_int64) for name in "count timed total min max median p95 p99".split()),
                ("mean", c_double), ("stddev", c_double)]


class _Event(ctypes.Structure):
    _numbers = "queue thread call_ns return_ns queued_ns submit_ns start_ns end_ns".split()
    _fields_ = [*((name, c_char_p) for name in ("kind", "name", "status")), *((name, c_int64) for name in _numbers)]


# Quick calls keep the interpreter's lock, and those that may fold or write give it up.
_quick, _slow = ctypes.PYFUNCTYPE, ctypes.CFUNCTYPE


class _Api(ctypes.Structure):
    _fields_ = [
        ("set_enabled", _quick(None, c_int)),
        ("is_enabled", _quick(c_int)),
        ("reset", _slow(None)),
        ("scope_open", _quick(c_int, c_char_p)),
        ("scope_close", _quick(None, c_int)),
        ("scope_end", _quick(None)),
        ("timer_start", _quick(_Timer, c_char_p)),
        ("timer_stop", _quick(c_int64, c_void_p)),
        ("process_session", _quick(c_void_p)),
        ("record_event", _quick(c_int, c_void_p, c_char_p, c_int64)),
        ("session_begin", _slow(c_int, c_char_p, c_void_p, c_void_p)),
        ("session_complete", _slow(c_int, c_void_p)),
        ("session_free", _slow(None, c_void_p)),
        ("session_info", _slow(c_int, c_void_p, c_void_p)),
        ("session_text", _slow(c_int, c_void_p, c_int, c_void_p)),
        ("session_events", _slow(c_int, c_void_p, c_void_p, c_void_p)),
        ("session_operations", _slow(c_int, c_void_p, c_void_p, c_void_p)),
        ("session_stats", _slow(c_int, c_void_p, c_char_p, c_void_p)),
        ("session_write", _slow(c_int, c_void_p, c_char_p)),
    ]


def _find_api() -> Any:
    if not hasattr(_process, "clprof_get_api"):
        return None
    _process.clprof_get_api.restype = POINTER(_Api)
    found = _process.clprof_get_api(1)
    return found.contents if found else None


_process = ctypes.CDLL(None)
_api = _find_api()
_scope_open, _scope_end = (_api.scope_open, _api.scope_end) if _api else (None, None)


def _encode(name: object) -> bytes:
    return str(name).encode("utf-8", "replace")


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return None if value == _UNMEASURED or (isinstance(value, float) and math.isnan(value)) else value


def _as_dict(structure: Any) -> dict[str, Any]:
    return {name: _plain(getattr(structure, name)) for name, _ in structure._fields_}


def _check(status: int) -> None:
    if status != _OK:
        raise Error(_ERRORS[status])


def enable() -> None:
    if _api:
        _api.set_enabled(1)


def disable() -> None:
    if _api:
        _api.set_enabled(0)


def is_enabled() -> bool:
    return bool(_api and _api.is_enabled())


def reset() -> None:
    """Forgets what the process's session has measured, and starts its clock again."""
    if _api:
        _api.reset()


def elapsed_ns() -> int:
    return int(process_session().info().get("elapsed_ns", 0))


class scope:
    """Times a `with` block, or as a decorator each call of a function. Scopes nest within a thread."""

    __slots__ = ("_name",)

    def __init__(self, name: object) -> None:
        if callable(name):
            raise TypeError('clprof.scope needs a name: write @clprof.scope("name") or @clprof.profiled')
        self._name = _encode(name) if _scope_open else b""

    def __enter__(self) -> None:
        if _scope_open:
            _scope_open(self._name)

    def __exit__(self, *exception: object) -> None:
        if _scope_end:
            _scope_end()

    def __call__(self, function: _F) -> _F:
        @functools.wraps(function)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(_F, timed) if _api else function


def profiled(function: _F) -> _F:
    """A decorator that times each call in a scope named after the function."""
    return scope(function.__qualname__)(function)


class Timer:
    """Starts when it is made, and may stop on any thread."""

    def __init__(self, name: object) -> None:
        self._timer = _api.timer_start(_encode(name)) if _api else None

    def stop(self) -> int:
        """Returns the duration in nanoseconds, or 0 if it was not running."""
        return int(_api.timer_stop(byref(self._timer))) if self._timer else 0


class Session:
    """A part of the run that is written as a profile of its own. Keywords are options, such as sample_rate=0.1.

    Without the profiler, every query returns something empty.
    """

    def __init__(self, name: object, **options: object) -> None:
        self._handle = c_void_p()
        entries = [_encode(f"{key}={value}") for key, value in options.items()]
        if _api:
            _check(_api.session_begin(_encode(name), (c_char_p * (len(entries) + 1))(*entries), byref(self._handle)))

    def __del__(self) -> None:
        if self._handle and _api:
            _api.session_free(self._handle)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.info().get("finalized"):
            self.complete()

    def __str__(self) -> str:
        return self._text(_DESCRIPTION)

    def complete(self) -> None:
        if self._handle:
            _check(_api.session_complete(self._handle))

    def record_event(self, name: object, duration_ns: int) -> None:
        if self._handle:
            _check(_api.record_event(self._handle, _encode(name), duration_ns))

    def info(self) -> dict[str, Any]:
        """id, name, correlation_id, elapsed_ns and finalized."""
        if not self._handle:
            return {}
        info = _Info()
        _check(_api.session_info(self._handle, byref(info)))
        return {**_as_dict(info), "finalized": bool(info.finalized)}

    def stats(self, name: object) -> dict[str, Any] | None:
        """None if nothing has that name."""
        stats = _Stats()
        status = _api.session_stats(self._handle, _encode(name), byref(stats)) if self._handle else _NOT_FOUND
        if status == _NOT_FOUND:
            return None
        _check(status)
        return _as_dict(stats)

    def operations(self) -> list[str]:
        return self._list("session_operations", c_char_p, _plain)

    def events(self) -> list[dict[str, Any]]:
        return self._list("session_events", _Event, _as_dict)

    def summary(self) -> str:
        return self._text(_SUMMARY)

    def configuration(self) -> Any:
        return json.loads(self._text(_CONFIGURATION) or "{}")

    def report(self) -> Any:
        """The profile so far, as parsed JSON."""
        return json.loads(self._text(_REPORT) or "{}")

    def write(self, path: str | os.PathLike[str]) -> None:
        if self._handle:
            _check(_api.session_write(self._handle, os.fsencode(path)))

    def _text(self, which: int) -> str:
        text = c_char_p()
        if self._handle:
            _check(_api.session_text(self._handle, which, byref(text)))
        result = (text.value or b"").decode()
        _process.free(text)
        return result

    def _list(self, query: str, item: Any, convert: Callable[[Any], Any]) -> list[Any]:
        items, count = POINTER(item)(), c_size_t()
        if self._handle:
            _check(getattr(_api, query)(self._handle, byref(items), byref(count)))
        result = [convert(items[index]) for index in range(count.value)]
        _process.free(items)
        return result


def process_session() -> Session:
    """The session that covers the whole process."""
    session = Session.__new__(Session)
    session._handle = c_void_p(_api.process_session() if _api else None)
    return session
