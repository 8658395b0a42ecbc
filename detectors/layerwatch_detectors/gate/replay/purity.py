"""Pure mode: refuses the network, and remembers each refusal in case the agent swallows it."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from typing import Any, NoReturn

from layerwatch_detectors.gate.replay.open_sockets import OpenSockets

GRACE = 1.0  # seconds for the threads and tasks that a case started to finish

_CONNECTIONS = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_LOOKUPS = frozenset({"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"})
_PROCESSES = frozenset(
    {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"}
)
_WATCHED = _CONNECTIONS | _LOOKUPS | _PROCESSES


class Refused(BaseException):
    """Not an `Exception`, so that an agent's retry loop does not sleep on it."""


class TimedOut(BaseException):
    pass


class Guard:
    def __init__(self, timeout: float, allow_subprocesses: bool) -> None:
        self.breaches: list[str] = []
        self.timed_out = False
        self.timeout = timeout
        self._allow_subprocesses = allow_subprocesses
        self._in_case = False
        self._sockets = OpenSockets()
        self._submitted: list[futures.Future[Any]] = []

    def install(self) -> None:
        """For the life of the process: an audit hook cannot be removed, nor dodged by an early import."""
        sys.addaudithook(self._audit)
        threading.excepthook = self._thread_failed
        self._watch_thread_pools()
        self._watch_multiprocessing()
        if hasattr(signal, "SIGALRM"):
            signal.signal(signal.SIGALRM, self._alarm)

    def refuse(self, message: str) -> NoReturn:
        self.breaches.append(message)
        raise Refused(message)

    def note_native_connections(self) -> None:
        for peer in self._sockets.new_peers():
            self.breaches.append(f"native code opened a network connection to {_address(peer)}")

    def take_breaches(self) -> list[str]:
        breaches, self.breaches = self.breaches, []
        return breaches

    @contextlib.contextmanager
    def case(self) -> Iterator[None]:
        threads = set(threading.enumerate())
        self.timed_out, self._in_case = False, True
        _set_alarm(self.timeout)
        try:
            yield
        finally:
            _set_alarm(0)
            self._await_background_work(threads)
            self.note_native_connections()
            self._in_case = False

    def _alarm(self, *_: object) -> None:
        self.timed_out = True
        raise TimedOut

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in _WATCHED:
            return
        if event in _PROCESSES:
            self._process(args[1] if event == "subprocess.Popen" else args[0] if args else "a fork")
        elif event in _LOOKUPS:
            if args[0] is not None:
                self.refuse(f"pure mode refused a network connection to {_address(args[:2])}")
        # On Windows, the event loop's own socket pair is a loopback connection.
        elif args[1] is not None and not sys._getframe(1).f_code.co_name.endswith("socketpair"):
            self.refuse(f"pure mode refused a network connection to {_address(args[1])}")

    def _process(self, command: object) -> None:
        if self._in_case and not self._allow_subprocesses:
            self.refuse(
                f"pure mode refused to start a process ({str(command)[:80]}), whose connections it could "
                "not see; make the call a boundary, or set gate.allow_subprocesses"
            )

    def _thread_failed(self, failure: threading.ExceptHookArgs) -> None:
        if not isinstance(failure.exc_value, Refused):
            self.breaches.append(f"a thread raised {failure.exc_type.__name__}: {failure.exc_value}")

    def _watch_thread_pools(self) -> None:
        """A pool's threads outlive the case, so it is their work that has to be awaited."""
        submit = futures.ThreadPoolExecutor.submit

        def watched(*args: Any, **kwargs: Any) -> futures.Future[Any]:
            self._submitted.append(future := submit(*args, **kwargs))
            return future

        futures.ThreadPoolExecutor.submit = watched  # type: ignore[method-assign]

    def _watch_multiprocessing(self) -> None:
        """Its `spawn` method starts processes without an audit event."""
        if sys.platform == "win32":
            return
        import _posixsubprocess

        fork_exec = _posixsubprocess.fork_exec

        def watched(*args: Any) -> int:
            self._process("multiprocessing")
            return fork_exec(*args)

        _posixsubprocess.fork_exec = watched

    def _await_background_work(self, earlier: set[threading.Thread]) -> None:
        deadline = time.monotonic() + GRACE
        if self._submitted:
            submitted, self._submitted = self._submitted, []
            if futures.wait([future for future in submitted if not future.done()], GRACE).not_done:
                self.breaches.append("work in a thread pool was still running after the case")
        for thread in threading.enumerate():
            pooled = (
                getattr(getattr(thread, "_target", None), "__module__", "") == "concurrent.futures.thread"
            )
            if thread in earlier or pooled or not thread.is_alive():
                continue
            with contextlib.suppress(RuntimeError):  # one that Python did not start cannot be joined
                thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive() and not thread.daemon:
                self.breaches.append(f"the thread {thread.name} was still running after the case")


def _set_alarm(seconds: float) -> None:
    """Interrupting a hang shows which layer it is in. Where that fails, the supervisor ends the process."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)


def _address(address: object) -> str:
    parts = address[:2] if isinstance(address, tuple) else (address,)
    return ":".join(
        part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in parts if part
    )
