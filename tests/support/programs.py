"""Finds the real programs that tests start. `make programs` gets them."""

import os
import shutil

import pytest

from support.shared import ROOT


def program(*names):
    """The path of the first of these names that is installed."""
    search = os.pathsep.join([os.environ.get("PATH", ""), str(ROOT / ".tools" / "bin")])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    missing(f"{names[0]} is not installed; `make programs` gets it on Debian")
