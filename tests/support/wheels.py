"""Builds the wheel from a copy of the checkout, and makes environments to install it in."""

import shutil
import subprocess
import sys
import venv

from support.shared import ROOT

_LEFT_OUT = shutil.ignore_patterns(
    ".git", ".venv", ".tools", ".*_cache", ".hypothesis", "tests", "benchmarks"
)


def build_wheel(folder):
    """The copy is littered as a developer's checkout is."""
    source = shutil.copytree(ROOT, folder / "source", ignore=_LEFT_OUT)
    for place in ("deploy", "examples/cafe"):
        (source / place / ".env").write_text("SECRET=1\n")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=source, check=True)
    (wheel,) = (source / "dist").glob("*.whl")
    return wheel


def install(wheel, folder, *flags):
    """The bin folder of a new environment."""
    venv.create(folder)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--quiet",
        "--no-compile",
    ]
    subprocess.run([*pip, *flags, wheel], check=True)
    return folder / "bin"
