"""Finds the example and the deployment files, in a wheel or in a checkout."""

from pathlib import Path


def bundled(relative: str) -> Path:
    package = Path(__file__).parent
    packed = package / "_bundled"
    return (packed if packed.is_dir() else package.parent.parent) / relative
