"""Pure mode: refuses the network, and remembers each refusal in case the agent swallows it."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from layerwatch_detectors.gate.replay.background import Background
from layerwatch_detectors.gate.replay.open_sockets import OpenSockets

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
        self.answered_errors: list[Exception] = []  # the case asked for these, wherever they end up
        self.timed_out = False
        self.timeout = timeout
        self._allow_subprocesses = allow_subprocesses
        self._in_case = False
        self._sockets = OpenSockets()
        self._background = Background(self._failed_unnoticed)

    def install(self) -> None:
        """For the life of the process: an audit hook cannot be removed, nor dodged by an early import."""
        sys.addaudithook(self._audit)
        self._background.install()
        self._watch_multiprocessing()
        if hasattr(signal, "SIGALRM"):
            signal.signal(signal.SIGALRM, self._alarm)

    def refuse(self, message: str) -> NoReturn:
        self.breaches.append(message)
        raise Refused(message)

    def note_native_connections(self) -> None:
        for peer in self._sockets.new_peers():
            self.breaches.append(f"native code opened a network connection to {_address(peer)}")

    def await_background_work(self) -> None:
        for work in self._background.finish():
            self.breaches.append(f"{work} was still running after the case")

    def take_breaches(self) -> list[str]:
        breaches, self.breaches = self.breaches, []
        return breaches

    @contextlib.contextmanager
    def case(self) -> Iterator[None]:
        self._background.begin()
        self.answered_errors.clear()
        self.timed_out, self._in_case = False, True
        _set_alarm(self.timeout)
        try:
            yield
        finally:
            _set_alarm(0)
            self.await_background_work()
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

    def _failed_unnoticed(self, work: str, error: BaseException) -> None:
        if not isinstance(error, Refused) and not any(error is each for each in self.answered_errors):
            self.breaches.append(f"{work} raised {type(error).__name__}: {error}")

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


def _set_alarm(seconds: float) -> None:
    """Interrupting a hang shows which layer it is in. Where that fails, the supervisor ends the process."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)


def _address(address: object) -> str:
    parts = address[:2] if isinstance(address, tuple) else (address,)
    return ":".join(
        part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in parts if part
    )
