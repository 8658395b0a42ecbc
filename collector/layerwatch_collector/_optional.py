"""Loads the parts that exist."""

import importlib
import importlib.util
from typing import Any


def present(*names: str) -> list[Any]:
    full = [f"layerwatch_collector.{name}" for name in names]
    return [importlib.import_module(name) for name in full if importlib.util.find_spec(name)]
