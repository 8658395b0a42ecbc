"""Cuts what is too large to keep, so that the record itself never has to be refused."""

from typing import Any

import orjson

from layerwatch_collector.fragments import digest
from layerwatch_collector.otlp.records import Attributes

MAX_VALUE_BYTES = 2**20
MAX_REASON = 4000
_MAX_NAME = 1000
_MAX_TOKENS = 2**32


def name(value: Any) -> str:
    """An id or label as text. Long ones stay distinct."""
    if type(value) is not str:
        return str(value) if isinstance(value, int | float) else ""
    return value if len(value) <= _MAX_NAME else f"{value[: _MAX_NAME - 33]}…{digest(value)}"


def tokens(value: Any) -> int:
    if type(value) is int or type(value) is float:
        return int(value) if 0 < value < _MAX_TOKENS else 0
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 10 else 0


def cut_values(attributes: Attributes) -> bool:
    """Whether anything had to be cut."""
    cut = False
    for key, value in attributes.items():
        data = value.encode() if isinstance(value, str) else orjson.dumps(value)
        if len(data) > MAX_VALUE_BYTES:
            attributes[key], cut = data[:MAX_VALUE_BYTES].decode(errors="ignore"), True
    return cut
