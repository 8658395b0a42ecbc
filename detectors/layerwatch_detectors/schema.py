"""Builds settings dataclasses from TOML or JSON, with errors that name the key and the nearest valid name.

Pydantic would do this, but would weigh on the plain install and on the gate's start-up.
A dataclass checks its own ranges in `__post_init__`, raising `InputError("key: why")`.
"""

import dataclasses
import functools
import math
import re
import types
import typing
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any, Literal, TypeVar

from layerwatch_detectors.errors import InputError

T = TypeVar("T")

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_PLAIN = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def nearest(name: str, valid: Iterable[str]) -> str:
    """A hint to follow an "unknown ..." message."""
    import difflib

    names = sorted(valid)
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    return f"did you mean {close[0]!r}?" if close else f"the valid names are {', '.join(names)}"


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"\s*(\d{1,8}(?:\.\d+)?)\s*([wdhms])\s*", text.lower())
    if not match:
        raise InputError(f'{text!r} is not a duration such as "90s", "15m", "24h" or "7d"')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def format_duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    for unit in "dhms":
        if seconds >= _SECONDS[unit] and seconds % _SECONDS[unit] == 0:
            return f"{seconds // _SECONDS[unit]:.0f}{unit}"
    return f"{seconds:g}s"


def load(kind: type[T], data: object, key: str = "") -> T:
    return typing.cast(T, _convert(kind, data, key))


def dump(value: Any) -> Any:
    """The JSON that `load` reads back to an equal value."""
    if dataclasses.is_dataclass(value):
        return {field.name: dump(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {name: dump(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [dump(item) for item in value]
    return value


def _convert(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return value
    if origin in (types.UnionType, typing.Union):
        return _first_fit(arguments, value, key)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{key}: unknown value {value!r}; {nearest(str(value), map(str, arguments))}")
        return value
    if origin in (tuple, list):
        _require(isinstance(value, list | tuple), "a list", value, key)
        return origin(_convert(arguments[0], item, f"{key}[{i}]") for i, item in enumerate(value))
    if origin in (dict, Mapping):
        _require(isinstance(value, dict), "a table", value, key)
        return {name: _convert(arguments[1], item, f"{key}.{name}") for name, item in value.items()}
    if dataclasses.is_dataclass(kind):
        return _build(kind, value, key)
    return _scalar(kind, value, key)


def _first_fit(kinds: tuple[Any, ...], value: Any, key: str) -> Any:
    if value is None and types.NoneType in kinds:
        return None
    errors = []
    for kind in kinds:
        if kind is not types.NoneType:
            try:
                return _convert(kind, value, key)
            except InputError as error:
                errors.append(error)
    # An error from inside the value says more than "wrong type" does.
    raise next((e for e in errors if not str(e).startswith(f"{key}: expected")), errors[0])


def _scalar(kind: Any, value: Any, key: str) -> Any:
    if kind is timedelta:
        try:
            return parse_duration(str(value))
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    if kind is date:
        try:
            return datetime.fromisoformat(str(value)).date()
        except ValueError:
            raise InputError(f"{key}: expected a date such as 2026-12-31, got {value!r}") from None
    if kind is float and type(value) is int and abs(value) < 1e300:
        return float(value)
    _require(type(value) is kind and (kind is not float or math.isfinite(value)), _PLAIN[kind], value, key)
    return value


def _build(kind: Any, value: Any, key: str) -> Any:
    _require(isinstance(value, dict), "a table", value, key or "the top level")
    prefix = f"{key}." if key else ""
    fields = {field.name: field for field in dataclasses.fields(kind) if field.init}
    for name in value:
        if name not in fields:
            raise InputError(f"{prefix}{name}: unknown key; {nearest(name, fields)}")
    for name, field in fields.items():
        if name not in value and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{prefix}{name}: this key is required")
    hints = _hints(kind)
    arguments = {name: _convert(hints[name], item, prefix + name) for name, item in value.items()}
    try:
        return kind(**arguments)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _require(fits: bool, expected: str, value: object, key: str) -> None:
    if not fits:
        raise InputError(f"{key}: expected {expected}, got {repr(value)[:80]}")
