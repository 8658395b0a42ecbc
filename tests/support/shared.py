"""Public data, which lies beside the checkout because it keeps its own licences."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def shared_file(relative):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent")
    return path
