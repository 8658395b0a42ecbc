"""The pytest entry point. It only declares the marker, so that ordinary test runs accept it."""

from typing import Any

MARKER = "layerwatch"


def pytest_configure(config: Any) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(layer, tenant=None): count this test in that slice of `layerwatch gate`"
    )
