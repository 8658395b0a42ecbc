"""Runs other programs on loopback for as long as a `with` block lasts."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from layerwatch_detectors.errors import InputError

_START_SECONDS = 120
_STOP_SECONDS = 30
_LOG_LINES = 5

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_address(port: int = 0) -> str:
    try:
        with socket.create_server(("127.0.0.1", port)) as listener:
            return f"127.0.0.1:{listener.getsockname()[1]}"
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port} ({error}); choose another --port") from None


def fetch(url: str) -> bytes:
    with _direct.open(url, timeout=60) as response:
        return bytes(response.read())


@contextmanager
def started(
    command: Sequence[str], ready_url: str, log: Path, environment: Mapping[str, str]
) -> Iterator[None]:
    """Enters once `ready_url` answers. The log's name is the program's name in errors."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=log.parent, env=environment
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(ready_url):
            if process.poll() is not None or time.monotonic() > deadline:
                last_lines = log.read_text("utf-8", "replace").splitlines()[-_LOG_LINES:]
                raise InputError("\n".join([f"{log.stem} did not start:", *last_lines]))
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            process.kill()
            process.wait()


@contextmanager
def collector(folder: Path, port: int) -> Iterator[str]:
    """`layerwatch serve`, without the variables that could point it at a real store."""
    address = free_address(port)
    command = [sys.executable, "-m", "layerwatch_cli", "serve", "--data", "store", "--job-interval", "2s"]
    command += ["--port", address.partition(":")[2], "--grpc-port", "0"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LAYERWATCH_")}
    environment["HF_HUB_OFFLINE"] = "1"  # the demo fetches the model itself, so that it can say what happened
    with started(command, f"http://{address}/readyz", folder / "collector.log", environment):
        yield f"http://{address}"


def _answers(url: str) -> bool:
    try:
        fetch(url)
    except (OSError, HTTPException):
        return False
    return True
